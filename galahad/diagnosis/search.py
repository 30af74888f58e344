"""Look for changes that make a policy succeed, the most promising first.

A change is first played on one scene, for as long as it makes progress. One that gets further than
the run as given makes its combinations with other changes more promising, which is how a second
fault is found. Two faults that hide each other are found later, by their odds alone.
"""

import contextlib
import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from galahad.diagnosis.changes import Change
from galahad.diagnosis.trial import (
    BRIEF,
    GRASP,
    LIFT,
    LONG,
    OUT_OF_QUERIES,
    REACH,
    TOUCH,
    Patience,
    TrialResult,
)
from galahad.errors import FatalError

type Fix = tuple[Change, ...]
"""Changes that are made together. The empty one is the run as given."""
AS_GIVEN: Fix = ()

SEARCH_SCENES = 3
MOST_CHANGES = 3
NEAR_MISS = REACH + TOUCH + GRASP + LIFT
"""The progress from which a failure may be bad luck, so that another scene is played."""
FURTHER_TRIES = 15
"""Once something succeeds on some scenes, so many more changes may try to succeed on all."""
CLEAR_LEAD = 4
"""By how many successes a change must prove that the others need it."""

# How a trial changes the odds that its changes are part of the answer.
WEIGHT_OF_PROGRESS = 12.0
NO_EFFECT, WOKE_UP, LEAST_FACTOR, MOST_ODDS = 0.2, 10.0, 0.3, 2.0
ERROR_PROGRESS = -0.3


def values_of(fix: Fix) -> dict[str, Any]:
    return {key: value for change in fix for key, value in change.values.items()}


def key_of(fix: Fix) -> frozenset[tuple[str, Any]]:
    return frozenset(values_of(fix).items())


class TrialRunner(Protocol):
    """A policy and its scenes, which are numbered from 0."""

    scenes: int

    def play(self, fix: Fix, scene: int, patience: Patience, most_queries: int) -> TrialResult: ...

    def possible_changes(self, fix: Fix, trial: TrialResult) -> Sequence[Change]:
        """What else could be changed, given a trial of `fix`."""

    def allows(self, fix: Fix) -> bool:
        """Whether the changes make a contract together."""

    def reload(self, fix: Fix) -> str | None:
        """Set the policy up as a run with `fix` would. Gives the cause if that run is refused."""


class OutOfQueries(Exception):
    """The budget of queries doesn't last for a trial."""

    pass


@dataclass(frozen=True)
class PlayedTrial:
    fix: Fix
    scene: int
    trial: TrialResult


@dataclass
class TrialCache:
    """Plays each fix on each scene at most once, within a budget of queries."""

    runner: TrialRunner
    budget: int
    on_trial: Callable[["TrialCache", PlayedTrial], None] = lambda cache, entry: None
    queries: int = 0
    reserve: int = 0
    """Queries that are kept back for later."""
    log: dict[object, PlayedTrial] = field(default_factory=dict)

    def play(self, fix: Fix, scene: int, patience: Patience) -> TrialResult:
        """The trial's result. One that the budget cuts short raises `OutOfQueries`."""
        key = key_of(fix), scene
        if key not in self.log:
            trial = self._play(fix, scene, patience, self.budget - self.reserve - self.queries)
            if trial.is_fatal:
                self._check_policy(fix, trial)
            if trial.ending == OUT_OF_QUERIES:
                raise OutOfQueries
            self.log[key] = PlayedTrial(fix, scene, trial)
            self.on_trial(self, self.log[key])
        return self.log[key].trial

    def _play(self, fix: Fix, scene: int, patience: Patience, most_queries: int) -> TrialResult:
        if most_queries <= 0:
            raise OutOfQueries
        trial = self.runner.play(fix, scene, patience, most_queries)
        self.queries += trial.queries
        return trial

    def _check_policy(self, fix: Fix, fatal: TrialResult) -> None:
        """After a fatal error, raise it if the run as given now has one too.

        A server may hang up on a change, but one that has gone must not pass for a vain search.
        """
        if fix:
            once = min(1, self.budget - self.queries)
            fatal = self._play(AS_GIVEN, 0, Patience(1, 1, 0.0), once)
        if fatal.is_fatal:
            raise FatalError(fatal.error)


@dataclass(frozen=True)
class SearchNode:
    fix: Fix
    odds: float
    trials: dict[int, TrialResult]
    """By scene."""

    @property
    def successes(self) -> int:
        return sum(trial.succeeded for trial in self.trials.values())

    @property
    def scenes(self) -> list[int]:
        """Its failures first: that is where a further change has something to show."""
        failed = [scene for scene, trial in self.trials.items() if not trial.succeeded]
        return list(dict.fromkeys([*failed, *self.trials]))


class FixSearch:
    """A best-first search over fixes. `played` has the trials of the run as given, by scene."""

    def __init__(self, cache: TrialCache, played: dict[int, TrialResult], scenes: range) -> None:
        self._cache, self._all_scenes = cache, scenes
        root = SearchNode(AS_GIVEN, 1.0, played)
        self._scenes = list(dict.fromkeys([*root.scenes, *scenes]))[:SEARCH_SCENES]
        self._to_beat = sum(played[scene].succeeded for scene in self._scenes if scene in played)
        pauses = any(each.succeeded and BRIEF.first_stall(each.curve) for each in played.values())
        self._patience = LONG if pauses else BRIEF
        # Two faults that hide each other leave no success, so a policy with many has no such pair.
        mostly_fails = 2 * root.successes < len(played)
        self._most_unproven = 2 if mostly_fails else 1
        """How many changes are combined on their odds alone."""
        self._waiting: list[tuple[float, int, Fix, SearchNode]] = []
        self._alternatives: dict[tuple[object, str], list[Change]] = {}
        self._order = itertools.count()
        self._tried = {key_of(AS_GIVEN)}
        self._expand(root)
        self.is_complete = False
        """Whether all that it could think of has been tried."""

    def finds(self) -> Iterator[Fix]:
        """Fixes that beat the run as given on the search's scenes, which may be luck."""
        while (found := self._next_find()) is not None:
            yield self._without_idle_changes(found.fix)

    def _next_find(self) -> SearchNode | None:
        best: SearchNode | None = None
        tries_left = math.inf
        while self._waiting and tries_left > 0:
            cost, _, fix, parent = heapq.heappop(self._waiting)
            if key_of(fix) in self._tried or not self._cache.runner.allows(fix):
                continue
            try:
                node = self._try(fix, -cost, parent)
            except OutOfQueries:
                return best
            self._tried.add(key_of(fix))
            self._expand(node)
            if node.successes == len(self._scenes):
                return node
            tries_left -= 1
            if node.successes > (best.successes if best else self._to_beat):
                # A lone success is as often a half-mended pair of faults, which takes longer.
                best, tries_left = node, FURTHER_TRIES * (len(self._scenes) - node.successes) ** 2
        self.is_complete = not self._waiting
        return best

    def _try(self, fix: Fix, odds: float, parent: SearchNode) -> SearchNode:
        trials: dict[int, TrialResult] = {}
        for scene in dict.fromkeys([*parent.scenes, *self._scenes]):
            if scene in self._scenes:
                trial = trials[scene] = self._cache.play(fix, scene, self._patience)
                if len(trials) == 1 and _is_same_play(parent.trials[scene], trial):
                    break
                misses = sum(not each.succeeded for each in trials.values())
                if not trial.succeeded and (self._progress(trial) < NEAR_MISS or misses > 1):
                    break
        scene = next(iter(trials))
        odds *= self._evidence(parent.trials[scene], trials[scene])
        return SearchNode(fix, min(odds, MOST_ODDS), trials)

    def _evidence(self, before: TrialResult, after: TrialResult) -> float:
        """The factor by which a trial changes the odds of its fix, against its parent's trial."""
        if _is_same_play(before, after):
            return 1.0 if before.stage in ("still", None) else NO_EFFECT
        gain = self._progress(after) - self._progress(before)
        woke_up = before.stage == "still" and after.stage not in ("still", None)
        factor = math.exp(WEIGHT_OF_PROGRESS * gain) * (WOKE_UP if woke_up else 1)
        return factor if after.error else max(factor, LEAST_FACTOR)

    def _progress(self, trial: TrialResult) -> float:
        """As far as the search's patience goes, which the run as given was allowed to exceed."""
        if trial.error:
            return ERROR_PROGRESS
        reached = trial.curve[self._patience.first_stall(trial.curve) or -1]
        return float(math.floor(reached) + 1 if trial.succeeded else reached)

    def _expand(self, node: SearchNode) -> None:
        """Queue the fixes that add a change to this one, or replace one of its changes."""
        fix, is_promising = node.fix, node.odds >= 1
        if len(fix) < (MOST_CHANGES if is_promising else self._most_unproven):
            for change in self._cache.runner.possible_changes(fix, node.trials[node.scenes[0]]):
                self._alternatives.setdefault((key_of(fix), change.topic), []).append(change)
                self._queue(fix, change, node)
        # An earlier change may have been only half right, such as a scale that is too large.
        for index, earlier in enumerate(fix[:-1] if is_promising else ()):
            for alternative in self._alternatives.get((key_of(fix[:index]), earlier.topic), ()):
                self._queue(fix[:index] + fix[index + 1 :], alternative, node)

    def _queue(self, fix: Fix, change: Change, parent: SearchNode) -> None:
        if change.values.keys().isdisjoint(values_of(fix)):
            entry = -parent.odds * change.odds, next(self._order), (*fix, change), parent
            heapq.heappush(self._waiting, entry)

    def _without_idle_changes(self, fix: Fix) -> Fix:
        """The fix without the changes that it succeeds just as well without."""
        self._cache.reserve = 0
        with contextlib.suppress(OutOfQueries):  # It is then reported as an unconfirmed lead.
            for change in fix:
                rest = tuple(each for each in fix if each is not change)
                if rest and not self._is_better(fix, rest):
                    fix = rest
        return fix

    def _is_better(self, fix: Fix, rest: Fix) -> bool:
        lead = without = 0
        for scene in dict.fromkeys([*self._scenes, *self._all_scenes]):
            ours, theirs = (self._cache.play(each, scene, self._patience) for each in (fix, rest))
            lead += ours.succeeded - theirs.succeeded
            without += theirs.succeeded
            if CLEAR_LEAD in (lead, without):
                break
        return lead == CLEAR_LEAD or not without


def _is_same_play(first: TrialResult, second: TrialResult) -> bool:
    steps = min(len(first.actions), len(second.actions))
    same_start = np.array_equal(first.actions[:steps], second.actions[:steps])
    return same_start and first.error == second.error
