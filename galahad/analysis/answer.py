"""The answer, as data: how often each policy followed under each condition, and who did better.

`reporting/sentences.py` puts it into words. The terminal, the page and the paper all show this.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

from galahad.analysis import stats
from galahad.analysis.comparisons import MAX_GROUPS_ALL_PAIRS, Comparison, effects_among
from galahad.analysis.episodes import (
    TASK_CONTROLS,
    Entry,
    completed,
    failure_of,
    reached_old_goal,
)
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.results import GroupedResults
from galahad.analysis.wordings import rewordings_of
from galahad.records.schema import REWORDED
from galahad.tasks.goals import command_of

Kind = Literal["switch", "turns", "stop", "put_back", "task", "control", "reworded", "task_control"]
"""What a condition's rate is of. A `control` is never told the new instruction, and `reworded` gets
the old one in other words. Under a `task_control` the policy can't know or do the task. Success in
these three is not to its credit."""

LEVEL = 0.05
Paired = Sequence[tuple[Hashable, bool, bool]]


@dataclass(frozen=True, eq=False)
class Line:
    """One policy under one condition."""

    group: EpisodeGroup
    """Its episodes, flags and counts. It is a `Curve` where many switch steps are pooled."""

    @property
    def policy(self) -> str:
        return self.group.policy_name

    @property
    def condition(self) -> str:
        return self.group.condition_name

    @cached_property
    def kind(self) -> Kind:
        plan = self.group.plan
        if plan.new_goal is None:
            return "task_control" if plan.probe in TASK_CONTROLS else "task"
        if plan.sends != "new":
            return "control"
        if plan.probe == REWORDED:
            return "reworded"
        if plan.earlier_turns:
            return "turns"
        commands = {command_of(entry.plan.new_goal) for entry in self.group.entries}
        if commands == {"stop"}:
            return "stop"
        return "put_back" if commands == {"put_back"} else "switch"

    @property
    def is_control(self) -> bool:
        return self.group.is_control

    @property
    def rate(self) -> stats.Rate:
        """How often it reached the last goal, with the interval by scene and what is left out."""
        return self.group.rate(completed)

    @property
    def finished_first_task(self) -> stats.Rate:
        """What a `control` should do."""
        return self.group.rate(reached_old_goal)

    @cached_property
    def failures(self) -> list[tuple[str, int]]:
        """Keys of the glossary's FAILURES with counts, the commonest first. A control has none."""
        found = Counter(filter(None, map(failure_of, self.group.entries)))
        return sorted(found.items(), key=lambda each: (-each[1], each[0]))


@dataclass(frozen=True)
class Contrast:
    """Two lines, compared on the episodes that they have in common."""

    first: Line
    second: Line
    difference: stats.Difference | None
    """The first's rate less the second's. None if they have no scored pair."""
    pairs: int
    scenes: int
    p: float | None
    """By scene, with Holm's correction for the other contrasts of its condition."""

    @classmethod
    def of(cls, first: Line, second: Line, paired: Paired) -> "Contrast":
        scenes = len({scene for scene, _, _ in paired})
        p = stats.cluster_sign_test(paired) if paired else None
        return cls(first, second, stats.clustered_difference(paired), len(paired), scenes, p)

    @property
    def is_significant(self) -> bool:
        """The test and the interval must agree, so that the two never read as a contradiction."""
        if self.difference is None or self.p is None:
            return False
        return self.p < LEVEL and (self.difference.low > 0 or self.difference.high < 0)

    @property
    def has_too_few_scenes(self) -> bool:
        """Whether no outcome at all could have established a difference."""
        return 2 * 0.5**self.scenes >= LEVEL


@dataclass(frozen=True, eq=False)
class Condition:
    """What was done to the policies, with a line for each that it was done to."""

    name: str
    lines: Sequence[Line]

    @property
    def kind(self) -> Kind:
        return self.lines[0].kind

    @property
    def suite(self) -> str:
        return self.lines[0].group.plan.suite

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """Of every two policies or, where they are many, of the first with each other one."""
        first, *others = lines = [line for line in self.lines if line.rate.n] or self.lines[:1]
        few = len(lines) <= MAX_GROUPS_ALL_PAIRS
        pairs = combinations(lines, 2) if few else ((first, other) for other in others)
        found = [
            Contrast.of(a, b, comparison.outcomes(completed))
            for a, b in pairs
            if not (comparison := Comparison(a.group, b.group)).confounded
        ]
        corrected = iter(stats.holm([each.p for each in found if each.p is not None]))
        return [each if each.p is None else replace(each, p=next(corrected)) for each in found]


@dataclass(frozen=True, eq=False)
class Answer:
    results: GroupedResults

    @cached_property
    def lines(self) -> list[Line]:
        """Every planned episode is in exactly one."""
        return [Line(group) for group in self.results.overview]

    @cached_property
    def policies(self) -> list[str]:
        """Those that the user labelled come first, in the user's order."""
        names = dict.fromkeys(line.policy for line in self.lines)
        return sorted(names, key=self.results.place_of)

    @cached_property
    def conditions(self) -> list[Condition]:
        """Without the controls."""
        return self._grouped([line for line in self.lines if not line.is_control])

    @cached_property
    def controls(self) -> list[Condition]:
        """Their rates are not of following, so show them apart. They need no `contrasts`."""
        return self._grouped([line for line in self.lines if line.is_control])

    @cached_property
    def effects(self) -> list[Contrast]:
        """Each switch less its control in which the old request was made again, in any words."""
        found = [each for name, each in effects_among(self.results.overview) if name == "words"]
        controls = [line.group for line in self.lines if line.kind == "reworded"]
        told = [line.group for line in self.lines if not line.is_control] if controls else []
        pairs = (Comparison(group, control) for group in told for control in controls)
        found += [
            each
            for each in pairs
            if each.keys == ["probe"] and each.first.policy_name == each.second.policy_name
        ]
        line = {each.group: each for each in self.lines}
        return [Contrast.of(line[e.first], line[e.second], e.outcomes(completed)) for e in found]

    @cached_property
    def rewordings(self) -> list[Contrast]:
        """The user's wordings less the usual one."""
        line = {each.group: each for each in self.lines}
        return [
            Contrast.of(line[each.group], line[each.usual_group], each.whole.reworded_and_usual)
            for each in rewordings_of(self.results)
            if each.group in line and each.usual_group in line
        ]

    @cached_property
    def instructions(self) -> list[tuple[tuple[str, ...], int]]:
        """The sentences of an episode in turn, with how many episodes were planned with them."""
        told = [line for line in self.lines if not line.is_control] or self.lines
        told = [line for line in told if not line.group.is_imported]  # We don't know their words.
        found = Counter(tuple(_told(entry)) for line in told for entry in line.group.entries)
        return found.most_common()

    def controls_of(self, line: Line) -> list[Line]:
        """Its policy's controls that hear no new instruction, or differ only in their probe."""
        return [
            each
            for each in self.lines
            if each.is_control and each.policy == line.policy
            if each.kind == "control" or each.group.differences(line.group).keys() <= {"probe"}
        ]

    def _grouped(self, lines: Sequence[Line]) -> list[Condition]:
        parts: dict[tuple[str, Kind], list[Line]] = defaultdict(list)
        for line in sorted(lines, key=lambda line: self.policies.index(line.policy)):
            parts[line.condition, line.kind].append(line)
        series = list(dict.fromkeys(map(_series, lines)))

        def place(condition: Condition) -> tuple[int, int, int]:
            line = condition.lines[0]
            own = self.results.place_of(condition.name)
            return own, series.index(_series(line)), line.group.step or 0

        return sorted((Condition(name, same) for (name, _), same in parts.items()), key=place)


def _series(line: Line) -> Hashable:
    """Equal for conditions that differ in their step alone."""
    group = line.group
    return (
        line.kind,
        group.plan.sends,
        group.settings["swap"],
        group.plan.probe,
        group.naming.particulars,
    )


def _told(entry: Entry) -> Iterator[str]:
    plan = entry.plan
    if plan.schedule != "from_start":
        yield plan.instruction_A
    if plan.sends == "new":
        yield from (turn.instruction for turn in plan.planned_turns)
