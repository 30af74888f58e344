"""Which action runs at each step, and when the policy is asked again. See docs/switching.md."""

from dataclasses import dataclass

import numpy as np

from galahad.policies.base import Finish
from galahad.records.latency import Latency
from galahad.run.calls import Choice, is_unusable


@dataclass(frozen=True)
class PolicyReply:
    """What came of one query."""

    choice: Choice
    """A finish, or the (n, 7) actions as the simulator will get them."""
    delay: int = 0
    """The steps from the query until it can first run."""
    turn: int | None = None
    """The index of the turn whose sentence it answers afresh, if any."""
    as_given: np.ndarray | None = None
    """(n, action size): the actions as the policy returned them."""


class ActionQueue:
    """The reply that is running, and the one that is on its way.

    The next query is due once the running reply's first `chunk_size` actions have run or been
    skipped. Whatever else that reply holds runs until the next one comes.
    """

    def __init__(self, chunk_size: int, latency: Latency | None) -> None:
        self._chunk_size, self._latency = chunk_size, latency
        self._runs_on = latency is not None and latency.mode != "hold"
        self._running: PolicyReply | None = None
        self._next = 0
        """The number of the running reply's next action."""
        self._is_outdated = False
        self._coming: PolicyReply | None = None
        self._arrival = 0
        self.turn_answered: int | None = None
        """The `turn` of the reply that the last `pop` took from."""

    @property
    def most_actions(self) -> int | None:
        """How many of a reply's actions can ever run. None is all."""
        return None if self._runs_on else self._chunk_size

    @property
    def is_query_due(self) -> bool:
        if self._coming is not None or _is_finish(self._running):
            return False
        return self._is_outdated or self._next >= min(self._length, self._chunk_size)

    @property
    def actions_left(self) -> np.ndarray | None:
        """Those of the running reply from this step's on, as the policy gave them."""
        given = self._running.as_given if self._running else None
        return None if given is None else given[self._next :].copy()

    def expect(self, reply: PolicyReply, step: int) -> None:
        """Take the reply to the query that was made at `step`."""
        self._coming, self._arrival = reply, step + reply.delay
        self.receive(step)

    def receive(self, step: int) -> None:
        """A reply that has come by `step` takes the running one's place."""
        if self._coming is not None and step >= self._arrival:
            self._running, self._coming, self._is_outdated = self._coming, None, False
            self._next = self._latency.skipped if self._latency and self._running.delay else 0

    def pop(self) -> Choice | None:
        """This step's action, or the policy's finish. None if there is nothing to run."""
        reply, self.turn_answered = self._running, None
        if reply is None or not (_is_finish(reply) or self._next < self._length):
            return None
        self.turn_answered = reply.turn
        if isinstance(reply.choice, Finish):
            return reply.choice
        self._next += 1
        action: np.ndarray = reply.choice[self._next - 1]
        return action

    def wake(self) -> None:
        """Forget a finish that has come, so that the policy is asked again."""
        if _is_finish(self._running):
            self._running = None

    def switch(self, flush: bool) -> None:
        """A flush drops the reply on its way, and makes a query due at once.

        A finish on its way is dropped either way, since it speaks of the old sentence.
        """
        coming = self._coming
        if flush or (coming and _is_finish(coming) and not is_unusable(coming.choice)):
            self._coming, self._is_outdated = None, True
        if flush and not self._runs_on:
            self._running = None

    def clear(self) -> None:
        """Drop all that the policy has chosen."""
        self._running = self._coming = None

    @property
    def _length(self) -> int:
        choice = self._running.choice if self._running else None
        return len(choice) if isinstance(choice, np.ndarray) else 0


def _is_finish(reply: PolicyReply | None) -> bool:
    return reply is not None and isinstance(reply.choice, Finish)
