"""A table of plain values. `text.py`, `formats.py`, the page and W&B each show it their own way."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from galahad.analysis.stats import Difference, Rate

Plain = str | bool | int | float | None
Cell = Plain | Rate | Difference
NO_VALUE = "-"


class PValue(float):
    """Shown to three significant digits, so that a small one never reads as 0."""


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
    """How many leading columns name a row. A narrow terminal gives the first a line of its own."""
    detail: bool = False
    """Whether to leave it out of what the end of a run or a sweep prints."""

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


def _parts(cell: Cell) -> dict[str, Plain]:
    match cell:
        case Rate(k, n, low, high):
            bounds = {" low": low, " high": high} if n else {" low": None, " high": None}
            return {"": cell.value, " k": k, " n": n, **bounds}
        case Difference(value, low, high):
            return {"": value, " low": low, " high": high}
        case float():
            return {"": float(cell)}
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
        case Difference(value):
            return f"{percent(value, '+')} pts", interval_text(cell)
        case bool():
            return "yes" if cell else "no", ""
        case PValue():
            return f"{cell:.3g}" if cell > 1e-300 else "<1e-300", ""
        case FineShare():
            return f"{100 * cell:.2f}%", ""
        case Share():
            return f"{percent(cell)}%", ""
        case float():
            return f"{cell:.3f}", ""
    return printable(str(cell)), ""


def one_line(cell: Cell) -> str:
    return " ".join(filter(None, shown(cell)))


def printable(text: str) -> str:
    """On one line, with control characters spelled out so that none reaches a terminal."""
    if text.isprintable():
        return text
    line = " ".join(text.splitlines()).replace("\t", " ")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") else c for c in line)
