"""Which groups can be compared, and their episodes matched cell by cell."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from galahad.analysis import stats
from galahad.analysis.episodes import Entry, Scene, Test
from galahad.analysis.groups import EpisodeGroup, flagged
from galahad.analysis.names import setting_words
from galahad.analysis.phrasing import listed
from galahad.analysis.settings import differing_keys
from galahad.analysis.stats import WORDS, Reason
from galahad.analysis.table import Cell, PValue, Worded
from galahad.records.schema import Row, turn_steps

SERVED_TOGETHER = frozenset({"policy", "normalizer", "env", "versions"})
"""Each policy is usually served its own way, so groups that differ only in these are paired."""
REWORDS = frozenset({"probe", "revisions", "env", "swap.instruction"})
"""The factors that can give one cell other sentences."""
EFFECTS = {"words": ("new", "same"), "flush": ("same", "nothing")}
"""What the first and the second group of each effect send."""
MAX_GROUPS_ALL_PAIRS = 4
"""Where a setting takes more values than this, each is compared with the first alone."""
PAIRED_COLUMNS = (
    *("first", "second", "first - second", "only first", "only second"),
    *("McNemar p", "p by scene", "scenes", "left out"),
)
PAIRED_NOTE = (
    "Intervals are clustered by scene. McNemar's exact p takes the pairs as independent; p by "
    "scene counts each scene once, and is the one to cite. No p is corrected for the number of "
    "tests. A pair is left out if either of its episodes is."
)


@dataclass(frozen=True)
class Comparison:
    first: EpisodeGroup
    second: EpisodeGroup

    @cached_property
    def factors(self) -> dict[str, list[str]]:
        return self.first.differences(self.second)

    @property
    def confounded(self) -> bool:
        """Whether the groups differ in too much to be paired."""
        return len(self.factors) > 1 and not self.factors.keys() <= SERVED_TOGETHER

    @property
    def is_of_wordings(self) -> bool:
        """Many wordings stand against one usual sentence, which `analysis.wordings` pairs."""
        return self.first.has_wordings != self.second.has_wordings

    @cached_property
    def matched(self) -> list[tuple[Entry, Entry]]:
        """The episodes that both planned on one cell and repeat, whatever came of them."""
        pairs: list[tuple[Entry, Entry]] = []
        for place, ours in self.first.by_place.items():
            theirs = self.second.by_place.get(place, {})
            if len(ours) == len(theirs) == 1 and self._correspond(*ours.values(), *theirs.values()):
                pairs += zip(*ours.values(), *theirs.values(), strict=False)
                continue
            for variant, entries in ours.items():
                pairs += zip(entries, theirs.get(variant, ()), strict=False)
        return pairs

    def _correspond(self, *sides: list[Entry]) -> bool:
        """Whether the only variant that each group has of a cell is the other's, in any words."""
        plans = [entries[0].plan for entries in sides]
        routes = {tuple(turn.goal for turn in plan.earlier_turns) for plan in plans}
        tags = {entries[0].told_tags for entries in sides}
        if len(routes - {()}) > 1 or len(tags - {frozenset()}) > 1:
            return False
        # A sample may have drawn one wording for the first group, and another for the second.
        is_sampled = self.first.sample or self.second.sample
        return not is_sampled or not REWORDS.isdisjoint(self.factors)

    @cached_property
    def pairs(self) -> list[tuple[Row, Row]]:
        """Those of `matched` where both enter rates."""
        return [(a.rated, b.rated) for a, b in self.matched if a.rated and b.rated]

    @property
    def keys(self) -> list[str]:
        return [key for keys in self.factors.values() for key in keys]

    @property
    def title(self) -> Worded:
        def versus(first: Worded, second: Worded) -> Worded:
            return Worded(f"{first} vs {second}", f"{first.words} vs {second.words}")

        if self.first.flags == self.second.flags:
            return flagged(versus(self.first.worded, self.second.worded), self.first.flags)
        return versus(self.first.title, self.second.title)

    @property
    def what_differs(self) -> Worded:
        words = dict.fromkeys(map(setting_words, self.keys))
        return Worded(", ".join(self.keys) or "name only", ", ".join(words))

    def outcomes(self, test: Test) -> list[tuple[Scene, bool, bool]]:
        """(scene, first's, second's) of each pair where both have a value."""
        tried = ((a.scene, test(a), test(b)) for a, b in self.pairs)
        return [(scene, a, b) for scene, a, b in tried if a is not None and b is not None]

    def cells(self, test: Test) -> list[Cell]:
        """The values of PAIRED_COLUMNS."""
        outcomes, lost = self.outcomes(test), list(self._left_out(test))
        only_first = sum(a and not b for _, a, b in outcomes)
        only_second = sum(b and not a for _, a, b in outcomes)
        return [
            self.first.rate_over([*((scene, a) for scene, a, _ in outcomes), *lost]),
            self.second.rate_over([*((scene, b) for scene, _, b in outcomes), *lost]),
            stats.clustered_difference(outcomes),
            only_first,
            only_second,
            PValue(stats.mcnemar(only_first, only_second)) if outcomes else None,
            PValue(stats.cluster_sign_test(outcomes)) if outcomes else None,
            len({scene for scene, _, _ in outcomes}),
            len(lost),
        ]

    def _left_out(self, test: Test) -> Iterator[Reason]:
        """One reason for each matched pair that is not among the outcomes."""
        for pair in self.matched:
            tried = (entry.outcome(test) for entry in pair)
            if reasons := [each for each in tried if isinstance(each, str)]:
                yield min(reasons, key=list(WORDS).index)


def compare_groups(
    groups: Sequence[EpisodeGroup], quiet: Collection[EpisodeGroup] = ()
) -> tuple[list[Comparison], list[str]]:
    """The comparisons that the groups allow, and warnings about what else differs in them.

    Between two `quiet` groups there are no warnings: they are steps of curves, which get their own.
    """
    comparisons, warnings = [], []
    for each in _neighbours(groups):
        if each.first in quiet and each.second in quiet:
            comparisons += [] if each.confounded else [each]
            continue
        labels = (each.first.plain_label, each.second.plain_label)
        names = " and ".join(f'"{label}"' if "," in label else label for label in labels)
        keys = ", ".join(each.keys)
        if each.confounded:
            warnings.append(f"Warning: {names} are not paired, since they differ in {keys}.")
            continue
        comparisons.append(each)
        if len(each.keys) > 1:
            warnings.append(
                f"Warning: {names} differ in more than one setting ({keys}), so a difference "
                "between them can't be put down to any one."
            )
        ours, theirs = each.first.circumstances, each.second.circumstances
        if others := [key for key, seen in ours.items() if theirs.get(key, seen) != seen]:
            warnings.append(f"Warning: {names} also differ in {listed(others)}.")
        if each.is_of_wordings:
            continue
        if not len(each.matched) == len(each.first.entries) == len(each.second.entries):
            warnings.append(
                f"Warning: {names} planned {len(each.first.entries)} and "
                f"{len(each.second.entries)} episodes, of which {len(each.matched)} match. Compare "
                "their matched pairs, not their whole rates."
            )
    paired = {*quiet, *(group for each in comparisons for group in (each.first, each.second))}
    # Many of a battery's probes have scenes of their own, by design.
    alone = [
        group.plain_label for group in groups if group not in paired and group.plan.probe == "none"
    ]
    if len(groups) > 1 and alone:
        warnings.append(
            f"Compared with nothing, as no like condition shares its scenes: {listed(alone)}."
        )
    return [each for each in comparisons if not each.is_of_wordings], warnings


def effects_among(groups: Sequence[EpisodeGroup]) -> Iterator[tuple[str, Comparison]]:
    """Arms that differ in what the schedule sends, and in nothing else."""

    def sending(sends: str) -> list[EpisodeGroup]:
        return [group for group in groups if group.has_new_goal and group.plan.sends == sends]

    for effect, (first_sends, second_sends) in EFFECTS.items():
        for first in sending(first_sends):
            for second in sending(second_sends):
                comparison = Comparison(first, second)
                alike = differing_keys(first.settings, second.settings) == ["swap"]
                if alike and comparison.matched and _fire_together(comparison):
                    yield effect, comparison


def _fire_together(comparison: Comparison) -> bool:
    """A placebo that follows one schedule with no settings is no control for another."""
    planned = comparison.first.step is not None
    return planned or all(first_swap(a) == first_swap(b) for a, b in comparison.pairs)


def first_swap(row: Row) -> int | None:
    """Where the groups part, whatever turns follow."""
    return min(turn_steps(row), default=None)


def _neighbours(groups: Sequence[EpisodeGroup]) -> Iterator[Comparison]:
    """Arms that share cells, unless a third group splits their difference into smaller steps."""
    cells = {group: {entry.plan.cell for entry in group.entries} for group in groups}
    gaps: dict[EpisodeGroup, dict[EpisodeGroup, frozenset[str]]] = {group: {} for group in groups}
    for first, second in combinations(groups, 2):
        if not cells[first].isdisjoint(cells[second]):
            gap = frozenset(first.differences(second))
            gaps[first][second] = gaps[second][first] = gap
    for (place, first), (_, second) in combinations(enumerate(groups), 2):
        ours, theirs = gaps[first], gaps[second]
        if second not in ours:
            continue
        gap = ours[second]
        split = any(step < gap and theirs.get(group, gap) < gap for group, step in ours.items())
        rivals = {group for group, step in ours.items() if step == gap == theirs.get(group)}
        crowded = len(rivals) + 2 > MAX_GROUPS_ALL_PAIRS and not rivals.isdisjoint(groups[:place])
        if not split and not crowded:
            yield Comparison(first, second)
