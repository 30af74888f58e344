"""Tables as plain text. Nothing is ever cut off: text wraps, and a wide table is split."""

import io
import textwrap
from collections.abc import Iterable

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from galahad.reporting.table import Table, printable, shown

WIDTH = 80
GAP = 2
MIN_TEXT_WIDTH = 12
_HEADER_RULE = rich.box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def paragraph(text: str, width: int = WIDTH, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=bullet,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )


def bullets(title: str, items: Iterable[str], width: int = WIDTH) -> str:
    lines = [paragraph(item, width, "- ") for item in items]
    return "\n".join([title, *lines]) if lines else ""


def join(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def to_text(table: Table, width: int = WIDTH) -> str:
    cells = _cells(table, " ")
    widths = _widths(table, cells)
    if sum(widths) + GAP * (len(widths) - 1) > width:
        cells = _cells(table, "\n")
        widths = _narrowed(table, _widths(table, cells), width)
    grids = [_grid(table, cells, widths, block) for block in _blocks(table.keys, widths, width)]
    notes = [paragraph(note, width) for note in table.notes]
    return "\n".join([paragraph(table.title, width), "\n\n".join(grids), *notes])


def _cells(table: Table, before_interval: str) -> list[list[str]]:
    return [[before_interval.join(filter(None, shown(cell))) for cell in row] for row in table.rows]


def _widths(table: Table, cells: list[list[str]]) -> list[int]:
    """A heading wraps between its words, and a value only where it has a line break."""
    return [
        max(map(cell_len, [" ", *name.split(), *(s for row in cells for s in row[i].split("\n"))]))
        for i, name in enumerate(table.columns)
    ]


def _narrowed(table: Table, widths: list[int], width: int) -> list[int]:
    """The keys share up to 45 % of a line, and any other text has up to the rest."""
    keys, rest = widths[: table.keys], widths[table.keys :]
    room = max(width * 0.45, width - sum(rest) - GAP * len(rest))
    while keys and sum(keys) + GAP * (len(keys) - 1) > room and max(keys) > MIN_TEXT_WIDTH:
        keys[keys.index(max(keys))] -= 1
    left = max(width - sum(keys) - GAP * len(keys), MIN_TEXT_WIDTH)
    return keys + [min(each, left) for each in rest]


def _blocks(keys: int, widths: list[int], width: int) -> list[list[int]]:
    blocks = [list(range(keys))]
    for index in range(keys, len(widths)):
        used = sum(widths[each] + GAP for each in blocks[-1])
        if len(blocks[-1]) > keys and used + widths[index] > width:
            blocks.append(list(range(keys)))
        blocks[-1].append(index)
    return blocks


def _grid(table: Table, cells: list[list[str]], widths: list[int], block: list[int]) -> str:
    grid = rich.table.Table(box=_HEADER_RULE, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False)
    for index in block:
        grid.add_column(
            Text(printable(table.columns[index])),
            width=widths[index],
            justify="left" if table.is_text(index) else "right",
            overflow="fold",
        )
    for row in cells:
        grid.add_row(*(Text(row[index]) for index in block))
    page = io.StringIO()
    room = sum(widths[index] + GAP for index in block)
    Console(file=page, width=room, height=25, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())
