"""What rewording costs: each wording's episode beside the usual wording's on the same scene."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from galahad.analysis import stats
from galahad.analysis.arms import Arm, Counts, Entry, completed, outcome_of, rate_of
from galahad.analysis.left_out import Reason
from galahad.analysis.results import Results
from galahad.records.hashing import hash_value
from galahad.records.schema import Episode
from galahad.tasks.sheets import column_name

MAX_WORST = 20
NO_PROBE = "galahad.experiment.probe.Probe"
"""The class of `probe=none` and `probe=reach`, which change nothing."""


@dataclass(frozen=True)
class Pair:
    """A wording's episode, and the usual wording's on the same scene, seed, repeat and turns."""

    worded: Entry
    usual: Entry | None

    def outcome(self) -> tuple[Hashable, bool, bool] | Reason:
        """(scene, the usual wording's, this wording's), or why the two can't be compared."""
        own = outcome_of(self.worded.row, completed)
        if isinstance(own, str):
            return own
        if self.usual is None:
            return "no_usual"
        usual = outcome_of(self.usual.row, completed)
        return "usual_unrated" if isinstance(usual, str) else (*usual, own[1])


@dataclass(frozen=True)
class Group:
    pairs: Sequence[Pair]

    @cached_property
    def counts(self) -> Counts:
        return Counts.of([pair.worded for pair in self.pairs])

    @cached_property
    def rate(self) -> stats.Rate:
        """Of every episode that has a wording, whether or not it has a partner."""
        return rate_of((pair.worded.row for pair in self.pairs), completed, clustered=True)

    @cached_property
    def _outcomes(self) -> list[tuple[Hashable, bool, bool] | Reason]:
        return [pair.outcome() for pair in self.pairs]

    @cached_property
    def usual(self) -> stats.Rate:
        """Over the pairs, so an episode counts once for each wording on its scene."""
        tried = (each if isinstance(each, str) else each[:2] for each in self._outcomes)
        return stats.rate_over(tried, clustered=True)

    @cached_property
    def drop(self) -> stats.Difference | None:
        """The usual wording's rate less the wordings', over the pairs."""
        return stats.clustered_difference(e for e in self._outcomes if not isinstance(e, str))

    @property
    def reworded_and_usual(self) -> list[tuple[Hashable, bool, bool]]:
        """The scene and the two outcomes of each pair that has both."""
        return [(e[0], e[2], e[1]) for e in self._outcomes if not isinstance(e, str)]

    @cached_property
    def paired_scenes(self) -> int:
        return len({each[0] for each in self._outcomes if not isinstance(each, str)})

    @property
    def rank(self) -> tuple[float, float, int]:
        """Lowest for the worst. Where the usual wording fails too, the words aren't to blame."""
        return -(self.drop.value if self.drop else 0), self.rate.value or 0, -self.rate.n

    def split[Key: Hashable](self, key: Callable[[Episode], Key]) -> dict[Key, "Group"]:
        parts: dict[Key, list[Pair]] = defaultdict(list)
        for pair in self.pairs:
            parts[key(pair.worded.plan)].append(pair)
        return {name: Group(pairs) for name, pairs in parts.items()}


@dataclass(frozen=True)
class Reworded:
    """An arm of `probe=wordings`."""

    arm: Arm
    rivals: Sequence[Arm]
    """The arms that could be its usual wording. With several, none is chosen."""

    @property
    def usual_arm(self) -> Arm | None:
        return self.rivals[0] if len(self.rivals) == 1 else None

    @property
    def applies_to(self) -> str:
        return self.arm.settings.get("probe.applies_to", "first")

    @cached_property
    def whole(self) -> Group:
        usual: dict[Hashable, Entry] = {}
        entries = self.usual_arm.entries if self.usual_arm else ()
        # Rated episodes come first, so that the rerun of an error is the one to be paired.
        for entry in sorted(entries, key=lambda each: each.rated is None):
            usual.setdefault(self._usual_episode(entry.plan), entry)
        return Group([Pair(e, usual.get(self._usual_episode(e.plan))) for e in self.arm.entries])

    @cached_property
    def groups(self) -> dict[str, dict[str, Group]]:
        """By each column of `probe.group_by`, and then by its values. An empty cell is ""."""
        named = self.arm.runs[0].manifest.config["probe"].get("group_by", ())
        columns = map(column_name, [named] if isinstance(named, str) else named)
        return {column: self._by_tag(column) for column in columns}

    @cached_property
    def sentences(self) -> dict[tuple[str, str], Group]:
        """By the wording, and the usual sentence that it stands in for."""
        return self.whole.split(lambda plan: (self._wording(plan), plan.usual_instruction or ""))

    @cached_property
    def failing(self) -> list[tuple[tuple[str, str], Group]]:
        """The sentences that failed at least once, the worst first."""

        def badness(item: tuple[tuple[str, str], Group]) -> tuple[object, ...]:
            words, group = item
            return *group.rank, hash_value(words)  # Ties in the alphabet's order would look alike.

        failing = (each for each in self.sentences.items() if each[1].rate.k < each[1].rate.n)
        return sorted(failing, key=badness)

    def _by_tag(self, column: str) -> dict[str, Group]:
        return dict(sorted(self.whole.split(lambda plan: plan.tags.get(column, "")).items()))

    @property
    def _position(self) -> int:
        return ("first", "second").index(self.applies_to)

    def _wording(self, plan: Episode) -> str:
        return _told(plan)[self._position]

    def _usual_episode(self, plan: Episode) -> Hashable:
        """All that it was asked, with the usual sentence back in its place."""
        told = _told(plan)
        if plan.usual_instruction is not None:
            told[self._position] = plan.usual_instruction
        turns = tuple((frozenset(turn.goal), turn.planned_step) for turn in plan.planned_turns)
        return plan.cell, plan.repeat, turns, tuple(told)


def _told(plan: Episode) -> list[str]:
    return [plan.instruction_A, *(turn.instruction for turn in plan.planned_turns)]


def rewordings_of(results: Results) -> list[Reworded]:
    """Without the holds and placebos that never say their wording."""
    found = (Reworded(a, _usual_arms(a, results.arms)) for a in results.arms if a.has_wordings)
    return [each for each in found if each.applies_to == "first" or each.arm.plan.sends == "new"]


def _usual_arms(worded: Arm, arms: Sequence[Arm]) -> list[Arm]:
    """Those of its own runs or, failing that, of runs that differ only in having no probe."""
    probes = (NO_PROBE, worded.settings.get("probe._target_"))
    scenes = {entry.plan.scene for entry in worded.entries}
    alike = [
        arm
        for arm in arms
        if not arm.has_wordings
        and arm.settings.get("probe._target_") in probes
        and arm.differences(worded).keys() <= {"probe"}
        # Behind one server's address, only `arm=` tells two policies apart.
        and arm.name.partition("/")[0] == worded.name.partition("/")[0]
        and any(entry.plan.scene in scenes for entry in arm.entries)
    ]
    return [arm for arm in alike if not set(arm.runs).isdisjoint(worded.runs)] or alike
