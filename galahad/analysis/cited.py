"""Rows that the user copied from papers. They are shown, and never tested against."""

import re
from dataclasses import dataclass
from pathlib import Path

from galahad.analysis.stats import SeedMean
from galahad.errors import InputError
from galahad.tasks.sheets import TaggedRow, read_table, read_text

MAX_ROWS = 200
AVERAGE = "Average"
_NAMES = ("method", "policy", "model", "name")
_COLUMNS = {
    **{name: f"libero_{name}" for name in ("spatial", "object", "goal", "10", "90")},
    "long": "libero_10",
    **dict.fromkeys(("average", "avg", "mean"), AVERAGE),
}
_NUMBER = r"(\d{1,3}(?:[.,]\d+)?)\s*%?"
_SCORE = re.compile(rf"{_NUMBER}(?:\s*(?:±|\+/?-)\s*{_NUMBER})?")
_NO_SCORE = re.compile(r"[-\N{EN DASH}\N{EM DASH}]*|n/?a", re.IGNORECASE)


@dataclass(frozen=True)
class CitedRow:
    name: str
    scores: dict[str, SeedMean]
    """By suite, and under AVERAGE if the file gives one."""
    source: str | None
    unread: tuple[str, ...]
    """The columns of its other cells."""


def read_cited(path: Path) -> list[CitedRow]:
    """A CSV file with a column of names, and percentages under the names of suites."""
    text = read_text(path)
    headings = (n for n in _NAMES if re.search(rf'(?im)(^|[,;\t|])[ "]*{n}[ "]*[,;\t|]', text))
    key = next(headings, _NAMES[0])
    rows: dict[str, CitedRow] = {}
    for place, row in read_table(path, TaggedRow, expected=[key], max_rows=MAX_ROWS).items():
        cited = _cited_row(place, key, {name: cell.strip() for name, cell in row.tags.items()})
        if rows.setdefault(cited.name, cited) is not cited:
            raise InputError(f"{place} gives {cited.name} again. Give each row its own name.")
    return list(rows.values())


def _cited_row(place: str, key: str, cells: dict[str, str]) -> CitedRow:
    name, source = cells.pop(key, None), cells.pop("source", None)
    if not name:
        raise InputError(f"{place} has no {key}.")
    scores, unread, has_sign = {}, [], False
    for heading, cell in cells.items():
        if not (column := _COLUMNS.get(re.sub(r"^libero|[\W_]", "", heading))):
            unread.append(heading)
        elif column in scores:
            raise InputError(f"{place} has two scores for {column}.")
        elif not _NO_SCORE.fullmatch(cell):
            scores[column] = _score(f"{place}, column {heading}", cell)
            has_sign |= "%" in cell
    if not scores:
        raise InputError(f"{place} has no score under Spatial, Object, Goal, Long or Average.")
    if not has_sign and 0 < max(score.value for score in scores.values()) <= 0.01:
        raise InputError(
            f"{place} has no score above 1, so these may be shares. Write percentages, such as "
            "97.1, or 0.5% for one that low."
        )
    return CitedRow(name, scores, source, tuple(unread))


def _score(place: str, cell: str) -> SeedMean:
    if found := _SCORE.fullmatch(cell):
        value, *spread = (float(each.replace(",", ".") + "e-2") for each in found.groups() if each)
        if value <= 1:
            return SeedMean(value, spread[0] if spread else None, None)
    raise InputError(f"{place}: {cell!r:.50} is no percentage, such as 97.1 or 97.1 ± 0.4.")
