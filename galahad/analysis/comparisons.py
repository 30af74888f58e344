"""Which groups are compared, their episodes matched cell by cell, and whether they differ."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

from galahad.analysis import sequential, stats
from galahad.analysis.episodes import Entry, Scene, Test, completed, is_withheld
from galahad.analysis.groups import EpisodeGroup, flagged
from galahad.analysis.names import setting_words
from galahad.analysis.settings import differing_keys
from galahad.analysis.stats import LEVEL, NOT_SWAPPED, WORDS, Reason
from galahad.analysis.table import Cell, PValue, Worded
from galahad.records.schema import Row, turn_steps
from galahad.tasks.variants import CHANGES, variant_kind

SERVED_TOGETHER = frozenset({"policy", "normalizer", "env", "versions"})
"""Each policy is usually served its own way, so groups that differ only in these are paired."""
REWORDS = frozenset({"probe", "revisions", "env", "swap.instruction"})
"""The factors that can give one cell other sentences."""
CHOOSE_A_SUITE = frozenset({"none", "reach", "task", "pro_lan", "pro_object", "pro_swap"})
"""The probes that change nothing but, at most, the suite."""
EFFECTS = {"words": ("new", "same"), "flush": ("same", "nothing")}
"""What the first and the second group of each effect send."""
MAX_GROUPS_ALL_PAIRS = 4
"""Where a setting takes more values than this, each is compared with the first alone."""
PAIRED_COLUMNS = (
    *("first", "second", "first - second", "only first", "only second"),
    *("McNemar p", "p by scene", "scenes", "p by task", "tasks", "left out"),
)
CLAIMS = (
    "The p by scene counts each scene once, and supports a claim about these tasks, in other "
    "initial states. The p by task counts each task once, and supports a claim about other tasks "
    "like them, for which it needs at least six."
)
PAIRED_NOTE = (
    f"Intervals are clustered by scene. {CLAIMS} McNemar's exact p takes the pairs as independent. "
    "None of the three is corrected for the number of tests. A pair is left out if either of its "
    "episodes is."
)


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """Two groups, compared on the episodes that they have in common.

    `difference`, `p` and what follows from them are of reaching the goal.
    """

    first: EpisodeGroup
    second: EpisodeGroup
    given: Sequence[tuple[Entry, Entry]] | None = None
    """The matched episodes, where they aren't simply those of one cell and repeat."""
    family: list["GroupComparison"] = field(default_factory=list, repr=False)
    """The comparisons, itself among them, for which its p is corrected. Empty for none."""

    @cached_property
    def factors(self) -> dict[str, list[str]]:
        """What they differ in, such as `policy` or `swap.step`, each with its config keys."""
        factors = self.first.differences(self.second)
        if self.variant and {self.first.plan.probe, self.second.plan.probe} <= CHOOSE_A_SUITE:
            factors.pop("probe", None)
        return factors

    @cached_property
    def variant(self) -> EpisodeGroup | None:
        """The one that ran a LIBERO-PRO suite, if the other ran its base suite."""
        for ours, theirs in ((self.first, self.second), (self.second, self.first)):
            if ours.plan.base and ours.plan.base.suite == theirs.plan.suite:
                return ours
        return None

    @property
    def suite_change(self) -> str | None:
        """The one thing that the `variant` suite changes, in words."""
        return CHANGES[str(variant_kind(self.variant.plan.suite))] if self.variant else None

    def _places(self, group: EpisodeGroup) -> dict[Hashable, dict[Hashable, list[Entry]]]:
        """Its `by_place`, where a variant's cells go by those of the base suite."""
        if group is not self.variant:
            return group.by_place
        firsts = ((next(iter(own.values()))[0].plan, own) for own in group.by_place.values())
        return {group.place_of(plan, plan.base_cell): own for plan, own in firsts}

    @property
    def confounded(self) -> bool:
        """Whether the groups differ in too much to be paired."""
        return len(self.factors) > 1 and not self.factors.keys() <= SERVED_TOGETHER

    @property
    def is_of_policies(self) -> bool:
        """Whether they are two policies under one condition."""
        return self.first.condition_name == self.second.condition_name

    @property
    def is_sequential(self) -> bool:
        """Whether a side was free to stop early. Only the test by scene has a form for that."""
        return self.first.is_sequential or self.second.is_sequential

    def _difference(self, pairs: sequential.Pairs) -> stats.Difference | None:
        find = sequential.anytime_difference if self.is_sequential else stats.clustered_difference
        return find(pairs)

    def _p(self, pairs: sequential.Pairs) -> float:
        return sequential.anytime_p(pairs) if self.is_sequential else stats.cluster_sign_test(pairs)

    @property
    def shares_cells(self) -> bool:
        if self.variant:
            return bool(self.matched)
        return not self.first.cells.isdisjoint(self.second.cells)

    @property
    def is_fully_matched(self) -> bool:
        """Whether they planned the same episodes, so that their whole rates can be compared."""
        return len(self.matched) == len(self.first.entries) == len(self.second.entries)

    @property
    def is_of_wordings(self) -> bool:
        """Whether just one side has the user's wordings, which `wordings.py` matches its way."""
        return self.first.has_wordings != self.second.has_wordings

    @cached_property
    def matched(self) -> list[tuple[Entry, Entry]]:
        """The episodes that both planned on one cell and repeat, whatever came of them."""
        if self.given is not None:
            return list(self.given)
        pairs: list[tuple[Entry, Entry]] = []
        second = self._places(self.second)
        for place, ours in self._places(self.first).items():
            theirs = second.get(place, {})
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
        own = {"task.suite": self.suite_change}
        words = dict.fromkeys(own.get(key) or setting_words(key) for key in self.keys)
        return Worded(", ".join(self.keys) or "name only", ", ".join(words))

    def outcomes(self, test: Test) -> list[tuple[Scene, bool, bool]]:
        """(scene, first's, second's) of each pair where both have a value."""
        if is_withheld(test, (row for pair in self.pairs for row in pair)):
            return []
        tried = ((a.scene, test(a), test(b)) for a, b in self.pairs)
        return [(scene, a, b) for scene, a, b in tried if a is not None and b is not None]

    @cached_property
    def completions(self) -> list[tuple[Scene, bool, bool]]:
        return self.outcomes(completed)

    @cached_property
    def scenes(self) -> int:
        return len({scene for scene, _, _ in self.completions})

    @cached_property
    def difference(self) -> stats.Difference | None:
        """The first's rate less the second's. None if they have no scored pair."""
        return self._difference(self.completions)

    @cached_property
    def p(self) -> float | None:
        """By scene."""
        return self._p(self.completions) if self.completions else None

    @cached_property
    def corrected_p(self) -> float | None:
        """With Holm's correction for the others of its `family`."""
        ps = {each: each.p for each in self.family or [self] if each.p is not None}
        return dict(zip(ps, stats.holm(list(ps.values())), strict=True)).get(self)

    @property
    def is_significant(self) -> bool:
        """On the scored pairs. The test and the interval must agree."""
        gap, p = self.difference, self.corrected_p
        return gap is not None and p is not None and p < LEVEL and (gap.low > 0 or gap.high < 0)

    @cached_property
    def is_established(self) -> bool:
        """It is significant, and still is if every episode that is left out goes against it."""
        if not self.is_significant:
            return False
        assert self.difference is not None and self.corrected_p is not None
        first_leads, worst = self.difference.value > 0, self._worst_case
        # The same correction as the scored pairs got. A tiny p rounds to 0.
        p = self._p(worst) * (self.corrected_p / self.p if self.p else 1)
        gap = self._difference(worst)
        return gap is not None and p < LEVEL and (gap.low > 0 if first_leads else gap.high < 0)

    @cached_property
    def tasks(self) -> int:
        return len({task for task, _, _ in _by_task(self.completions)})

    @cached_property
    def p_by_task(self) -> float | None:
        if self.is_sequential or not self.completions:
            return None
        return stats.cluster_sign_test(_by_task(self.completions))

    @cached_property
    def is_established_by_task(self) -> bool:
        """It is established, and its leader also wins on so many tasks that chance is ruled out.

        That is in the same worst case, and with Holm's correction among the same `family`.
        """
        if self.is_sequential or not self.is_established:
            return False
        assert self.difference is not None
        leads: Counter[Hashable] = Counter()
        for task, a, b in _by_task(self._worst_case):
            leads[task] += a - b if self.difference.value > 0 else b - a
        won, lost = (sum(sign * lead > 0 for lead in leads.values()) for sign in (1, -1))
        others = [e.p_by_task for e in self.family if e is not self and e.p_by_task is not None]
        return won > lost and stats.holm([stats.mcnemar(won, lost), *others])[0] < LEVEL

    @cached_property
    def _worst_case(self) -> list[tuple[Scene, bool, bool]]:
        """The pairs, with each episode that is left out going against the difference."""
        first_leads = self.difference is not None and self.difference.value > 0
        return sequential.worst_case(self.with_unknowns, first_leads)

    @property
    def unknown_episodes(self) -> int:
        """How many outcomes the worst case supplies."""
        return sum((a is None) + (b is None) for _, a, b in self.with_unknowns)

    @cached_property
    def with_unknowns(self) -> list[tuple[Scene, bool | None, bool | None]]:
        """(scene, first's, second's), with None for an episode that is left out.

        An episode that was no test may hide a difference where its partner was one, as when a quick
        policy ends before the switch. A pair in which neither was a test says nothing of it.
        """
        return [
            (a.plan.scene, _completion(a), _completion(b))
            for a, b in self.matched
            if not all(each.left_out in NOT_SWAPPED for each in (a, b))
        ]

    @property
    def has_too_few_scenes(self) -> bool:
        """Whether no outcome at all could have established a difference."""
        return self._p([(scene, True, False) for scene in range(self.scenes)]) >= LEVEL

    def cells(self, test: Test) -> list[Cell]:
        """The values of PAIRED_COLUMNS."""
        outcomes, lost = self.outcomes(test), list(self._left_out(test))
        only_first = sum(a and not b for _, a, b in outcomes)
        only_second = sum(b and not a for _, a, b in outcomes)
        stops, is_fixed = self.is_sequential, outcomes and not self.is_sequential
        return [
            self.first.rate_over([*((s, a) for s, a, _ in outcomes), *lost], of_a_stop=stops),
            self.second.rate_over([*((s, b) for s, _, b in outcomes), *lost], of_a_stop=stops),
            self._difference(outcomes),
            only_first,
            only_second,
            PValue(stats.mcnemar(only_first, only_second)) if is_fixed else None,
            PValue(self._p(outcomes)) if outcomes else None,
            len({scene for scene, _, _ in outcomes}),
            PValue(stats.cluster_sign_test(_by_task(outcomes))) if is_fixed else None,
            len({task for task, _, _ in _by_task(outcomes)}),
            len(lost),
        ]

    def _left_out(self, test: Test) -> Iterator[Reason]:
        """One reason for each matched pair that is not among the outcomes."""
        for pair in self.matched:
            tried = (entry.outcome(test) for entry in pair)
            if reasons := [each for each in tried if isinstance(each, str)]:
                yield min(reasons, key=list(WORDS).index)


def _by_task(pairs: Sequence[tuple[Scene, bool, bool]]) -> list[tuple[Hashable, bool, bool]]:
    return [(scene[:2], a, b) for scene, a, b in pairs]


def _completion(entry: Entry) -> bool | None:
    return completed(entry.rated) if entry.rated else None


@dataclass(frozen=True, eq=False)
class Pairing:
    """Which of some groups are compared.

    Two are compared if they have one condition or share a cell, and differ in one factor. The
    policy and how it is served count as one. Where more than MAX_GROUPS_ALL_PAIRS groups differ
    in that factor alone, each is compared only with the first that has a scored episode.
    """

    groups: Sequence[EpisodeGroup]
    seeds: Collection[EpisodeGroup] = ()
    """Training seeds among others, which are compared as a method and never with another policy."""

    @cached_property
    def candidates(self) -> list[GroupComparison]:
        """With those that differ in too much."""
        every = (GroupComparison(*pair) for pair in combinations(self.groups, 2))
        return [e for e in every if not self._is_of_seeds(e) if e.is_of_policies or e.shares_cells]

    def _is_of_seeds(self, comparison: GroupComparison) -> bool:
        first, second = comparison.first, comparison.second
        has_seed = first in self.seeds or second in self.seeds
        return has_seed and first.policy_name != second.policy_name

    @cached_property
    def comparisons(self) -> list[GroupComparison]:
        """Those of the policies under one condition are one family."""
        varied = {
            each: None if each.is_of_policies else frozenset(each.factors)
            for each in self.candidates
            if not each.confounded
        }
        alike: dict[Hashable, set[EpisodeGroup]] = defaultdict(set)
        for each, factor in varied.items():
            for group in (each.first, each.second):
                alike[group, factor] |= {each.first, each.second}
        chosen = []
        families: dict[str, list[GroupComparison]] = defaultdict(list)
        for each, factor in varied.items():
            rivals = [group for group in self.groups if group in alike[each.first, factor]]
            first = next((group for group in rivals if group.counts.n), rivals[0])
            is_of_few = len(rivals) <= MAX_GROUPS_ALL_PAIRS
            if is_of_few or each.variant or first in (each.first, each.second):
                family = families[each.first.condition_name] if each.is_of_policies else []
                family.append(GroupComparison(each.first, each.second, family=family))
                chosen.append(family[-1])
        return chosen

    @cached_property
    def unpaired(self) -> list[EpisodeGroup]:
        """The groups that are compared with no other on any cell."""
        paired = {g for e in self.comparisons if e.shares_cells for g in (e.first, e.second)}
        return [group for group in self.groups if group not in paired and group not in self.seeds]


@dataclass(frozen=True, eq=False)
class Condition:
    """What was done to the policies, with a group for each that it was done to."""

    name: str
    groups: Sequence[EpisodeGroup]
    comparisons: Sequence[GroupComparison]
    """Of its policies with each other."""

    @property
    def heading(self) -> str:
        return self.groups[0].condition_heading

    @property
    def scored_comparisons(self) -> list[GroupComparison]:
        return [each for each in self.comparisons if each.first.counts.n and each.second.counts.n]

    @property
    def is_matched(self) -> bool:
        """Whether all were given the same episodes, so that their whole rates can be compared."""
        matched = {g for e in self.comparisons if e.is_fully_matched for g in (e.first, e.second)}
        return len(self.groups) == 1 or matched == set(self.groups)


def against_controls(groups: Sequence[EpisodeGroup]) -> list[GroupComparison]:
    """Each switch beside its controls in which the old request was made again, in any words."""
    reworded = [
        GroupComparison(group, control)
        for group in groups
        if not group.is_control
        for control in group.controls_among(groups)
        if control.kind == "reworded"
    ]
    placebos = [each for effect, each in effects_among(groups) if effect == "words"]
    return placebos + [each for each in reworded if each.keys == ["probe"]]


def effects_among(groups: Sequence[EpisodeGroup]) -> Iterator[tuple[str, GroupComparison]]:
    """Arms that differ in what the schedule sends, and in nothing else."""

    def sending(sends: str) -> list[EpisodeGroup]:
        return [group for group in groups if group.has_new_goal and group.plan.sends == sends]

    for effect, (first_sends, second_sends) in EFFECTS.items():
        for first in sending(first_sends):
            for second in sending(second_sends):
                comparison = GroupComparison(first, second)
                alike = differing_keys(first.settings, second.settings) == ["swap"]
                if alike and comparison.matched and _fire_together(comparison):
                    yield effect, comparison


def _fire_together(comparison: GroupComparison) -> bool:
    """A placebo that follows one schedule with no settings is no control for another."""
    planned = comparison.first.step is not None
    return planned or all(first_swap(a) == first_swap(b) for a, b in comparison.pairs)


def first_swap(row: Row) -> int | None:
    """The step of its first turn, or None if that never came."""
    return min(turn_steps(row), default=None)
