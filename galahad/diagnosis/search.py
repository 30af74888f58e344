"""Look for changes that make a policy succeed, the most promising first.

A change is first played on one scene, for as long as it makes progress. One that gets further than
the run as given makes its combinations with other changes more promising, which is how a second
fault is found. Two faults that hide each other are found later, by their odds alone.
"""

import contextlib
import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from galahad.diagnosis.lab import AS_GIVEN, BudgetSpent, Lab, Mend, key_of, values_of
from galahad.diagnosis.progress import BRIEF, GRASP, LIFT, LONG, REACH, TOUCH
from galahad.diagnosis.suspects import Suspect
from galahad.diagnosis.trial import Trial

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


@dataclass(frozen=True)
class Node:
    mend: Mend
    odds: float
    trials: dict[int, Trial]
    """By scene."""

    @property
    def successes(self) -> int:
        return sum(trial.succeeded for trial in self.trials.values())

    @property
    def scenes(self) -> list[int]:
        """Its failures first: that is where a further change has something to show."""
        failed = [scene for scene, trial in self.trials.items() if not trial.succeeded]
        return list(dict.fromkeys([*failed, *self.trials]))


class Search:
    """`played` has the trials of the run as given, and `scenes` are all that it may use."""

    def __init__(self, lab: Lab, played: dict[int, Trial], scenes: range) -> None:
        self._lab, self._all_scenes = lab, scenes
        root = Node(AS_GIVEN, 1.0, played)
        self._scenes = list(dict.fromkeys([*root.scenes, *scenes]))[:SEARCH_SCENES]
        self._to_beat = sum(played[scene].succeeded for scene in self._scenes if scene in played)
        pauses = any(each.succeeded and BRIEF.first_stall(each.curve) for each in played.values())
        self._patience = LONG if pauses else BRIEF
        # Two faults that hide each other leave no success, so a policy with many has no such pair.
        mostly_fails = 2 * root.successes < len(played)
        self._most_unproven = 2 if mostly_fails else 1
        """How many changes are combined on their odds alone."""
        self._waiting: list[tuple[float, int, Mend, Node]] = []
        self._rivals: dict[tuple[object, str], list[Suspect]] = {}
        self._order = itertools.count()
        self._tried = {key_of(AS_GIVEN)}
        self._expand(root)
        self.is_complete = False
        """Whether all that it could think of has been tried."""

    def finds(self) -> Iterator[Mend]:
        """Mends that beat the run as given on the search's scenes. That may still be luck."""
        while (found := self._next_find()) is not None:
            yield self._without_idle_changes(found.mend)

    def _next_find(self) -> Node | None:
        best: Node | None = None
        tries_left = math.inf
        while self._waiting and tries_left > 0:
            cost, _, mend, parent = heapq.heappop(self._waiting)
            if key_of(mend) in self._tried or not self._lab.subject.allows(mend):
                continue
            try:
                node = self._try(mend, -cost, parent)
            except BudgetSpent:
                return best
            self._tried.add(key_of(mend))
            self._expand(node)
            if node.successes == len(self._scenes):
                return node
            tries_left -= 1
            if node.successes > (best.successes if best else self._to_beat):
                # A lone success is as often a half-mended pair of faults, which takes longer.
                best, tries_left = node, FURTHER_TRIES * (len(self._scenes) - node.successes) ** 2
        self.is_complete = not self._waiting
        return best

    def _try(self, mend: Mend, odds: float, parent: Node) -> Node:
        trials: dict[int, Trial] = {}
        for scene in dict.fromkeys([*parent.scenes, *self._scenes]):
            if scene in self._scenes:
                trial = trials[scene] = self._lab.play(mend, scene, self._patience)
                if len(trials) == 1 and _is_same_play(parent.trials[scene], trial):
                    break
                misses = sum(not each.succeeded for each in trials.values())
                if not trial.succeeded and (self._progress(trial) < NEAR_MISS or misses > 1):
                    break
        scene = next(iter(trials))
        odds *= self._evidence(parent.trials[scene], trials[scene])
        return Node(mend, min(odds, MOST_ODDS), trials)

    def _evidence(self, before: Trial, after: Trial) -> float:
        if _is_same_play(before, after):
            return 1.0 if before.stage in ("still", None) else NO_EFFECT
        gain = self._progress(after) - self._progress(before)
        woke_up = before.stage == "still" and after.stage not in ("still", None)
        factor = math.exp(WEIGHT_OF_PROGRESS * gain) * (WOKE_UP if woke_up else 1)
        return factor if after.error else max(factor, LEAST_FACTOR)

    def _progress(self, trial: Trial) -> float:
        """As far as the search's patience goes, which the run as given was allowed to exceed."""
        if trial.error:
            return ERROR_PROGRESS
        reached = trial.curve[self._patience.first_stall(trial.curve) or -1]
        return float(math.floor(reached) + 1 if trial.succeeded else reached)

    def _expand(self, node: Node) -> None:
        mend, is_promising = node.mend, node.odds >= 1
        if len(mend) < (MOST_CHANGES if is_promising else self._most_unproven):
            for suspect in self._lab.subject.suspects(mend, node.trials[node.scenes[0]]):
                self._rivals.setdefault((key_of(mend), suspect.topic), []).append(suspect)
                self._queue(mend, suspect, node)
        # An earlier change may have been only half right, such as a scale that is too large.
        for index, earlier in enumerate(mend[:-1] if is_promising else ()):
            for rival in self._rivals.get((key_of(mend[:index]), earlier.topic), ()):
                self._queue(mend[:index] + mend[index + 1 :], rival, node)

    def _queue(self, mend: Mend, suspect: Suspect, parent: Node) -> None:
        if suspect.values.keys().isdisjoint(values_of(mend)):
            entry = -parent.odds * suspect.odds, next(self._order), (*mend, suspect), parent
            heapq.heappush(self._waiting, entry)

    def _without_idle_changes(self, mend: Mend) -> Mend:
        self._lab.reserve = 0
        with contextlib.suppress(BudgetSpent):  # It is then reported as an unconfirmed lead.
            for suspect in mend:
                rest = tuple(each for each in mend if each is not suspect)
                if rest and not self._is_better(mend, rest):
                    mend = rest
        return mend

    def _is_better(self, mend: Mend, rest: Mend) -> bool:
        lead = without = 0
        for scene in dict.fromkeys([*self._scenes, *self._all_scenes]):
            ours, theirs = (self._lab.play(each, scene, self._patience) for each in (mend, rest))
            lead += ours.succeeded - theirs.succeeded
            without += theirs.succeeded
            if CLEAR_LEAD in (lead, without):
                break
        return lead == CLEAR_LEAD or not without


def _is_same_play(first: Trial, second: Trial) -> bool:
    steps = min(len(first.actions), len(second.actions))
    same_start = np.array_equal(first.actions[:steps], second.actions[:steps])
    return same_start and first.error == second.error
