"""Before a policy is given batches: do its actions depend on which others share their batch?"""

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.errors import FatalError, InputError
from galahad.policies.adapting import ActsInBatches
from galahad.policies.base import Finish, Policy, Reports, Swap, traits_of
from galahad.policies.slots import act_together
from galahad.sim.observation import Observation

type Sample = Callable[[int, int], Observation]
"""Gives a new copy of one episode's first observation, with this slot and step."""
type Choice = np.ndarray | Finish

MOST_ROUNDING = 0.05
"""In units of an action. One rounding in bfloat16 moves a value near 1 by up to 0.004."""
BEYOND_ROUNDING = 100
"""Times the first query's gap: a second query's gap that is larger is no rounding."""
LEAST_ROUNDING = 1e-5


@dataclass(frozen=True)
class Trial:
    policy: Policy
    slots: list[Policy]
    samples: Sequence[Sample]
    as_choice: Callable[[Any], Choice]
    """Copies a reply, since a policy may write its next chunk into the same array."""
    key: str = "executor.batch"
    """What the user sets the size of a batch by."""

    def caveat(self) -> str | None:
        """Ask for the samples' chunks alone, in a full batch and in a pair. None if all are equal.

        A policy that says it isn't reproducible is only tried for whether a full batch fits.
        """
        claims_to_repeat, first, second = traits_of(self.policy).reproducible, math.nan, 0.0
        try:
            if self.samples and claims_to_repeat:
                first, second = self._largest_gaps()
            elif self.samples and isinstance(self.policy, ActsInBatches):
                self._together(len(self.slots))
        except FatalError as error:
            raise InputError(str(error)) from error
        except Exception:  # The run's episodes will meet the same error, and record it.
            pass
        if (gap := float(np.max([first, second]))) > MOST_ROUNDING:
            raise InputError(
                f"{self.key} would mix episodes: the policy's actions alone and in a batch differ "
                f"by {gap:.2g}, which is more than rounding. Draw noise from observation.seed, and "
                "keep an episode's state by observation.slot and event.slot, or set "
                f"{self.key} to 1. If only its noise differs, add this to its class:\n"
                "    traits = PolicyTraits(reproducible=False)"
            )
        if second > BEYOND_ROUNDING * max(first, LEAST_ROUNDING):
            raise InputError(
                f"{self.key} would mix episodes: the policy's first actions are the same alone and "
                f"in a batch, but its next ones differ by {second:.2g}. Keep an episode's state by "
                "observation.slot and event.slot, not by its place in the list, or set "
                f"{self.key} to 1. If it has no memory, declare has_memory=False."
            )
        if gap == 0 or not claims_to_repeat:
            return None
        found = "could not be compared" if math.isnan(gap) else f"differ by up to {gap:.2g}"
        return f"The policy's actions alone and in a batch {found}, so no row is reproducible."

    def _largest_gaps(self) -> tuple[float, float]:
        """At an episode's first query, and for a policy with memory at its second."""
        firsts, seconds = zip(*map(self._alone, range(len(self.samples))), strict=True)
        full = self._together(len(self.slots))[0] if len(self.slots) > 2 else []
        pair, later = self._together(2, () if any(each is None for each in seconds) else firsts)
        gaps = [
            *map(_gap, itertools.cycle(firsts), full),
            *map(_gap, itertools.cycle(firsts), pair),
        ]
        later_gaps = map(_gap, itertools.cycle(seconds), later)
        return float(np.max(gaps)), float(np.max([0, *later_gaps]))  # `max` can lose a NaN.

    def _alone(self, index: int) -> tuple[Choice, Choice | None]:
        """As a run without batches would ask."""
        try:
            self.policy.reset((observation := self.samples[index](0, 0)).seed)
            first = self.as_choice(self.policy.act(observation))
            second = None
            if traits_of(self.policy).has_memory and not isinstance(first, Finish):
                with suppress(Exception):  # A fault that shows alone says nothing of batches.
                    later = self._next(self.policy, index, 0, first)
                    second = self.as_choice(self.policy.act(later))
            return first, second
        finally:
            end_episode(self.policy)

    def _together(
        self, size: int, firsts: Sequence[Choice] = ()
    ) -> tuple[list[Choice], list[Choice]]:
        """Each slot's first choice. Given the samples' `firsts`, also its second."""
        slots, indexes = self.slots[:size], [slot % len(self.samples) for slot in range(size)]
        observations = [self.samples[index](slot, 0) for slot, index in enumerate(indexes)]
        with ExitStack() as endings:
            for slot, observation in zip(slots, observations, strict=True):
                endings.callback(end_episode, slot)
                slot.reset(observation.seed)
            choices = self._ask(observations)
            if not firsts:
                return choices, []
            later = [self._next(slots[slot], i, slot, firsts[i]) for slot, i in enumerate(indexes)]
            return choices, self._ask(later[::-1])[::-1]  # A run's batches keep no order either.

    def _next(self, player: Policy, index: int, slot: int, first: Choice) -> Observation:
        """The observation after the `first` chunk. Only the first sample is told of a swap."""
        assert not isinstance(first, Finish)
        sample = self.samples[index]
        observation = sample(slot, min(len(first), sample(slot, 0).chunk_size))
        if index == 0:
            player.notify(Swap(observation.step, observation.instruction, flush=True, slot=slot))
        return observation

    def _ask(self, observations: list[Observation]) -> list[Choice]:
        if isinstance(self.policy, ActsInBatches):
            return list(map(self.as_choice, act_together(self.policy, observations, self.key)))
        with ThreadPoolExecutor(len(observations)) as threads:
            replies = threads.map(lambda seen: self.slots[seen.slot].act(seen), observations)
        return list(map(self.as_choice, replies))


def end_episode(policy: Policy) -> None:
    if isinstance(policy, Reports):
        policy.end_episode()


def _gap(first: Choice | None, second: Choice) -> float:
    if not isinstance(first, np.ndarray) or isinstance(second, Finish):
        return 0 if type(first) is type(second) and first == second else math.inf
    if first.shape != second.shape:
        return math.inf
    return float(np.abs(np.nan_to_num(first) - np.nan_to_num(second)).max())
