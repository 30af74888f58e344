"""Tables as plain text. Nothing is ever cut off, however narrow the terminal."""

import textwrap
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from galahad.analysis.table import Cell, Table, one_line, printable, shown

WIDTH = 80
GAP = "  "
LONG_TEXT = 24
GLUE = "\N{NO-BREAK SPACE}"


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
    every = range(len(table.columns))
    for stacked in (False, True):
        grid = _Grid(table, every, stacked)
        if grid.width <= width:
            lines = [*grid.heading(), *(line for row in table.rows for line in grid.lines(row))]
            break
    else:
        lines = _folded(table, width)
    notes = [paragraph(note, width) for note in table.notes]
    return "\n".join([paragraph(table.title, width), *lines, *notes])


def _folded(table: Table, width: int) -> list[str]:
    """A row's name goes on a line above it, and the columns with no room on a line below."""
    named = table.keys > 0 and table.is_text(0)
    others = range(named, len(table.columns))
    sizes = _Grid(table, others, stacked=True).widths
    inside: list[int] = []
    for index in others:
        if sum(len(GAP) + sizes[each] for each in (*inside, index)) <= width:
            inside.append(index)
        elif not (table.is_text(index) and sizes[index] > LONG_TEXT):
            break
    grid = _Grid(table, inside, stacked=True, indent=GAP)
    lines, name = grid.heading(), None
    for row in table.rows:
        if named and row[0] != name:
            name = row[0]
            lines.append(paragraph(one_line(name), width))
        lines += grid.lines(row)
        if rest := [_labelled(table.columns[i], row[i]) for i in others if i not in inside]:
            lines.append(paragraph("; ".join(rest), width, 2 * GAP).replace(GLUE, " "))
    return lines


def _labelled(name: str, cell: Cell) -> str:
    """A short value is kept on one line with its name."""
    text = f"{name}: {one_line(cell)}"
    return text if isinstance(cell, str) and len(cell) > LONG_TEXT else text.replace(" ", GLUE)


class _Grid:
    """Some columns of a table, each as wide as its values and the longest word of its heading."""

    def __init__(self, table: Table, columns: Sequence[int], stacked: bool, indent: str = ""):
        self._stacked, self._indent = stacked, indent
        self._names = {index: printable(table.columns[index]) for index in columns}
        self._left = {index: table.is_text(index) for index in columns}
        self.widths = {}
        for index, name in self._names.items():
            texts = [part for row in table.rows for part in self._parts(row[index])]
            self.widths[index] = max(map(cell_len, [" ", *texts, *name.split()]))
        self.width = len(indent + GAP.join(" " * each for each in self.widths.values()))

    def heading(self) -> list[str]:
        names = {i: textwrap.wrap(name, self.widths[i]) for i, name in self._names.items()}
        height = max(map(len, names.values()), default=0)
        lowered = {index: [""] * (height - len(parts)) + parts for index, parts in names.items()}
        return [*self._aligned(lowered), "-" * self.width] if names else []

    def lines(self, row: Sequence[Cell]) -> list[str]:
        return self._aligned({index: self._parts(row[index]) for index in self.widths})

    def _parts(self, cell: Cell) -> list[str]:
        return [part for part in shown(cell) if part] if self._stacked else [one_line(cell)]

    def _aligned(self, cells: dict[int, list[str]]) -> list[str]:
        lines = []
        for level in range(max(map(len, cells.values()), default=0)):
            texts = []
            for index, parts in cells.items():
                text = parts[level] if level < len(parts) else ""
                padding = " " * (self.widths[index] - cell_len(text))
                texts.append(text + padding if self._left[index] else padding + text)
            lines.append((self._indent + GAP.join(texts)).rstrip())
        return lines
