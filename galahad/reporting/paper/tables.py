"""The one writer of LaTeX tables.

Columns share the line in proportion to their widths in characters, and TeX wraps the text in them.
A table that fits on a page is a float, which needs `booktabs`. A longer one is a `longtable`.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, groupby

from galahad.analysis.phrasing import capitalised
from galahad.analysis.table import WHY_LEFT_OUT, Cell, Table, lines_of
from galahad.reporting.paper.latex import BREAK, Notes, latex_text

# In characters of 8-point type.
COLUMN_WIDTH = 54  # One column of a two-column article.
PAGE_WIDTH = 96  # 5.5 inches, the narrowest usual line.
TEXT_WIDTH = 30  # Longer text wraps.
SMALL_WIDTH = 16  # So do the longer lines under a figure.
GAP = 3

FLOAT_LINES = 45
"""The most lines in a float, which leaves a page room for its caption and notes."""
HEAD_LINES = 5
MAX_ROWS = 200
"""A longer table is one for the CSV file."""
TYPE = r"\fontsize{8}{9.5}\selectfont\setlength{\tabcolsep}{3pt}"
SMALLER = r"\fontsize{7}{8}\selectfont"


@dataclass(frozen=True)
class Column:
    """Its heading and cells are LaTeX already: pass a user's text through `latex_text`."""

    heading: str
    cells: Sequence[Sequence[str]]
    """The lines of each cell. Those after the first are set smaller."""
    is_text: bool = False
    """Text is flush left and may wrap. Numbers are flush right."""

    @property
    def width(self) -> int:
        """In characters, with the gap: room for its cells, and for its heading on four lines."""
        lines = [line for cell in self.cells for line in cell]
        smaller = (min(4 * _length(e) // 5, SMALL_WIDTH) for cell in self.cells for e in cell[1:])
        longest = max([0, *(_length(cell[0]) for cell in self.cells), *smaller])
        words = " ".join([self.heading, *lines]).replace(BREAK, " ").split()
        return GAP + max(
            min(longest, TEXT_WIDTH) if self.is_text else longest,
            min(_length(self.heading) // 4, TEXT_WIDTH),
            *map(_length, words),
        )


@dataclass(frozen=True)
class Block:
    """Rows under their own headings. A table is one block, or several one under another."""

    columns: Sequence[Column]
    keys: int = 1
    """How many leading columns name a row. They are repeated if the block is set in parts."""
    title: str = ""
    groups: Sequence[str] = ()
    """For each row, the name of its group, which is set once over the group's rows."""
    remarks: Sequence[str] = ()
    """For each row, what is said under it, or ""."""

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)


def latex_table(name: str, caption: str, blocks: Sequence[Block], notes: Sequence[str]) -> str:
    """A whole table with the label `tab:NAME`. `caption` and `notes` are LaTeX already."""
    parts = [part for block in blocks for part in _parts(block)]
    caption = rf"\caption{{{caption}}}\label{{tab:{name}}}"
    under = [r"\par\smallskip\raggedright", *(rf"{note}\par" for note in notes)]
    if sum(map(_line_count, parts)) > FLOAT_LINES:
        return "\n".join(_longtable(caption, parts, under)) + "\n"
    kind = "table" if all(part.width <= COLUMN_WIDTH for part in parts) else "table*"
    lines = [rf"\begin{{{kind}}}[tp]", caption, TYPE]
    for part in parts:
        lines += [
            rf"\par\medskip\noindent\begin{{tabular}}{{{_column_spec(part)}}}",
            *(*_head(part), *_rows(part), r"\bottomrule"),
            r"\end{tabular}",
        ]
    return "\n".join([*lines, *under, rf"\end{{{kind}}}"]) + "\n"


def to_latex(table: Table) -> str:
    """Any table of a report, with its flags as lettered notes."""
    has_names = bool(table.turned)  # As its headings, which must stay as they were typed.
    table, notes = table.head(MAX_ROWS).explained(), Notes()
    caption = notes.marked(table.title if table.title.endswith("?") else f"{table.title}.")
    columns, remarks = [], []
    for index, name in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        if name == WHY_LEFT_OUT:
            remarks = [latex_text(f"Left out: {why}.") if why else "" for why in cells]
        else:
            heading = notes.marked(
                name if has_names or name.startswith("p ") else capitalised(name)
            )
            columns.append(Column(heading, [_lines(c, notes) for c in cells], table.is_text(index)))
    said = [latex_text(" ".join(table.notes))] if table.notes else []
    block = Block(columns, table.keys, remarks=remarks)
    if table.keys and columns[0].is_text and columns[1:] and block.width > PAGE_WIDTH:
        names = [" ".join(cell) for cell in columns[0].cells]
        block = Block(columns[1:], table.keys - 1, groups=names, remarks=remarks)
    return latex_table(table.name, caption, [block], [*said, *notes.lines])


def _lines(cell: Cell, notes: Notes) -> list[str]:
    if isinstance(cell, str):
        return [notes.marked(cell)]
    if cell is None:
        return ["--"]
    return [latex_text(re.sub(r"-(?=\d)", "\N{MINUS SIGN}", line)) for line in lines_of(cell)]


def _longtable(caption: str, parts: Sequence[Block], under: Sequence[str]) -> Iterator[str]:
    yield r"% Needs \usepackage{longtable}. In a two-column paper it takes pages of its own."
    yield r"\edef\aftertable{\ifdim\columnwidth<\textwidth\noexpand\twocolumn\fi}"
    yield r"\ifdim\columnwidth<\textwidth\onecolumn\fi"
    yield rf"\begingroup{TYPE}\setlength{{\LTcapwidth}}{{\linewidth}}"
    for number, part in enumerate(parts):
        if number:
            yield r"\addtocounter{table}{-1}"  # Each longtable takes a number.
        yield rf"\begin{{longtable}}{{{_column_spec(part)}}}"
        if not number:
            yield from (rf"{caption}\tabularnewline", *_head(part), r"\endfirsthead")
        yield from (*_head(part), r"\endhead", r"\bottomrule\endfoot", *_rows(part))
        yield r"\end{longtable}"
    yield from (*under, r"\endgroup\aftertable")


def _parts(block: Block) -> list[Block]:
    """The block in as few parts as fit the page, with about as many columns each."""
    keys, rest, parts = block.columns[: block.keys], block.columns[block.keys :], [block]
    for count in range(2, len(rest) + 1):
        if all(part.width <= PAGE_WIDTH for part in parts):
            break
        shares = batched(rest, math.ceil(len(rest) / count))
        parts = [replace(block, columns=[*keys, *share]) for share in shares]
    return parts


def _column_spec(block: Block) -> str:
    """Paragraph columns that fill the line between them."""
    shares = (math.floor(1000 * column.width / block.width) / 1000 for column in block.columns)
    return "".join(rf"p{{\dimexpr{share}\linewidth-2\tabcolsep}}" for share in shares)


def _head(block: Block) -> list[str]:
    title = [_across(block, rf"\emph{{{block.title}}}"), r"\addlinespace[2pt]"]
    headings = _row(block, [[column.heading] for column in block.columns])
    return [r"\toprule", *(title if block.title else ()), headings, r"\midrule"]


def _rows(block: Block) -> Iterator[str]:
    for index, cells in enumerate(zip(*(column.cells for column in block.columns), strict=True)):
        if index:
            yield r"\addlinespace[2pt]"
        if block.groups and (not index or block.groups[index] != block.groups[index - 1]):
            yield _across(block, rf"\textsl{{{block.groups[index]}}}") + "*"  # No page ends here.
        yield _row(block, cells)
        if block.remarks and block.remarks[index]:
            yield _across(block, f"{SMALLER} {block.remarks[index]}")


def _row(block: Block, cells: Sequence[Sequence[str]]) -> str:
    texts = (
        (r"\raggedright " if column.is_text else r"\raggedleft ") + rf"\par{SMALLER} ".join(lines)
        for column, lines in zip(block.columns, cells, strict=True)
    )
    return " & ".join(texts) + r" \tabularnewline"


def _across(block: Block, text: str) -> str:
    spec = r"p{\dimexpr.99\linewidth-2\tabcolsep}"
    return rf"\multicolumn{{{len(block.columns)}}}{{{spec}}}{{\raggedright {text}}} \tabularnewline"


def _line_count(block: Block) -> int:
    """About how many lines the block takes."""
    heights = (
        [sum(1 + _length(line) // TEXT_WIDTH for line in cell) for cell in column.cells]
        for column in block.columns
    )
    across = [*block.remarks, *(name for name, _ in groupby(block.groups))]
    lines_across = sum(math.ceil(_length(text) / block.width) for text in across)
    return HEAD_LINES + sum(map(max, zip(*heights, strict=True))) + lines_across


def _length(latex: str) -> int:
    """About how many characters it prints: a command counts as one, and braces as none."""
    return len(re.sub(r"\\[a-zA-Z]+|\\.", "x", re.sub(r"\\allowbreak|(?<!\\)[{}]", "", latex)))
