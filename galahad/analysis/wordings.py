"""What rewording costs: each wording's episode beside the usual wording's on the same scene."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from galahad.analysis import sequential, stats
from galahad.analysis.comparisons import GroupComparison
from galahad.analysis.episodes import Counts, Entry, Scene, completed
from galahad.analysis.groups import EpisodeGroup, flagged, shared_flags
from galahad.analysis.phrasing import count_of, listed
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Reason
from galahad.analysis.table import Cell, Table
from galahad.records.hashing import hash_value
from galahad.records.schema import Episode
from galahad.tasks.sheets import column_name

MAX_WORST = 20
NO_PROBE = "galahad.experiment.probe.Probe"
"""The class of `probe=none` and `probe=reach`, which change nothing."""
EMPTY = "(empty)"
RULES = (
    "A rate is that of completing the last instruction. Intervals are 95 %, clustered by scene: "
    "many wordings on one scene count as one. They don't reach beyond these tasks."
)
DROP = (
    "The drop is usual less reworded, over pairs on one scene; an episode with the usual wording "
    "counts once for each wording beside it."
)


@dataclass(frozen=True)
class WordingPair:
    """A wording's episode, and the usual wording's on the same scene, seed, repeat and turns."""

    worded: Entry
    usual: Entry | None

    def outcome(self) -> tuple[Scene, bool, bool] | Reason:
        """(scene, the usual wording's, this wording's), or why the two can't be compared."""
        own = self.worded.outcome(completed)
        if isinstance(own, str):
            return own
        if self.usual is None:
            return "no_usual"
        usual = self.usual.outcome(completed)
        return "usual_unrated" if isinstance(usual, str) else (*usual, own[1])


@dataclass(frozen=True)
class WordingPairs:
    """Some of a reworded group's episodes, each beside the usual wording's."""

    group: EpisodeGroup
    pairs: Sequence[WordingPair]

    @cached_property
    def counts(self) -> Counts:
        return Counts.of([pair.worded for pair in self.pairs])

    @cached_property
    def rate(self) -> stats.Rate:
        """Of every episode that has a wording, whether or not it has a partner."""
        return self.group.rate_among((pair.worded for pair in self.pairs), completed)

    @cached_property
    def _outcomes(self) -> list[tuple[Scene, bool, bool] | Reason]:
        return [pair.outcome() for pair in self.pairs]

    @cached_property
    def usual(self) -> stats.Rate:
        """Over the pairs, so an episode counts once for each wording on its scene."""
        tried = [each if isinstance(each, str) else each[:2] for each in self._outcomes]
        return self.group.rate_over(tried, of_a_stop=self._stops)

    @cached_property
    def _stops(self) -> bool:
        """Whether either side was free to stop early."""
        runs = {pair.usual.run for pair in self.pairs if pair.usual}
        return self.group.is_sequential or any(run.manifest.is_sequential for run in runs)

    @cached_property
    def drop(self) -> stats.Difference | None:
        """The usual wording's rate less the wordings', over the pairs."""
        find = sequential.anytime_difference if self._stops else stats.clustered_difference
        return find(e for e in self._outcomes if not isinstance(e, str))

    @cached_property
    def paired_scenes(self) -> int:
        return len({each[0] for each in self._outcomes if not isinstance(each, str)})

    @property
    def rank(self) -> tuple[float, float, int]:
        """Lowest for the worst. Where the usual wording fails too, the words aren't to blame."""
        return -(self.drop.value if self.drop else 0), self.rate.value or 0, -self.rate.n

    def split[Key: Hashable](self, key: Callable[[Episode], Key]) -> dict[Key, "WordingPairs"]:
        parts: dict[Key, list[WordingPair]] = defaultdict(list)
        for pair in self.pairs:
            parts[key(pair.worded.plan)].append(pair)
        return {name: WordingPairs(self.group, pairs) for name, pairs in parts.items()}


@dataclass(frozen=True)
class RewordedGroup:
    """A group of `probe=wordings`."""

    group: EpisodeGroup
    rivals: Sequence[EpisodeGroup]
    """The groups that could be its usual wording. With several, none is chosen."""

    @property
    def usual_group(self) -> EpisodeGroup | None:
        return self.rivals[0] if len(self.rivals) == 1 else None

    @property
    def applies_to(self) -> str:
        return self.group.settings.get("probe.applies_to", "first")

    @cached_property
    def whole(self) -> WordingPairs:
        usual: dict[Hashable, Entry] = {}
        entries = self.usual_group.entries if self.usual_group else ()
        # Rated episodes come first, so that the rerun of an error is the one to be paired.
        for entry in sorted(entries, key=lambda each: each.rated is None):
            usual.setdefault(self._usual_episode(entry.plan), entry)
        return WordingPairs(
            self.group,
            [WordingPair(e, usual.get(self._usual_episode(e.plan))) for e in self.group.entries],
        )

    @cached_property
    def comparison(self) -> GroupComparison | None:
        """With the usual wording, if that was run."""
        matched = [(pair.worded, pair.usual) for pair in self.whole.pairs if pair.usual]
        return GroupComparison(self.group, self.usual_group, matched) if self.usual_group else None

    @cached_property
    def parts(self) -> dict[str, dict[str, WordingPairs]]:
        """By each column of `probe.group_by`, and then by its values. An empty cell is ""."""
        named = self.group.runs[0].manifest.config["probe"].get("group_by", ())
        columns = map(column_name, [named] if isinstance(named, str) else named)
        return {column: self._by_tag(column) for column in columns}

    @cached_property
    def sentences(self) -> dict[tuple[str, str], WordingPairs]:
        """By the wording, and the usual sentence that it stands in for."""
        return self.whole.split(lambda plan: (self._wording(plan), plan.usual_instruction or ""))

    @cached_property
    def failing(self) -> list[tuple[tuple[str, str], WordingPairs]]:
        """The sentences that failed at least once, the worst first."""

        def badness(item: tuple[tuple[str, str], WordingPairs]) -> tuple[object, ...]:
            words, part = item
            return *part.rank, hash_value(words)  # Ties in the alphabet's order would look alike.

        failing = (each for each in self.sentences.items() if each[1].rate.k < each[1].rate.n)
        return sorted(failing, key=badness)

    def _by_tag(self, column: str) -> dict[str, WordingPairs]:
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


def rewordings_of(results: GroupedResults) -> list[RewordedGroup]:
    """The groups of `probe=wordings`, but for controls that never say their wording."""
    found = (
        RewordedGroup(a, _usual_groups(a, results.groups)) for a in results.groups if a.has_wordings
    )
    return [each for each in found if each.applies_to == "first" or each.group.plan.sends == "new"]


def _usual_groups(worded: EpisodeGroup, groups: Sequence[EpisodeGroup]) -> list[EpisodeGroup]:
    """Those of its own runs or, failing that, of runs that differ only in having no probe."""
    probes = (NO_PROBE, worded.settings.get("probe._target_"))
    scenes = {entry.plan.scene for entry in worded.entries}
    alike = [
        group
        for group in groups
        if not group.has_wordings
        and group.settings.get("probe._target_") in probes
        and group.differences(worded).keys() <= {"probe"}
        # Behind one server's address, only `arm=` tells two policies apart.
        and group.name.partition("/")[0] == worded.name.partition("/")[0]
        and any(entry.plan.scene in scenes for entry in group.entries)
    ]
    return [group for group in alike if not set(group.runs).isdisjoint(worded.runs)] or alike


def tables(found: Sequence[RewordedGroup]) -> list[Table]:
    """The drop in all and by each column of `probe.group_by`, and the worst sentences."""
    if not found:
        return []
    paired = any(each.usual_group for each in found)
    columns = ["arm", "reworded", *(["usual", "drop"] if paired else []), "scenes"]
    shared = shared_flags([each.group for each in found])

    def cells(each: RewordedGroup, part: WordingPairs) -> list[Cell]:
        group = flagged(
            each.group.worded, [flag for flag in each.group.flags if flag not in shared]
        )
        beside: list[Cell] = [part.usual, part.drop] if each.usual_group else [None, None]
        return [group, part.rate, *(beside if paired else []), part.counts.scenes]

    parts: dict[str, list[list[Cell]]] = defaultdict(list)
    for each in found:
        for name, part in _named_parts(each):
            parts[name].append([name, *cells(each, part)])
    by_group = [row for rows in parts.values() for row in rows]
    worst = [
        [wording, *cells(each, part), usual]
        for each in found
        for (wording, usual), part in each.failing[:MAX_WORST]
    ]
    notes = [RULES, *([DROP] if paired else []), *map(_basis, found)]
    titles = flagged("Wordings", shared), flagged("The worst sentences", shared)
    ranked, rankings = ["sentence", *columns, "in place of"], [*map(_ranking, found)]
    both = [
        Table("wordings", titles[0], ["group", *columns], by_group, notes, keys=2),
        Table("wordings_worst", titles[1], ranked, worst, rankings, keys=2),
    ]
    return [table for table in both if table.rows]


def _named_parts(each: RewordedGroup) -> Iterator[tuple[str, WordingPairs]]:
    yield "all", each.whole
    for column, parts in each.parts.items():
        yield from ((f"{column}: {value or EMPTY}", part) for value, part in parts.items())


def _basis(each: RewordedGroup) -> str:
    group, whole = each.group, each.whole
    tasks = count_of(len({row.task for row in group.rows}), "task")
    basis = (
        f"{group.plain_label}: {count_of(len(each.sentences), 'sentence')} for the "
        f"{each.applies_to} instruction, scored on {count_of(whole.counts.scenes, 'scene')} of "
        f"{tasks}."
    )
    if each.usual_group and whole.usual.n < whole.rate.n:
        return (
            f"{basis} Only {whole.usual.n} of its {whole.rate.n} scored episodes, on "
            f"{count_of(whole.paired_scenes, 'scene')}, have a partner in the usual wording. "
            "The drop is over those, so it is not the difference of the two rates shown."
        )
    if each.usual_group:
        return f"{basis} The usual wording is {each.usual_group.plain_label}."
    if each.rivals:
        rivals = listed([rival.plain_label for rival in each.rivals])
        return f"{basis} No drop, as several conditions have the usual wording; give one: {rivals}."
    return (
        f"{basis} No drop, as the usual wording was not run. Add probe.usual=true, or run the "
        "same settings with no probe and task.trials=all, and give `galahad report` both folders."
    )


def _ranking(each: RewordedGroup) -> str:
    rates = [part.rate for part in each.sentences.values()]
    rated = sum(rate.n > 0 for rate in rates)
    order = "by drop, then by rate" if each.usual_group else "by rate"
    parts = [
        f"{each.group.plain_label}: {len(each.failing)} of {count_of(rated, 'scored sentence')} "
        f"failed at least once, and {sum(rate.k == 0 < rate.n for rate in rates)} every time. "
        f"Up to {MAX_WORST} are shown, {order}."
    ]
    shown, rest = each.failing[:MAX_WORST], each.failing[MAX_WORST:]
    if tied := sum(part.rank == shown[-1][1].rank for _, part in rest):
        parts.append(f"{tied} more did just as badly as the last, which was drawn from among them.")
    if rated < len(rates):
        parts.append(f"Not ranked, having no scored episode: {len(rates) - rated}.")
    if any(part.counts.scenes == 1 for _, part in shown):
        parts.append("One scene says little of a sentence: raise probe.scenes before quoting one.")
    return " ".join(parts)
