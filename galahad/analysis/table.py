"""A table of plain values. Text, Markdown, LaTeX, the page and W&B each show it their own way."""

import operator
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from galahad.analysis.stats import Difference, Rate, SeedMean, count_reasons, in_words
from galahad.records.words import HEADINGS

Plain = str | bool | int | float | None


@dataclass(frozen=True)
class Remarked:
    """A figure, with further lines under it for people, and further values for programs."""

    figure: Rate | SeedMean | None
    lines: Sequence[str] = ()
    parts: Mapping[str, Plain] = field(default_factory=dict)
    """By the suffix of their column."""


Cell = Plain | Rate | Difference | SeedMean | Remarked
NO_VALUE = "-"
WHY_LEFT_OUT = "why left out"
OF_ALL_NOTE = '"Of all" is the rate if all that is left out of it had failed to have that outcome.'


class Worded(str):
    """Text that programs read as it is, as in a CSV file, and people as its `words`."""

    words: str

    def __new__(cls, stored: str, words: str = "") -> "Worded":
        made = super().__new__(cls, stored)
        made.words = words or stored
        return made


def plain(text: str) -> str:
    return text.words if isinstance(text, Worded) else text


def heading(column: str) -> str:
    """What people read over a column."""
    return column.words if isinstance(column, Worded) else HEADINGS.get(column, column)


class PValue(float):
    """Shown to three significant digits, so that a small one never reads as 0."""


class Number(float):
    """Of any size, and shown to at least four significant digits."""


class Share(float):
    """From 0 to 1, and shown as a percentage."""


class FineShare(Share):
    """Shown with two decimals."""


@dataclass(frozen=True)
class Table:
    """Give text as it is: each format escapes it."""

    name: str
    """Its file's stem and its key in W&B: lower case with underscores, and unique in a report."""
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    keys: int = 1
    """How many leading columns name a row. A narrow terminal repeats them."""
    detail: bool = False
    """Whether to leave it out of tally.txt."""
    turned: str = ""
    """If set, people see a row for each column, under this heading, and a column for each row."""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"A row of table {self.name} doesn't have {len(self.columns)} cells.")

    def column(self, name: str) -> list[Cell]:
        index = self.columns.index(name)
        return [row[index] for row in self.rows]

    def head(self, count: int) -> "Table":
        """The first rows, with a note on where the rest are."""
        if len(self.rows) <= count:
            return self
        note = (
            f"The first {count} of {len(self.rows)} rows. `galahad report --out DIR` writes them "
            f"all to DIR/tables/{self.name}.csv."
        )
        return replace(self, rows=self.rows[:count], notes=[*self.notes, note])

    def explained(self) -> "Table":
        """For people to read: in plain words, and saying what each row's rates leave out."""
        if self.turned:
            return self._turned().explained()
        columns = [*map(heading, self.columns)]
        rows = [[plain(c) if isinstance(c, str) else c for c in row] for row in self.rows]
        reasons = [left_out_of_row(zip(columns, row, strict=True)) for row in rows]
        if not any(reasons):
            return replace(self, columns=columns, rows=rows)
        rows = [[*row, why or None] for row, why in zip(rows, reasons, strict=True)]
        notes = [*self.notes, OF_ALL_NOTE]
        return replace(self, columns=[*columns, WHY_LEFT_OUT], rows=rows, notes=notes)

    def _turned(self) -> "Table":
        """A key that all rows share, other than the first, is said once in the title."""
        keys = [[plain(str(row[index])) for row in self.rows] for index in range(self.keys)]
        shared = [each for each in keys[1:] if len(set(each)) == 1]
        names = [", ".join(own) for own in zip(*(k for k in keys if k not in shared), strict=True)]
        rows: list[list[Cell]] = [
            [plain(name), *(row[index] for row in self.rows)]
            for index, name in enumerate(self.columns[self.keys :], start=self.keys)
        ]
        title = ": ".join([self.title, *(each[0] for each in shared)])
        columns = [self.turned, *map(Worded, names)]
        return replace(self, title=title, columns=columns, rows=rows, keys=1, turned="")

    def is_text(self, index: int) -> bool:
        """Whether a column is set flush left."""
        return any(isinstance(row[index], str) for row in self.rows)

    def flattened(self) -> tuple[list[str], list[list[Plain]]]:
        """Columns and rows with one unrounded value a cell, for programs to read."""
        columns: list[str] = []
        rows: list[list[Plain]] = [[] for _ in self.rows]
        for index, name in enumerate(self.columns):
            cells = [_parts(row[index]) for row in self.rows]
            suffixes = list(dict.fromkeys(suffix for cell in cells for suffix in cell)) or [""]
            columns += [name + suffix for suffix in suffixes]
            for row, cell in zip(rows, cells, strict=True):
                row += [cell.get(suffix) for suffix in suffixes]
        return columns, rows


def left_out_of_row(named: Iterable[tuple[str, Cell]]) -> str:
    """What all of the rates among these leave out, and then what each leaves out besides."""
    bare = ((name, cell.figure if isinstance(cell, Remarked) else cell) for name, cell in named)
    rates = [(name, Counter(dict(cell.left_out))) for name, cell in bare if isinstance(cell, Rate)]
    if not rates:
        return ""
    shared = reduce(operator.and_, (reasons for _, reasons in rates))
    parts = [("", shared), *((f"{name}: ", reasons - shared) for name, reasons in rates)]
    return "; ".join(
        name + in_words(count_reasons(reasons.elements())) for name, reasons in parts if reasons
    )


def _parts(cell: Cell) -> dict[str, Plain]:
    match cell:
        case Rate(k, n, low, high):
            bounds = {" low": low, " high": high} if n else {" low": None, " high": None}
            left_out: dict[str, Plain] = {
                " left out": cell.n_left_out,
                " why left out": in_words(cell.left_out) or None,
                " if all failed": cell.if_all_failed,
            }
            return {"": cell.value, " k": k, " n": n, **bounds, **left_out}
        case Remarked(figure, _, parts):
            return _parts(figure) | dict(parts)
        case Difference(value, low, high):
            return {"": value, " low": low, " high": high}
        case SeedMean(mean, spread, seeds):
            return {"": mean, " sd": spread, " seeds": seeds}
        case float():
            return {"": float(cell)}
        case str():
            return {"": str(cell)}
    return {"": cell}


def percent(share: float, sign: str = "") -> str:
    """Never 0.0 or 100.0 for a share that isn't."""
    text = f"{100 * share:{sign}.1f}"
    if abs(float(text)) in (0, 100) and abs(share) not in (0, 1):
        return f"{100 * share:{sign}.3f}"
    return text


def interval_text(cell: Rate | Difference) -> str:
    sign = "+" if isinstance(cell, Difference) else ""
    return f"[{100 * cell.low:{sign}.1f}, {100 * cell.high:{sign}.1f}]"


def shown(cell: Cell) -> tuple[str, str]:
    """A cell for people to read: its value, and its interval or ""."""
    match cell:
        case None:
            return NO_VALUE, ""
        case Rate(k, n):
            return (f"{k}/{n} {percent(k / n)}%", interval_text(cell)) if n else ("0/0", "")
        case Remarked(figure):
            return shown(figure)
        case Difference(value):
            return f"{percent(value, '+')} pts", interval_text(cell)
        case SeedMean(mean, spread):
            return percent(mean) + ("" if spread is None else f"±{100 * spread:.1f}"), ""
        case bool():
            return "yes" if cell else "no", ""
        case PValue():
            return f"{cell:.3g}" if cell > 1e-300 else "<1e-300", ""
        case Number():
            return f"{cell:.0f}" if 1e3 <= abs(cell) < 1e9 else f"{cell:.4g}", ""
        case FineShare():
            return f"{100 * cell:.2f}%", ""
        case Share():
            return f"{percent(cell)}%", ""
        case float():
            return f"{cell:.3f}", ""
        case Worded():
            return printable(cell.words), ""
    return printable(str(cell)), ""


def lines_of(cell: Cell) -> list[str]:
    """A cell's value, then any interval, then a rate's value with all that it leaves out."""
    if isinstance(cell, Remarked):
        return [*lines_of(cell.figure), *map(printable, cell.lines)]
    value, *more = *shown(cell), _of_all(cell) if isinstance(cell, Rate) else ""
    return [value, *filter(None, more)]


def _of_all(rate: Rate) -> str:
    if not rate.left_out:
        return ""
    if rate.if_all_failed is None:
        return f"({rate.n_left_out} left out)"
    return f"({percent(rate.if_all_failed)}% of all {rate.n + rate.n_left_out})"


def left_out_text(rate: Rate) -> str:
    """For a sentence: "left out: 2 did not run; 30.0% if those all failed", or ""."""
    if not rate.left_out:
        return ""
    text = f"left out: {in_words(rate.left_out)}"
    if rate.if_all_failed is None:
        return text
    return f"{text}; {percent(rate.if_all_failed)}% if those all failed"


def count_text(rate: Rate) -> str:
    """Such as "3 of 4", with what it leaves out in brackets."""
    return f"{rate.k} of {rate.n}" + (f" ({left_out_text(rate)})" if rate.left_out else "")


def one_line(cell: Cell) -> str:
    if isinstance(cell, Remarked) and cell.lines:
        return f"{one_line(cell.figure)} ({printable('; '.join(cell.lines))})"
    return " ".join(lines_of(cell))


def printable(text: str) -> str:
    """On one line, with control characters spelled out so that none reaches a terminal."""
    if text.isprintable():
        return text
    line = " ".join(text.splitlines()).replace("\t", " ")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") else c for c in line)
