"""Answer the workers' calls with a policy that stays in this process, on the caller's thread."""

import contextlib
import functools
import queue
import threading
import traceback
from collections.abc import Generator, Iterable, Iterator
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
class Question:
    call: Call
    worker: Caller
    slot: int
    answers: queue.SimpleQueue[Any] = field(default_factory=queue.SimpleQueue)

    @property
    def observation(self) -> RelayedObservation | None:
        found = self.call.observation if isinstance(self.call, Query) else None
        return found if isinstance(found, RelayedObservation) else None


class Desk:
    """The policy may keep an episode's state, so it plays one at a time.

    Meanwhile the other workers build and settle their scenes.
    """

    lanes: int | None = None
    """How many groups of episodes are under way at once; None is one for each worker."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._one_at_a_time = threading.Lock()
        self._asked: dict[int, Question] = {}
        self._closed = False
        self._randomness = GlobalRandomness()
        self._seeded_by_reset: set[int] = set()

    def converse(self, worker: Caller, group: list[Episode], setup: Setup) -> Any:
        """Play a group of episodes. Runs on one of the pool's threads."""
        message = worker("begin", 0, group, setup)
        with self._one_at_a_time:
            while not isinstance(message, Ended):
                answer = self._ask(Question(message, worker, 0))
                try:
                    message = worker("answer", 0, answer)
                except WorkerLost:
                    if not isinstance(message, End):
                        self._ask(Question(End(), worker, 0))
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
            while not isinstance(event := self._next_event(), Ended):
                if isinstance(event, Exception):
                    raise event
                if isinstance(event, Question):
                    self._take(event)
                else:
                    yield event
        finally:
            self._closed = True
            for question in list(self._asked.values()):
                question.answers.put(None)

    def summary(self) -> str | None:
        """A line on how the policy was asked, for the end of the run."""
        return None

    def _next_event(self) -> Any:
        return self._inbox.get()

    def _ask(self, question: Question) -> Any:
        self._asked[question.slot] = question
        self._inbox.put(question)
        answer = None if self._closed else question.answers.get()
        if self._closed:
            raise FatalError("The run has stopped.")
        return answer

    def _take(self, question: Question) -> None:
        call = question.call
        if isinstance(call, Reset):
            self._randomness.mark()
        try:
            with readable([question]):
                answer = call.on(self._policy)
        except Exception as error:
            answer = raised(error)
        if isinstance(call, Reset):
            self._seeded_by_reset = self._randomness.changed()
        if isinstance(call, End) and not isinstance(answer, Raised):
            answer = replace(answer, seeded=self._randomness.changed() <= self._seeded_by_reset)
        question.answers.put(answer)


def raised(error: Exception) -> Raised:
    lines = "".join(traceback.format_exception(error))
    return Raised(describe(error), lines, isinstance(error, FatalError))


@contextlib.contextmanager
def readable(questions: Iterable[Question]) -> Iterator[list[RelayedObservation]]:
    """Their observations, which can fetch from their workers until the block ends."""
    observations = []
    for question in questions:
        if (observation := question.observation) is not None:
            observation.fetch = functools.partial(question.worker, "read", question.slot)
            observations.append(observation)
    try:
        yield list(observations)
    finally:
        for observation in observations:
            observation.fetch = None
