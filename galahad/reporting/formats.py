"""Tables as Markdown, CSV and LaTeX. In each, a user's text stays text."""

import csv
import io
import re

from galahad.analysis.table import Cell, Plain, Table, one_line, printable

_MARKDOWN_SPECIAL = re.compile(r"[\\`*<>|&~$\[\]]|(?<![^\W_])_|_(?![^\W_])")
_FORMULA_START = ("=", "+", "-", "@")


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
