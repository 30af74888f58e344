"""One copy of a policy for many episodes at once: each episode has a numbered slot."""

import time
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from galahad.errors import GalahadError, InputError, Postponed, describe
from galahad.policies.adapting import ActsInBatches, as_policy, has_method, original
from galahad.policies.base import (
    DeclaresBelief,
    Event,
    HasSlots,
    Policy,
    QueuesActions,
    Reports,
    Swap,
    traits_of,
)
from galahad.sim.observation import Observation

LEAST_PATIENCE = 0.25
"""Seconds without a new query after which a batch goes as it is, if the model is faster still."""
NO_BATCHES = "has no act_batch, with which one copy would answer that many episodes in each call"


def why_unslotted(policy: object) -> str | None:
    """Why one copy can't play many episodes at once. `policy` is an object or its class."""
    check: Any = issubclass if isinstance(policy, type) else isinstance
    if check(policy, HasSlots):
        return None
    if not check(policy, ActsInBatches):
        return NO_BATCHES
    if check(policy, QueuesActions | DeclaresBelief | Reports):
        return "has queued_actions, belief or end_episode, but no for_slot to say of which episode"
    return None


def keeps_state_by_slot(policy: object) -> bool:
    """Whether it declares that it starts a slot's state afresh at step 0, with no `reset`."""
    return getattr(original(policy), "state_by_slot", False) is True


def refuse_missed_resets(policy: Policy, key: str = "executor.batch") -> None:
    """`key` is what the user sets the size of a batch by."""
    needs_none = keeps_state_by_slot(policy) or traits_of(policy).stateless
    if has_method(policy, "reset") and not isinstance(policy, HasSlots) and not needs_none:
        raise InputError(
            f"{key} would mix episodes: the policy has a reset, which can't be called in a batch, "
            f"since it doesn't say which episode it means. Set {key} to 1, or give the policy "
            "for_slot(slot). Or keep its state by observation.slot, start that afresh where "
            "observation.step is 0, and add this to its class:\n    state_by_slot = True"
        )


def slot_of(policy: Policy, slot: int) -> Policy:
    """The policy that gets this slot's calls."""
    own = policy.for_slot(slot) if isinstance(policy, HasSlots) else _SharedSlot(policy, slot)
    if isinstance(policy, ActsInBatches):
        return as_policy(own, lambda observation: act_together(policy, [observation])[0])
    return as_policy(own)


class _SharedSlot:
    """A slot of a policy that keeps its state by `observation.slot` itself.

    It has no `reset`, since the policy's own would speak to all the episodes in flight.
    """

    def __init__(self, policy: Policy, slot: int) -> None:
        self._policy, self._slot = policy, slot

    def notify(self, event: Event) -> None:
        self._policy.notify(addressed(event, self._slot))


def addressed(event: Event, slot: int) -> Event:
    return replace(event, slot=slot) if isinstance(event, Swap) else event


def act_together(
    policy: Policy, observations: Sequence[Observation], key: str = "executor.batch"
) -> list[Any]:
    """`act_batch`, with a reply for each observation. `key` is what the user sets its size by."""
    assert isinstance(policy, ActsInBatches)
    size = len(observations)
    try:
        replies = list(policy.act_batch(list(observations)))
    except Exception as error:
        if size > 1 and (isinstance(error, MemoryError) or "out of memory" in str(error).lower()):
            raise Postponed(
                f"A batch of {size} doesn't fit in memory. Lower {key}. ({describe(error):.200})"
            ) from error
        raise
    if len(replies) != size:
        raise GalahadError(f"act_batch gave {len(replies)} chunks for {size} observations.")
    return replies


class BatchQueue[Query]:
    """Queries that wait for one call of the model, at most one from each episode.

    A batch is due once it has `enough` queries, or one from every episode in flight: a large
    model's call costs much the same for half a batch as for a whole one. It is also due when no
    query has come for as long as the last call took. An episode that it then leaves behind is late,
    and isn't waited for again until its next query has come.

    An episode is any hashable value. The queue has no lock and never blocks; its owner waits.
    """

    def __init__(self, enough: int) -> None:
        self._enough = enough
        self._waiting: dict[Hashable, Query] = {}
        self._late: set[Hashable] = set()
        self._patience, self._last_arrival = LEAST_PATIENCE, 0.0

    def put(self, episode: Hashable, query: Query) -> None:
        self._waiting[episode] = query
        self._late.discard(episode)
        self._last_arrival = time.monotonic()

    def seconds_to_wait(self, in_flight: Collection[Hashable]) -> float | None:
        """Until the batch is due, if no other query comes: 0 if it is, and None if it is empty."""
        if not self._waiting:
            return None
        if len(self._waiting) >= self._enough or not self._awaited(in_flight):
            return 0.0
        return max(0.0, self._last_arrival + self._patience - time.monotonic())

    @contextmanager
    def take(self, in_flight: Collection[Hashable]) -> Iterator[list[Query]]:
        """Empty the queue. Answer its queries inside the block, which is timed as the call."""
        if len(self._waiting) < self._enough:
            self._late |= self._awaited(in_flight)
        self._late.intersection_update(in_flight)
        batch, self._waiting = list(self._waiting.values()), {}
        started = time.monotonic()
        yield batch
        self._patience = max(time.monotonic() - started, LEAST_PATIENCE)

    def _awaited(self, in_flight: Collection[Hashable]) -> set[Hashable]:
        return set(in_flight) - self._late - self._waiting.keys()
