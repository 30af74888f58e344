"""Tables as Markdown, CSV and LaTeX. In each, a user's text stays text."""

import csv
import io
import re

from galahad.analysis.table import WHY_LEFT_OUT, Cell, Plain, Table, lines_of, one_line, printable

_MARKDOWN_SPECIAL = re.compile(r"[\\`*<>|&~$\[\]]|(?<![^\W_])_|_(?![^\W_])")
_FORMULA_START = ("=", "+", "-", "@")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After the \\ that ends a row, a bare one of these would be read as its argument.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)


def markdown_text(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def to_markdown(table: Table) -> str:
    table = table.explained()

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def cell_text(cell: Cell) -> str:
        return markdown_text(cell) if isinstance(cell, str) else one_line(cell)

    grid = [
        line([markdown_text(name) for name in table.columns]),
        line(["---" if table.is_text(index) else "---:" for index in range(len(table.columns))]),
        *(line([cell_text(cell) for cell in row]) for row in table.rows),
    ]
    notes = map(markdown_text, table.notes)
    return "\n\n".join([f"## {markdown_text(table.title)}", "\n".join(grid), *notes])


def to_csv(table: Table) -> str:
    """Unrounded. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Plain) -> Plain:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_START)
        return f"'{cell}" if is_formula else cell

    columns, rows = table.flattened()
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(map(inert, columns))
    writer.writerows(map(inert, row) for row in rows)
    return file.getvalue()


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX)


def to_latex(table: Table) -> str:
    """A float that needs the booktabs and graphicx packages, and shrinks to fit the line."""
    table = table.explained()

    def cell_text(cell: Cell, column: str) -> str:
        value, *below = map(latex_text, lines_of(cell))
        if column == WHY_LEFT_OUT:
            return rf"\parbox[t]{{10em}}{{\scriptsize\raggedright {value}\strut}}"
        if not below:
            return value
        stacked = "".join([value, *(rf"\\[-3pt]\scriptsize {line}" for line in below)])
        return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"

    alignment = "".join("l" if table.is_text(i) else "r" for i in range(len(table.columns)))
    caption = " ".join(map(latex_text, [f"{table.title}.", *table.notes]))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption}}}",
        rf"\label{{tab:{table.name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(latex_text, table.columns)) + r" \\",
        r"\midrule",
        *(" & ".join(map(cell_text, row, table.columns)) + r" \\" for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
