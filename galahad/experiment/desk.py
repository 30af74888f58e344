"""Answer the workers' calls with a policy that stays in this process, on the caller's thread."""

import contextlib
import functools
import queue
import threading
import traceback
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from galahad.errors import FatalError, describe
from galahad.experiment.calls import Call, End, Query, Reset
from galahad.experiment.relay import Ended, Raised
from galahad.policies.base import Policy
from galahad.policies.in_memory import GlobalRandomness
from galahad.records.schema import Episode, Setup
from galahad.sim.relayed import RelayedObservation
from galahad.workers.base import Caller, WorkerLost


@dataclass(frozen=True)
class _Question:
    call: Call
    worker: Caller
    answers: queue.SimpleQueue[Any] = field(default_factory=queue.SimpleQueue)


class Desk:
    """The policy may keep an episode's state, so it plays one at a time.

    Meanwhile the other workers build and settle their scenes.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._reset_seeded = False
        self._randomness = GlobalRandomness()
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._one_at_a_time = threading.Lock()
        self._asked: _Question | None = None
        self._closed = False

    def converse(self, worker: Caller, group: list[Episode], setup: Setup) -> Any:
        """Play a group of episodes. Runs on the pool's thread for that worker."""
        message = worker("begin", group, setup)
        with self._one_at_a_time:
            while not isinstance(message, Ended):
                answer = self._ask(message, worker)
                try:
                    message = worker("answer", answer)
                except WorkerLost:
                    if not isinstance(message, End):
                        self._ask(End(), worker)
                    raise
        return message.result

    def serve[Item](self, items: Iterator[Item]) -> Generator[Item]:
        """Yield `items`, which come from the conversations, and answer those meanwhile."""

        def forward() -> None:
            try:
                for item in items:
                    self._inbox.put(item)
                self._inbox.put(Ended(None))
            except Exception as error:
                self._inbox.put(error)

        threading.Thread(target=forward, daemon=True).start()
        try:
            while not isinstance(event := self._inbox.get(), Ended):
                if isinstance(event, Exception):
                    raise event
                if isinstance(event, _Question):
                    event.answers.put(self._answer(event))
                else:
                    yield event
        finally:
            self._closed = True
            if self._asked is not None:
                self._asked.answers.put(None)

    def _ask(self, call: Call, worker: Caller) -> Any:
        question = self._asked = _Question(call, worker)
        self._inbox.put(question)
        answer = None if self._closed else question.answers.get()
        if self._closed:
            raise FatalError("The run has stopped.")
        return answer

    def _answer(self, question: _Question) -> Any:
        call = question.call
        if isinstance(call, Reset):
            self._randomness.mark()
        try:
            with _readable(call, question.worker):
                answer = call.on(self._policy)
        except Exception as error:
            return Raised(describe(error), traceback.format_exc(), isinstance(error, FatalError))
        if isinstance(call, Reset):
            self._reset_seeded = self._randomness.has_changed()
        if isinstance(call, End):
            return replace(answer, seeded=self._reset_seeded or not self._randomness.has_changed())
        return answer


@contextlib.contextmanager
def _readable(call: Call, worker: Caller) -> Iterator[None]:
    """The worker's thread is waiting for the answer, so this one has the worker to itself."""
    if not (isinstance(call, Query) and isinstance(call.observation, RelayedObservation)):
        yield
        return
    call.observation.fetch = functools.partial(worker, "read")
    try:
        yield
    finally:
        call.observation.fetch = None
