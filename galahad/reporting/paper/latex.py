"""Any text as LaTeX that prints it, and about how wide that is."""

import re
import unicodedata

from galahad.analysis.table import printable

SIZE = 8  # Points, of a table's type.
BREAK = r"\allowbreak{}"
_LONG_WORD = re.compile(r"\S{25,}")
_PIECE = re.compile(r"[^_./=-]{1,12}[_./=-]?|.")
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = {"≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty"}


def _greek(name: str) -> str:
    case = "CAPITAL" if name.istitle() else "SMALL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\`{}",
        "\N{LEFT DOUBLE QUOTATION MARK}": "``",
        '"': "''",
        # After the \\ that ends a row, a bare one of these would be read as its argument.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
    # pdfLaTeX stops at these, and the names of models are full of them.
    | {_greek(name): rf"\ensuremath{{\{name}}}" for name in _GREEK.split()}
    | {symbol: rf"\ensuremath{{\{name}}}" for symbol, name in _SYMBOLS.items()}
    | {"\N{MINUS SIGN}": r"\ensuremath{-}"}
    | {digit: rf"\textsubscript{{{n}}}" for n, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {digit: rf"\textsuperscript{{{n}}}" for n, digit in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
)
_EMS = (
    dict.fromkeys("iljI.,:;'![]`", 0.3)
    | dict.fromkeys(" ftr()-", 0.42)
    | dict.fromkeys("cesz", 0.48)
    | dict.fromkeys("bdhknpquvxyS", 0.6)
    | dict.fromkeys("mw%+=&@?", 0.89)
    | dict.fromkeys("ABCDEFGHKLNOPQRTUVXYZ#", 0.84)
    | dict.fromkeys("MW", 1.1)
)
"""Of Computer Modern at 8 points, which is wider than Times. Other letters and digits are 0.54."""


def latex_text(text: str) -> str:
    """A long word, such as a path or a hash, may be broken at the end of a line."""
    text = unicodedata.normalize("NFC", printable(text))
    text = re.sub(r'(?<![^\s(])"(?=\S)', "\N{LEFT DOUBLE QUOTATION MARK}", text)
    text = _LONG_WORD.sub(lambda word: "\0".join(_PIECE.findall(word[0])), text)
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES)).replace("\0", BREAK)


def width_of(latex: str) -> float:
    """In points, on one line of a table. It errs on the wide side."""
    bare = re.sub(r"\\(allowbreak|textsu\w+|ensuremath|emph)|(?<!\\)[{}]", "", latex)
    bare = re.sub(r"\\[a-zA-Z]+", "A", bare).replace("\\", "")
    return SIZE * sum(_EMS.get(each, 0.54 if each < "\u0300" else 1) for each in bare)


def widest_word(latex: str) -> float:
    return max(map(width_of, latex.replace(BREAK, " ").split()), default=0)
