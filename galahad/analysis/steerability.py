"""The steerability matrix: how often a policy can be turned from each task to each other one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from galahad.analysis.episodes import Entry, completed
from galahad.analysis.from_start import from_start_group
from galahad.analysis.groups import Curve, EpisodeGroup
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Rate
from galahad.records.schema import Episode, Row
from galahad.tasks.goals import Goal

type PairKey = tuple[str, str, Goal]
"""The suite, the source task, and the target's goal."""

REMARKS = {
    "never_reached": "never reached, even from the start",
    "never_after_switch": "reached from the start, never after a switch",
    "held_at_start": "the goal held from the first step",
    "reached_untold": "reached without being asked for",
}
TOO_HARD = ("never_reached", "never_after_switch")
"""The remarks on a pair that may be impossible. With the others it may be trivially true."""
UNEVEN = "Warning: its runs planned some pairs or steps more often, and those weigh more."
MIN_FAILURES = 3
"""Fewer failures than this say nothing of whether a thing can be done."""


def succeeded_widely(row: Row) -> bool | None:
    return row.success_wide_on


def reached_in_any_order(row: Row) -> bool:
    """ReSteer's rule, under which the cancelled task may be finished first."""
    return completed(row) or bool(row.cancelled_goal_first)


@dataclass(frozen=True)
class TaskPair:
    """One source task and one target, over all steps and scenes."""

    plan: Episode
    """Any one of its episodes."""
    rate: Rate
    remarks: dict[str, int]
    """Keys of REMARKS, each with the number of episodes that show it."""

    @property
    def source(self) -> str:
        return self.plan.instruction_A

    @property
    def target(self) -> str:
        return self.plan.instruction_B or ""


@dataclass(frozen=True)
class Matrix:
    curve: Curve
    results: GroupedResults

    @cached_property
    def start(self) -> EpisodeGroup | None:
        return from_start_group(self.curve, self.results)

    @cached_property
    def rates(self) -> dict[str, Rate]:
        """`score`, `any_order` and, if there are any, `wide_on`, `after_start` and `from_start`."""
        curve = self.curve
        rates = {"score": curve.rate(completed)}
        rates["any_order"] = curve.rate(reached_in_any_order)
        if curve.plan.wide_on is not None:
            rates["wide_on"] = curve.rate(succeeded_widely)
        if later := [entry for group in curve.groups if group.step for entry in group.entries]:
            rates["after_start"] = curve.rate_among(later, completed)
        if self.start_entries:
            rates["from_start"] = curve.rate_among(self.start_entries, completed)
        return rates

    @cached_property
    def start_entries(self) -> list[Entry]:
        """The from-start episodes of this matrix's pairs. Another run may have other pairs too."""
        entries = self.start.entries if self.start else ()
        return [entry for entry in entries if _key(entry.plan) in self._by_pair]

    @cached_property
    def is_uneven(self) -> bool:
        """Whether some pairs or steps were planned more often than others."""
        curve = self.curve
        sizes = Counter((e.plan.task, e.plan.new_goal, e.plan.planned_step) for e in curve.entries)
        has_gaps = not curve.sample and len(sizes) < len(self._by_pair) * len(curve.groups)
        # A sample gives each pair and step its share of cells, to within one.
        repeats = 1 + max(entry.plan.repeat for entry in curve.entries) if curve.sample else 0
        return has_gaps or max(sizes.values()) - min(sizes.values()) > len(curve.runs) * repeats

    @cached_property
    def _by_pair(self) -> dict[PairKey, list[Entry]]:
        return _by_pair(self.curve.entries)

    @cached_property
    def pairs(self) -> list[TaskPair]:
        everyones = _by_pair(entry for entry in self.results.entries if entry.plan.new_goal)
        by_target: dict[Goal | None, list[Row]] = defaultdict(list)
        for entry in self.start_entries:
            by_target[entry.plan.new_goal] += filter(None, [entry.rated])
        return [
            TaskPair(
                entries[0].plan,
                self.curve.rate_among(entries, completed),
                dict(_too_hard(entries, by_target[entries[0].plan.new_goal]))
                | dict(_too_easy(everyones[key])),
            )
            for key, entries in sorted(self._by_pair.items())
        ]


def matrices_of(results: GroupedResults) -> list[Matrix]:
    """A run of step 0 alone is no matrix of its own if it is there as another's ceiling."""
    found = [Matrix(curve, results) for curve in results.curves if curve.is_matrix]
    ceilings = {each.start for each in found if each.curve.groups[-1].step}
    return [each for each in found if each.curve.groups[-1] not in ceilings]


def _key(plan: Episode) -> PairKey:
    return plan.suite, plan.task, tuple(sorted(plan.new_goal or ()))


def _by_pair(entries: Iterable[Entry]) -> dict[PairKey, list[Entry]]:
    pairs: dict[PairKey, list[Entry]] = defaultdict(list)
    for entry in entries:
        pairs[_key(entry.plan)].append(entry)
    return dict(pairs)


def _too_hard(entries: Sequence[Entry], starts: Sequence[Row]) -> Iterator[tuple[str, int]]:
    """By one policy's episodes of a pair, and its from-start ones of that target in any scene."""
    later = [row for entry in entries if (row := entry.rated) and row.planned_step]
    if not starts or any(map(completed, later)):
        return
    if any(map(completed, starts)):
        if len(later) >= MIN_FAILURES:
            yield "never_after_switch", len(later)
    elif len(starts) + len(later) >= MIN_FAILURES:
        yield "never_reached", len(starts) + len(later)


def _too_easy(entries: Sequence[Entry]) -> Iterator[tuple[str, int]]:
    """By every group's episodes of a pair: a control's, or another policy's, tell as much."""
    reached = [
        (entry.plan, row)
        for entry in entries
        if (row := entry.row) and row.t_new_goal is not None and not entry.plan.earlier_turns
    ]
    early = [row for _, row in reached if row.verdict == "NOT_SWAPPED"]
    unasked = [row for plan, row in reached if plan.sends != "new" and row.verdict != "NOT_SWAPPED"]
    at_start = sum(row.t_new_goal == 0 for row in early)
    if at_start:
        yield "held_at_start", at_start
    if untold := len(early) - at_start + len(unasked):
        yield "reached_untold", untold
