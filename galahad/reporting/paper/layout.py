"""Lay a table out at a fixed size of type: in one column, else across two, else in parts.

All text here is LaTeX already, and all lengths are points. The result needs only `booktabs`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from galahad.reporting.paper.latex import SIZE, widest_word, width_of

COLUMN = 229
"""The narrowest usual column, which is that of a two-column `article`."""
PAGE = 396
"""The narrowest usual line, 5.5 inches, so that a wide table fits a paper of one column too."""
HEIGHT = 440
"""Of the rows of one float, which leaves a page room for its caption and notes."""
GAP = 7
LEADING = 9.5
NARROWEST_TEXT = 70
TYPE = rf"\fontsize{{{SIZE}}}{{{LEADING}}}\selectfont"
SMALLER = rf"\fontsize{{{SIZE - 1}}}{{{SIZE}}}\selectfont"


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[Sequence[str]]
    """The lines of each. Those after the first are set smaller."""
    is_text: bool = False
    """Text is flush left and may wrap. Numbers are flush right and never do."""

    def width(self, lines: int) -> float:
        """What it takes for its heading to fill about that many lines, and its text one fewer."""
        every = [line for cell in self.cells for line in cell]
        whole = max(map(width_of, every), default=0)
        if self.is_text:
            least = max([min(whole, NARROWEST_TEXT), *map(widest_word, every)])
            whole = max(whole / max(lines - 1, 1), least)
        return max(whole, widest_word(self.heading), width_of(self.heading) / lines)


@dataclass(frozen=True)
class Panel:
    """One block of rows under its own headings."""

    columns: Sequence[Column]
    keys: int = 1
    """How many leading columns name a row, and so are repeated in each part."""
    title: str = ""
    above: Sequence[str] = ()
    """For each row, a name that is too long for a column. It is set once over its rows."""
    below: Sequence[str] = ()
    """For each row, a remark or nothing."""

    def fits(self, room: float) -> bool:
        return self.span(6) <= room

    def span(self, lines: int) -> float:
        return sum(column.width(lines) + GAP for column in self.columns) - GAP


def floats(name: str, caption: str, panels: Sequence[Panel], notes: Sequence[str]) -> str:
    """One float or, for more than a page holds, several with one number. Each has the notes."""
    room = COLUMN if all(panel.span(3) <= COLUMN for panel in panels) else PAGE
    kind = "table" if room == COLUMN else "table*"
    pages = _pages([part for panel in panels for part in _parts(panel, room)], room)
    lines = []
    for number, page in enumerate(pages):
        lines += [
            rf"\begin{{{kind}}}[tp]",
            rf"\addtocounter{{table}}{{-1}}\caption[]{{{caption} (Continued.)}}"
            if number
            else rf"\caption{{{caption}}}\label{{tab:{name}}}",
            rf"\smallskip{TYPE}\setlength{{\tabcolsep}}{{{GAP / 2}pt}}\raggedright",
            "\n\\par\\medskip\n".join(page),
            r"\par\smallskip",
            *(rf"{note}\par" for note in notes),
            rf"\end{{{kind}}}",
        ]
    return "\n".join(lines) + "\n"


def _parts(panel: Panel, room: float) -> Iterator[Panel]:
    """As few as fit, with about as many columns each."""
    keys, rest = list(panel.columns[: panel.keys]), list(panel.columns[panel.keys :])
    if not rest:
        yield panel
    while rest:
        counts = range(len(rest), 1, -1)
        fits = (n for n in counts if replace(panel, columns=keys + rest[:n]).fits(room))
        parts = math.ceil(len(rest) / next(fits, 1))
        count = math.ceil(len(rest) / parts)
        yield replace(panel, columns=keys + rest[:count])
        rest = rest[count:]


def _widths(panel: Panel, room: float) -> list[float]:
    """The widest that fit, with text on as few lines as can be."""
    lines = next((n for n in range(1, 100) if panel.span(n) <= room), 100)
    tight, loose = ([c.width(n) for c in panel.columns] for n in (lines, max(lines - 1, 1)))
    share = max(room - panel.span(lines), 0) / (sum(loose) - sum(tight) or 1)
    return [least + share * (most - least) for least, most in zip(tight, loose, strict=True)]


def _pages(panels: Sequence[Panel], room: float) -> list[list[str]]:
    """The tabulars of each float."""
    pages: list[list[str]] = [[]]
    used = 0.0
    for panel in panels:
        widths = _widths(panel, room)
        head = LEADING * 6
        rows: list[str] = []
        used += head
        for index in range(len(panel.columns[0].cells)):
            row, height = _row(panel, index, widths, room, is_first=not rows)
            if used + height > HEIGHT and (rows or pages[-1]):
                pages[-1] += [_tabular(panel, widths, rows)] if rows else []
                pages.append([])
                rows, used = [], head
                row, height = _row(panel, index, widths, room, is_first=True)
            rows.append(row)
            used += height
        pages[-1].append(_tabular(panel, widths, rows))
    return pages


def _row(
    panel: Panel, index: int, widths: Sequence[float], room: float, is_first: bool
) -> tuple[str, float]:
    """Its LaTeX, and about how high it is."""
    cells = [(c, c.cells[index], width) for c, width in zip(panel.columns, widths, strict=True)]
    lines = [" & ".join(_cell(*each) for each in cells) + r" \\"]
    count = max(
        _line_count(" ".join(cell), width) if column.is_text else len(cell)
        for column, cell, width in cells
    )
    is_named = panel.above and (is_first or panel.above[index] != panel.above[index - 1])
    if is_named:
        lines.insert(0, _across(panel, rf"\textsl{{{panel.above[index]}}}"))
        count += _line_count(panel.above[index], room)
    if panel.below and (remark := panel.below[index]):
        lines.append(_across(panel, f"{SMALLER} {remark}"))
        count += _line_count(remark, room)
    if not is_first and (is_named or count > 1):
        lines.insert(0, r"\addlinespace[3pt]")
    return "\n".join(lines), LEADING * count + 3


def _line_count(text: str, width: float) -> int:
    return 1 if width_of(text) <= width + 0.1 else math.ceil(1.15 * width_of(text) / width)


def _cell(column: Column, lines: Sequence[str], width: float) -> str:
    if column.is_text:
        return _wrapped(" ".join(lines), width, "t", "raggedright")
    if len(lines) < 2:
        return "".join(lines)
    stacked = "".join([lines[0], *(rf"\\[-1.5pt]{SMALLER} {line}" for line in lines[1:])])
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"


def _wrapped(text: str, width: float, edge: str, ragged: str) -> str:
    if width_of(text) <= width + 0.1:
        return text
    return rf"\parbox[{edge}]{{{width:.1f}pt}}{{\{ragged}\strut {text}\strut}}"


def _across(panel: Panel, text: str) -> str:
    """It has no width of its own, so that it doesn't stretch the last column."""
    box = rf"\rlap{{\parbox[t]{{\linewidth}}{{\raggedright\strut {text}\strut}}}}"
    return rf"\multicolumn{{{len(panel.columns)}}}{{@{{}}l@{{}}}}{{{box}}} \\"


def _tabular(panel: Panel, widths: Sequence[float], rows: Sequence[str]) -> str:
    alignment = "".join("l" if column.is_text else "r" for column in panel.columns)
    headings = (
        _wrapped(column.heading, width, "b", "raggedright" if column.is_text else "raggedleft")
        for column, width in zip(panel.columns, widths, strict=True)
    )
    lines = [
        rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{alignment}@{{}}}}",
        r"\toprule",
        *([_across(panel, rf"\emph{{{panel.title}}}"), r"\addlinespace[2pt]"] * bool(panel.title)),
        " & ".join(headings) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular*}",
    ]
    return "\n".join(lines)
