"""The means of the numbers that a policy or a verifier reports for each episode."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.phrasing import listed
from galahad.analysis.table import Cell, Number, Share, Table
from galahad.records.schema import Row

LARGEST = 1e100
"""A larger value can't be squared safely, and counts as infinite."""
NOTE = (
    "The mean is over the scored episodes that have a value; NaN and infinity are no value. Low "
    "and high are its 95% interval, clustered by scene, which takes two scenes. A field that is "
    "always true or false is given as the share that is true."
)


@dataclass(frozen=True)
class FieldMean:
    """Of one field in one group. The first three are None where there are too few values."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    scenes: int
    lacking: int
    """Scored episodes that have no value."""
    is_share: bool


def clustered_mean(values: Sequence[tuple[Hashable, float]]) -> tuple[float, float | None]:
    """The mean of (cluster, value) pairs, and half the width of its 95 % interval.

    That is Student's t on the jackknife's standard error, leaving out one cluster at a time. With
    clusters of one size, it is the usual interval of their means. One cluster has none.
    """
    from scipy.special import stdtrit

    clusters: dict[Hashable, list[float]] = defaultdict(list)
    for cluster, value in values:
        clusters[cluster].append(value)
    mean, count = math.fsum(value for _, value in values) / len(values), len(clusters)
    if count == 1:
        return mean, None
    shifts = [
        math.fsum(mean - value for value in own) / (len(values) - len(own))
        for own in clusters.values()
    ]
    return mean, float(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * np.var(shifts)))


def _fields(group: EpisodeGroup) -> dict[str, list[tuple[Row, float | str]]]:
    """By name, the scored episodes that have a value. An import's fields are galahad's own."""
    found: dict[str, list[tuple[Row, float | str]]] = {}
    for row in () if group.is_imported else group.rows:
        for name, value in (row.model_extra or {}).items():
            known = found.setdefault(name, [])
            if isinstance(value, str) or (isinstance(value, int | float) and abs(value) < LARGEST):
                known.append((row, value))
    return dict(sorted(found.items()))


def field_means(group: EpisodeGroup) -> dict[str, FieldMean]:
    """For each field that is never text. Among numbers, true and false count as 1 and 0."""
    means = {}
    for name, known in _fields(group).items():
        values = [(row.scene, value) for row, value in known if not isinstance(value, str)]
        if len(values) < len(known):
            continue
        is_share = all(isinstance(value, bool) for _, value in values)
        mean = low = high = None
        if values and is_share:
            rate = group.rate_over([(scene, bool(value)) for scene, value in values])
            mean, low, high = rate.value, rate.low, rate.high
        elif values:
            mean, half = clustered_mean(values)
            low, high = (None, None) if half is None else (mean - half, mean + half)
            if group.is_sequential:  # A number without bounds has no such interval.
                low = high = None
        counts = len(values), len(dict(values)), len(group.rows) - len(values)
        means[name] = FieldMean(mean, low, high, *counts, is_share)
    return means


def metrics(group: EpisodeGroup) -> Iterator[tuple[str, float | None]]:
    for name, mean in field_means(group).items():
        parts = {"mean": mean.value, "low": mean.low, "high": mean.high, "n": mean.n}
        # A folder for each field, so that a field called `x_low` can't pass for a bound of `x`.
        for part, value in (parts | {"lacking": mean.lacking}).items():
            yield f"reported/{name}/{part}", value


def tables(groups: Sequence[EpisodeGroup]) -> list[Table]:
    rows: list[list[Cell]] = []
    mixed: dict[str, None] = {}
    for group in groups:
        left_out = group.success_rate.n_left_out
        for name, mean in field_means(group).items():
            kind = Share if mean.is_share else Number
            figures = (None if e is None else kind(e) for e in (mean.value, mean.low, mean.high))
            rows.append([group.title, name, *figures, mean.n, mean.scenes, mean.lacking, left_out])
        for name, known in _fields(group).items():
            if len({isinstance(value, str) for _, value in known}) == 2:
                mixed[name] = None
                rows.append([group.title, name, *[None] * 6, left_out])
    columns = ["arm", "field", "mean", "low", "high", "values", "scenes", "lacking", "left out"]
    notes = [NOTE]
    if mixed:
        notes.append(f"Not averaged where some values are text: {listed([*mixed])}.")
    return [Table("reported", "What the policy reported", columns, rows, notes, keys=2)]
