"""Before a policy is given batches: do its actions depend on which others share their batch?"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.errors import FatalError, InputError
from galahad.policies.adapting import ActsInBatches
from galahad.policies.base import Finish, Policy, Reports, traits_of
from galahad.policies.slots import act_together
from galahad.sim.observation import Observation

type Sample = Callable[[int], Observation]
"""Gives a new copy of one episode's first observation, for a slot."""


@dataclass(frozen=True)
class Trial:
    policy: Policy
    slots: list[Policy]
    samples: Sequence[Sample]
    as_choice: Callable[[Any], np.ndarray | Finish]
    """Copies a reply, since a policy may write its next chunk into the same array."""
    key: str = "executor.batch"
    """What the user sets the size of a batch by."""

    def caveat(self) -> str | None:
        """Ask for the samples' chunks alone, in a full batch and in a pair. None if all are equal.

        A policy that says it isn't reproducible is only tried for memory.
        """
        claims_to_repeat, gap = traits_of(self.policy).reproducible, math.nan
        try:
            if self.samples and claims_to_repeat:
                gap = self._largest_gap()
            elif self.samples and isinstance(self.policy, ActsInBatches):
                self._together(self.slots)
        except FatalError as error:
            raise InputError(str(error)) from error
        except Exception:  # The run's episodes will meet the same error, and record it.
            pass
        if gap == 0 or not claims_to_repeat:
            return None
        found = f"differ by up to {gap:.2g}" if gap < math.inf else "could not be shown to be equal"
        return (
            f"The policy's actions alone and in a batch {found}, so no row is reproducible. A tiny "
            "difference is rounding. A large one means that episodes share noise or state: draw "
            "from observation.seed, and keep state by observation.slot."
        )

    def _largest_gap(self) -> float:
        alone = [self._alone(sample(0)) for sample in self.samples]
        gaps = [
            _gap(alone[slot % len(alone)], choice)
            for count in sorted({len(self.slots), 2}, reverse=True)
            for slot, choice in enumerate(self._together(self.slots[:count]))
        ]
        return float(np.max(gaps))  # Python's own `max` can lose a NaN.

    def _alone(self, observation: Observation) -> np.ndarray | Finish:
        """As a run without batches would ask."""
        try:
            self.policy.reset(observation.seed)
            return self.as_choice(self.policy.act(observation))
        finally:
            _end(self.policy)

    def _together(self, slots: list[Policy]) -> list[np.ndarray | Finish]:
        observations = [self.samples[slot % len(self.samples)](slot) for slot in range(len(slots))]
        with ExitStack() as endings:
            for slot, observation in zip(slots, observations, strict=True):
                endings.callback(_end, slot)
                slot.reset(observation.seed)
            if isinstance(self.policy, ActsInBatches):
                return list(map(self.as_choice, act_together(self.policy, observations, self.key)))
            with ThreadPoolExecutor(len(slots)) as threads:
                replies = threads.map(lambda slot, seen: slot.act(seen), slots, observations)
            return list(map(self.as_choice, replies))


def _end(policy: Policy) -> None:
    if isinstance(policy, Reports):
        policy.end_episode()


def _gap(first: np.ndarray | Finish, second: np.ndarray | Finish) -> float:
    if isinstance(first, Finish) or isinstance(second, Finish):
        return 0 if type(first) is type(second) and first == second else math.inf
    return float(np.abs(first - second).max()) if first.shape == second.shape else math.inf
