"""A method's rate against `train_step`, as the mean and spread over its training seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from galahad.analysis.episodes import COUNT_COLUMNS, Counts, Scene
from galahad.analysis.groups import EpisodeGroup, flagged, flags_of
from galahad.analysis.methods import MethodRow, method_rows, protocol_of
from galahad.analysis.names import setting_words
from galahad.analysis.phrasing import listed
from galahad.analysis.results import GroupedResults
from galahad.analysis.settings import differing_keys
from galahad.analysis.stats import Rate, SeedMean
from galahad.analysis.table import Cell, Share, Table


@dataclass(frozen=True)
class TrainingPoint:
    train_step: int
    row: MethodRow
    """Of one suite. The standard table takes its means from such rows too."""

    @property
    def groups(self) -> list[EpisodeGroup]:
        """One for each training seed."""
        return self.row.groups

    @property
    def rates(self) -> list[Rate]:
        """Of the seeds that have a scored episode."""
        return [group.success_rate for group in self.groups if group.success_rate.n]

    @property
    def mean(self) -> float | None:
        return self._over_seeds.value if self._over_seeds else None

    @property
    def sd(self) -> float | None:
        """The sample standard deviation between seeds. One seed has none."""
        return self._over_seeds.spread if self._over_seeds else None

    @property
    def if_all_failed(self) -> float | None:
        """The mean over all seeds if what they leave out had failed. None if that is nothing."""
        has_gaps = any(group.success_rate.left_out for group in self.groups)
        return self.row.if_all_failed(*self.row.seeds) if has_gaps and self.rates else None

    @cached_property
    def _over_seeds(self) -> SeedMean | None:
        return self.row.mean(list(self.row.seeds))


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
    alike: dict[tuple[int, str, str], list[EpisodeGroup]] = defaultdict(list)
    for group in results.overview:
        if group.train_step is not None and not group.is_control:
            alike[group.train_step, group.condition_name, group.plan.suite].append(group)
    found: dict[tuple[str, str], list[TrainingPoint]] = defaultdict(list)
    for (step, condition, _), groups in sorted(alike.items(), key=lambda each: each[0][0]):
        for row in method_rows(groups):
            found[row.name, condition].append(TrainingPoint(step, row))
    if not any(len(points) > 1 for points in found.values()):
        return []
    curves = [TrainingCurve(*names, points) for names, points in found.items()]
    return sorted(curves, key=lambda each: results.place_of(each.groups[0].method))


def notes_on(curves: Sequence[TrainingCurve]) -> list[str]:
    """What besides training may move the rates, for the table and the plot alike."""
    scenes: dict[str, set[frozenset[Scene]]] = defaultdict(set)
    keys: set[str] = set()
    for curve in curves:
        scenes[curve.condition] |= {
            frozenset(e.plan.scene for e in g.entries) for g in curve.groups
        }
        first, *others = map(protocol_of, curve.groups)
        keys |= {key for each in others for key in differing_keys(first, each)} - {"train_step"}
    notes = []
    if any(len(each) > 1 for each in scenes.values()):
        notes.append("The checkpoints were not all tested on the same scenes.")
    if keys:
        words = listed(sorted(set(map(setting_words, keys))))
        notes.append(f"The points of one curve also differ in: {words}.")
    return notes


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
