"""Tables as plain text. Nothing is ever cut off, however narrow the terminal."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import rich.table
from rich.box import Box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.text import Text

from galahad.analysis.table import WHY_LEFT_OUT, Cell, Table, lines_of, one_line, printable

WIDTH = 80
GAP = "  "
LONG_TEXT = 24
GLUE = "\N{NO-BREAK SPACE}"
_RULE_BELOW_HEADINGS = Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)


def paragraph(text: str, width: int = WIDTH, bullet: str = "") -> str:
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )


def bullets(title: str, items: Iterable[str], width: int = WIDTH) -> str:
    lines = [paragraph(item, width, "- ") for item in items]
    return "\n".join([title, *lines]) if lines else ""


def join(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def to_text(table: Table, width: int = WIDTH) -> str:
    """In the first layout that fits: a line a row, then intervals below values, then folded."""
    table = table.explained()
    for separator in (" ", "\n"):
        columns = _columns(table, separator)
        if _span(columns) <= width:
            lines = _grid(columns, range(len(table.rows)))
            break
    else:
        lines = _folded(table, columns, width)
    notes = [paragraph(note, width) for note in table.notes]
    return "\n".join([paragraph(table.title, width), *lines, *notes])


@dataclass(frozen=True, eq=False)
class _Column:
    heading: str
    cells: Sequence[str]
    is_text: bool
    width: int
    """That of its cells, and of the longest word of its heading."""


def _columns(table: Table, separator: str) -> list[_Column]:
    columns = []
    for index, name in enumerate(map(printable, table.columns)):
        cells = [separator.join(lines_of(row[index])) for row in table.rows]
        lines = [" ", *name.split(), *(line for cell in cells for line in cell.split("\n"))]
        columns.append(_Column(name, cells, table.is_text(index), max(map(cell_len, lines))))
    return columns


def _span(columns: Sequence[_Column]) -> int:
    return sum(column.width + len(GAP) for column in columns) - len(GAP)


def _grid(columns: Sequence[_Column], rows: Iterable[int], headed: bool = True) -> list[str]:
    if not columns:
        return []
    grid = rich.table.Table(
        box=_RULE_BELOW_HEADINGS,
        show_header=headed,
        show_edge=False,
        padding=(0, 1, 0, 0),
        pad_edge=False,
    )
    for column in columns:
        side: JustifyMethod = "left" if column.is_text else "right"
        grid.add_column(Text(column.heading), justify=side, width=column.width)
    for row in rows:
        grid.add_row(*(Text(column.cells[row]) for column in columns))
    return rendered(grid, _span(columns))


def rendered(grid: rich.table.Table, width: int) -> list[str]:
    """The lines of a table of rich's, as plain text."""
    file = io.StringIO()
    Console(file=file, width=width, force_terminal=False, force_jupyter=False).print(grid)
    return [line.rstrip() for line in file.getvalue().splitlines()]


def _folded(table: Table, columns: Sequence[_Column], width: int) -> list[str]:
    """A row's name goes on a line above it, and the columns with no room on a line below."""
    named = table.keys > 0 and table.is_text(0)
    inside: list[_Column] = []
    for column in columns[named:]:
        if len(GAP) + _span([*inside, column]) <= width:
            inside.append(column)
        elif not (column.is_text and column.width > LONG_TEXT):
            break
    lines, name = [GAP + line for line in _grid(inside, ())], None
    for index, row in enumerate(table.rows):
        if named and row[0] != name:
            name = row[0]
            lines.append(paragraph(one_line(name), width))
        lines += [GAP + line for line in _grid(inside, [index], headed=False)]
        cells = list(zip(columns, row, strict=True))[named:]
        rest = [
            _labelled(column, cell)
            for column, cell in cells
            if column not in inside and (cell is not None or column.heading != WHY_LEFT_OUT)
        ]
        if rest:
            lines.append(paragraph("; ".join(rest), width, 2 * GAP).replace(GLUE, " "))
    return lines


def _labelled(column: _Column, cell: Cell) -> str:
    """A short value is kept on one line with its name."""
    text = f"{column.heading}: {one_line(cell)}"
    return text.replace(" ", GLUE) if len(text) <= WIDTH // 2 else text
