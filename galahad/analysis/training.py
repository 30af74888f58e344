"""A method's rate against `train_step`, as the mean and spread over its training seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from galahad.analysis.episodes import COUNT_COLUMNS, Counts
from galahad.analysis.groups import EpisodeGroup, flagged, flags_of
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Rate
from galahad.analysis.table import Cell, Share, Table


@dataclass(frozen=True)
class TrainingPoint:
    train_step: int
    groups: Sequence[EpisodeGroup]
    """One for each training seed."""

    @property
    def rates(self) -> list[Rate]:
        """Of the seeds that have a scored episode."""
        return [group.success_rate for group in self.groups if group.success_rate.n]

    @property
    def mean(self) -> float | None:
        """Each seed has the same weight."""
        return fmean(rate.k / rate.n for rate in self.rates) if self.rates else None

    @property
    def sd(self) -> float | None:
        """The sample standard deviation between seeds. One seed has none."""
        return stdev(rate.k / rate.n for rate in self.rates) if len(self.rates) > 1 else None

    @property
    def if_all_failed(self) -> float | None:
        """The mean over all seeds if what they leave out had failed. None if that is nothing."""
        rates = [group.success_rate for group in self.groups]
        if not (self.rates and any(rate.left_out for rate in rates)):
            return None
        return fmean(rate.if_all_failed or 0 for rate in rates)


@dataclass(frozen=True, eq=False)
class TrainingCurve:
    """One method under one condition, on one suite."""

    method: str
    condition: str
    points: Sequence[TrainingPoint]
    """With their steps rising."""

    @property
    def groups(self) -> list[EpisodeGroup]:
        return [group for point in self.points for group in point.groups]


def training_curves(results: GroupedResults) -> list[TrainingCurve]:
    """Of the groups that have a `train_step` and are no controls. None unless one has two steps."""
    found: dict[tuple[str, str], dict[int, list[EpisodeGroup]]] = defaultdict(dict)
    for group in sorted(results.overview, key=lambda each: results.place_of(each.method)):
        if group.train_step is not None and not group.is_control:
            steps = found[group.method, group.condition_name]
            steps.setdefault(group.train_step, []).append(group)
    if not any(len(steps) > 1 for steps in found.values()):
        return []
    return [
        TrainingCurve(*names, [TrainingPoint(step, steps[step]) for step in sorted(steps)])
        for names, steps in found.items()
    ]


def notes_on(curves: Sequence[TrainingCurve]) -> list[str]:
    """For the table and the plot alike."""
    cells = defaultdict(set)
    for curve in curves:
        cells[curve.condition] |= {frozenset(group.cells) for group in curve.groups}
    if any(len(each) > 1 for each in cells.values()):
        return ["The checkpoints were not all tested on the same scenes, which may move the rates."]
    return []


def tables(curves: Sequence[TrainingCurve]) -> list[Table]:
    rows: list[list[Cell]] = []
    for curve in curves:
        for point in curve.points:
            shares = (point.mean, point.sd, point.if_all_failed)
            rows.append(
                [
                    flagged(curve.method, flags_of(point.groups)),
                    *(curve.condition, point.train_step, len(point.rates)),
                    *(None if share is None else Share(share) for share in shares),
                    point.rates[0] if len(point.rates) == 1 else None,
                    *Counts.of([e for group in point.groups for e in group.entries]).cells(),
                ]
            )
    columns = [
        *("method", "condition", "train step", "seeds", "mean", "SD", "mean if all failed"),
        *("only seed", *COUNT_COLUMNS),
    ]
    note = (
        "The rate of reaching the goal, as the mean and standard deviation over training seeds. A "
        "lone seed has its 95% interval, clustered by scene. Counts are sums over the seeds."
    )
    return [Table("by_train_step", "By training step", columns, rows, [note, *notes_on(curves)], 3)]
