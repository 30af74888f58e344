"""Methods: checkpoints taken together as training seeds, and the test between two methods."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

import numpy as np

from galahad.analysis import sequential, stats
from galahad.analysis.episodes import Counts, Scene, completed
from galahad.analysis.groups import EpisodeGroup, flags_of
from galahad.analysis.names import OF_THE_POLICY, telling_phrases
from galahad.analysis.phrasing import and_joined, count_of
from galahad.analysis.pooling import natural
from galahad.analysis.settings import (
    UNNAMED,
    Settings,
    across_suites,
    budget_key,
    differing_keys,
    group_of,
    is_of_weights,
)
from galahad.analysis.stats import LEVEL, SeedMean
from galahad.analysis.table import percent

TASKS = dict.fromkeys(("libero_spatial", "libero_object", "libero_goal", "libero_10"), 10) | {
    "libero_90": 90
}
"""How many tasks each of LIBERO's own suites has."""
Case = tuple[Scene, Hashable]
"""A scene and a new goal. Training seeds are often evaluated with different values of `seed`."""


@dataclass(frozen=True, eq=False)
class MethodRow:
    """One method, or one lone policy, at one training step and under one protocol."""

    name: str
    """The method, with what tells this row from its others."""
    seeds: dict[str, list[EpisodeGroup]]
    """By suite, a group for each training seed, in the order of the checkpoints' names."""

    @cached_property
    def groups(self) -> list[EpisodeGroup]:
        return [group for groups in self.seeds.values() for group in groups]

    @property
    def method(self) -> str:
        return self.groups[0].method

    @property
    def train_step(self) -> int | None:
        return self.groups[0].train_step

    @property
    def flags(self) -> list[str]:
        return flags_of(self.groups)

    @property
    def has_seeds(self) -> bool:
        return any(len(groups) > 1 for groups in self.seeds.values())

    def scored(self, suite: str) -> list[EpisodeGroup]:
        return [group for group in self.seeds.get(suite, ()) if group.success_rate.n]

    def shares_checkpoints(self, suites: Sequence[str]) -> bool:
        """Whether the same checkpoints were scored on all of these suites."""
        return len({tuple(map(_checkpoint, self.scored(suite))) for suite in suites}) == 1

    def mean(self, suites: Sequence[str]) -> SeedMean | None:
        """Each suite weighs the same, and so does each seed. None if a suite has no score.

        A seed's average takes the n-th checkpoint of each suite. With unequal numbers of them
        there is no such average, and so no spread.
        """
        rates = [[g.success_rate.k / g.success_rate.n for g in self.scored(s)] for s in suites]
        if not all(rates):
            return None
        count = min(map(len, rates))
        has_spread = 1 < count == max(map(len, rates))
        spread = float(np.mean(rates, axis=0).std(ddof=1)) if has_spread else None
        return SeedMean(fmean(map(fmean, rates)), spread, count)

    def lone_groups(self, suites: Sequence[str]) -> list[EpisodeGroup]:
        """Its one group on each of these suites. Empty if any has several training seeds."""
        groups = [group for suite in suites for group in self.seeds[suite]]
        return groups if len(groups) == len(suites) else []

    def interval_at_stop(self, suites: Sequence[str]) -> stats.Interval | None:
        """Of one checkpoint's `mean`, if a run of it was free to stop early."""
        groups = self.lone_groups(suites)
        if not any(group.is_sequential for group in groups):
            return None
        outcomes = [(row.scene, completed(row)) for group in groups for row in group.rows]
        k, n = sum(outcome for _, outcome in outcomes), len(outcomes)
        by_width = all(group.stopped_by_width_of(k, n) for group in groups)
        find = sequential.width_interval if by_width else sequential.anytime_interval
        return find(outcomes, by_suite=True)

    def counts(self, suite: str) -> Counts:
        return Counts.of([entry for group in self.seeds[suite] for entry in group.entries])

    def if_all_failed(self, suite: str) -> float:
        return fmean(group.success_rate.if_all_failed or 0 for group in self.seeds[suite])

    def gap(self, suite: str, tasks: int) -> str | None:
        """Why some seed's rate is not that of the whole suite, which has so many tasks."""
        groups = self.seeds[suite]
        scored = [len({row.task for row in group.rows}) for group in groups]
        if (fewest := min(scored)) < tasks:
            whose = (
                "" if max(scored) == fewest else f" for {count_of(scored.count(fewest), 'seed')}"
            )
            return f"only {fewest} of {count_of(tasks, 'task')} scored{whose}"
        if any(group.counts.missing for group in groups):
            return "not finished"
        for group in groups:
            trials = defaultdict(set)
            for entry in group.entries:
                trials[entry.plan.task].add(entry.plan.trial)
            sizes = sorted(map(len, trials.values()))
            if sizes[-1] - sizes[0] > 1:  # An even sample differs by one.
                return f"{sizes[0]} to {sizes[-1]} scenes a task"
        return None

    @cached_property
    def outcomes(self) -> dict[EpisodeGroup, dict[Case, list[bool | None]]]:
        """Each seed's episodes on each case, with None for one that is left out."""
        found: dict[EpisodeGroup, dict[Case, list[bool | None]]] = {}
        for group in self.groups:
            found[group] = defaultdict(list)
            for entry in group.entries:
                outcome = completed(entry.rated) if entry.rated else None
                found[group][entry.plan.scene, entry.plan.cell[-1]].append(outcome)
        return found


def method_rows(groups: Sequence[EpisodeGroup]) -> list[MethodRow]:
    """Of groups that had the same done to them, on any suites."""
    of_method: dict[str, list[EpisodeGroup]] = defaultdict(list)
    for group in groups:
        of_method[group.method].append(group)
    rows = []
    for method, own in of_method.items():
        splitting = list(_splitting_keys(own))
        alike: dict[tuple[tuple[str, str], ...], list[EpisodeGroup]] = defaultdict(list)
        for group in sorted(own, key=lambda each: each.train_step or 0):
            named = _named_settings(group)
            key = protocol_of(group) | {k: named[k] for k in splitting if k in named}
            alike[tuple(sorted(key.items()))].append(group)
        keys = [dict(key) for key in alike]
        for same, phrases in zip(alike.values(), telling_phrases(keys), strict=True):
            seeds = defaultdict(list)
            for group in sorted(same, key=_by_name):
                seeds[group.plan.suite].append(group)
            rows.append(MethodRow(f"{method} ({', '.join(phrases)})" if phrases else method, seeds))
    return rows


def protocol_of(group: EpisodeGroup) -> Settings:
    """The settings that the training seeds of a method share, on every suite."""
    settings = across_suites(group.settings).items()
    return {k: v for k, v in settings if k != "method" and not _is_of_checkpoint(k, v)}


def _is_of_checkpoint(key: str, value: str) -> bool:
    if key.startswith(("policy.overrides.", "normalizer._target_")) or key == "normalizer":
        return False
    if group_of(key) == "versions":
        return value.startswith("sha256:")  # A user's files. The others are the simulator's.
    return group_of(key) in ("policy", "normalizer", "serving")


def _named_settings(group: EpisodeGroup) -> Settings:
    return group.settings | {"arm": group.name}


def _checkpoint(group: EpisodeGroup) -> Hashable:
    """The hash of its weights, or else all that was typed to name them."""
    weights = sorted(value for key, value in group.settings.items() if is_of_weights(key))
    if weights and not weights[0].startswith(UNNAMED):
        return tuple(weights)
    # One address may serve other weights at each launch, but one path is one checkpoint.
    launch = () if "policy.path" in group.settings else weights
    return group.name, *launch, *_typed(group)


def _typed(group: EpisodeGroup) -> list[str]:
    return [value for key, value in sorted(group.settings.items()) if group_of(key) == "policy"]


def _by_name(group: EpisodeGroup) -> list[list[str | float]]:
    return [natural(text) for text in (group.name, *_typed(group))]


def _splitting_keys(groups: Iterable[EpisodeGroup]) -> Iterator[str]:
    """What keeps groups of one protocol and suite from being seeds of each other.

    That is another budget for the suite, or anything at all between two runs of one checkpoint.
    """
    cells: dict[Hashable, list[EpisodeGroup]] = defaultdict(list)
    for group in groups:
        cells[group.plan.suite, frozenset(protocol_of(group).items())].append(group)
    for same in cells.values():
        if len({group.settings.get("env.max_steps") for group in same}) > 1:
            yield budget_key(same[0].settings)
        first: dict[Hashable, Settings] = {}
        for group in same:
            own = _named_settings(group)
            yield from differing_keys(first.setdefault(_checkpoint(group), own), own)[:1]


def condition_of(group: EpisodeGroup) -> Settings:
    """What was done to it and how that was scored, whatever the suite and the policy."""
    ignored = {*OF_THE_POLICY, "sample"}
    settings = across_suites(group.settings).items()
    return {key: value for key, value in settings if group_of(key) not in ignored}


@dataclass(frozen=True, eq=False)
class MethodComparison:
    """Two rows on one suite or on the average of several, on the scenes that all seeds scored."""

    first: MethodRow
    second: MethodRow
    column: str
    suites: Sequence[str]
    family: list["MethodComparison"] = field(default_factory=list, repr=False)
    """The comparisons in its column, itself among them, for which its p is corrected."""

    @property
    def lone(self) -> list[MethodRow]:
        """The sides that have one training seed on some suite, and so allow no test."""
        sides = (self.first, self.second)
        return [row for row in sides if min(len(row.scored(s)) for s in self.suites) < 2]

    @property
    def is_confounded(self) -> bool:
        """Two methods had different step budgets, which alone could make one lead."""
        first, second = (
            [row.seeds[suite][0].settings.get("env.max_steps") for suite in self.suites]
            for row in (self.first, self.second)
        )
        is_known = None not in (*first, *second)
        return self.first.method != self.second.method and is_known and first != second

    @cached_property
    def test(self) -> stats.SeedTest | None:
        """None if they share no scene on some suite."""
        test = self._test(None, None)
        return stats.SeedTest(test.value, test.scenes) if test and self._is_sequential else test

    @property
    def _is_sequential(self) -> bool:
        seeds = (row.seeds[suite] for row in (self.first, self.second) for suite in self.suites)
        return any(group.is_sequential for groups in seeds for group in groups)

    @property
    def p(self) -> float | None:
        return self.test.p if self.test else None

    @cached_property
    def corrected_p(self) -> float | None:
        ps = {each: each.p for each in self.family or [self] if each.p is not None}
        return dict(zip(ps, stats.holm(list(ps.values())), strict=True)).get(self)

    @property
    def is_significant(self) -> bool:
        return self.corrected_p is not None and self.corrected_p < LEVEL

    @cached_property
    def is_established(self) -> bool:
        """It is significant, and still is if every episode that is left out goes against it."""
        if self.is_confounded or not (self.is_significant and self.test):
            return False
        first_leads = self.test.value > 0
        worst = self._test(not first_leads, first_leads)
        if worst is None or worst.p is None or (worst.value > 0) != first_leads:
            return False
        return worst.p * (self.corrected_p / self.p if self.corrected_p and self.p else 1) < LEVEL

    @property
    def finding(self) -> str:
        if self.test is None:
            return "not compared, as they share no scored scene"
        if self.lone:
            names = and_joined(row.name for row in self.lone)
            return f"not tested, as one training seed of {names} can't show how much seeds differ"
        if self._is_sequential:
            return "not tested, as the test over training seeds needs runs of a fixed size"
        if self.p is None:
            return "not tested, on only one scene"
        if self.is_confounded:
            return "not established, as their step budgets differ"
        if self.is_significant and not self.is_established:
            return "not established, as the episodes left out could undo it"
        return "an established difference" if self.is_established else "not established"

    @property
    def sentence(self) -> str:
        first, second, test = self.first.name, self.second.name, self.test
        lead = f"{self.column}: "
        if test is None:
            return f"{lead}{first} and {second} are {self.finding}."
        if test.value < 0:
            first, second = second, first
        gap = f"leads {second} by {percent(abs(test.value))} points"
        basis = count_of(test.scenes, "shared scene")
        if self.corrected_p is not None:
            basis = f"p = {self.corrected_p:.2g} over training seeds and {basis}"
        gap = gap if test.value else f"ties with {second}"
        return f"{lead}{first} {gap} ({basis}): {self.finding}."

    def _test(self, first_fill: bool | None, second_fill: bool | None) -> stats.SeedTest | None:
        """A fill stands in for each episode of that side that is left out."""
        sides = ((self.first, first_fill), (self.second, second_fill))
        ours, theirs = [], []
        for suite in self.suites:
            first, second = (
                [
                    _shares(row.outcomes[group], fill)
                    for group in (row.scored(suite) if fill is None else row.seeds[suite])
                ]
                for row, fill in sides
            )
            every = [*first, *second]
            scenes = defaultdict(list)
            for case in (case for case in every[0] if all(case in seed for seed in every)):
                scenes[case[0]].append(case)
            if not scenes:
                return None
            table = np.array(
                [[fmean([seed[case] for case in own]) for own in scenes.values()] for seed in every]
            )
            ours.append(table[: len(first)])
            theirs.append(table[len(first) :])
        first_is_linked, second_is_linked = (
            row.shares_checkpoints(self.suites) for row, _ in sides
        )
        return stats.seed_test(ours, theirs, (first_is_linked, second_is_linked))


def _shares(outcomes: dict[Case, list[bool | None]], fill: bool | None) -> dict[Case, float]:
    shares = {}
    for case, tries in outcomes.items():
        filled = (fill if each is None else each for each in tries)
        if known := [each for each in filled if each is not None]:
            shares[case] = sum(known) / len(known)
    return shares
