"""Plain text as LaTeX that prints it, and the lettered notes under a table."""

import re
import unicodedata
from collections.abc import Iterable
from string import ascii_lowercase

from galahad.analysis.phrasing import capitalised
from galahad.analysis.table import printable
from galahad.records.words import FLAGS

BREAK = r"\allowbreak{}"
_LONG_WORD = re.compile(r"\S{25,}")
_PIECE = re.compile(r"[^_./=-]{1,12}[_./=-]?|.")
_FLAG = "|".join(FLAGS)
BRACKETED_FLAGS = re.compile(rf" \[((?:{_FLAG})(?:, (?:{_FLAG}))*)\]")
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = {"≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq", "∞": "infty", "±": "pm"}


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


def latex_text(text: str) -> str:
    """Escape `text`. A long word, such as a path or a hash, may be broken at the end of a line."""
    text = unicodedata.normalize("NFC", printable(text))
    text = re.sub(r'(?<![^\s(])"(?=\S)', "\N{LEFT DOUBLE QUOTATION MARK}", text)
    text = _LONG_WORD.sub(lambda word: "\0".join(_PIECE.findall(word[0])), text)
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES)).replace("\0", BREAK)


def flag_note(flag: str) -> str:
    definition = FLAGS[flag].definition
    return f"{capitalised(flag)}: {definition[0].lower()}{definition[1:]}"


class Notes:
    """Each note gets the next letter when it is first used."""

    def __init__(self) -> None:
        self._letters: dict[str, str] = {}

    def mark(self, notes: Iterable[str]) -> str:
        """The raised letters of these notes, which are plain text."""
        letters = []
        for note in dict.fromkeys(notes):
            rounds, place = divmod(len(self._letters), len(ascii_lowercase))
            letters.append(self._letters.setdefault(note, ascii_lowercase[place] * (rounds + 1)))
        return rf"\textsuperscript{{{','.join(sorted(letters))}}}" if letters else ""

    def marked(self, text: str) -> str:
        """As LaTeX, with letters in place of the flags that `arms.flagged` put in brackets."""
        return "".join(
            self.mark(map(flag_note, part.split(", "))) if index % 2 else latex_text(part)
            for index, part in enumerate(BRACKETED_FLAGS.split(text))
        )

    @property
    def lines(self) -> list[str]:
        return [
            rf"\textsuperscript{{{letter}}}\,{latex_text(note)}"
            for note, letter in self._letters.items()
        ]
