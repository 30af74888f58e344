"""Answer the workers' calls with a policy that stays in this process, on the caller's thread."""

import functools
import queue
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from galahad.errors import FatalError
from galahad.policies.base import Policy
from galahad.records.schema import Episode, Setup
from galahad.run.calls import Call, End, Query
from galahad.run.relay import Ended, raised
from galahad.run.seating import Place
from galahad.run.tally import Meter, Tally
from galahad.sim.relayed import RelayedObservation
from galahad.workers.base import Caller, WorkerLost
from galahad.workers.pool import Line, Try


@dataclass(frozen=True, eq=False)
class Question:
    call: Call
    worker: Caller
    place: Place = field(default_factory=lambda: Place(worker=0, ticket=0, slot=0))
    answers: queue.SimpleQueue[Any] = field(default_factory=queue.SimpleQueue)

    @property
    def observation(self) -> RelayedObservation | None:
        found = self.call.observation if isinstance(self.call, Query) else None
        return found if isinstance(found, RelayedObservation) else None


class Desk(ABC):
    """Where the policy is, if the workers don't have it."""

    lanes: int | None = None
    """How many groups of episodes are under way at once; None is one for each worker."""

    @property
    @abstractmethod
    def tally(self) -> Tally: ...

    @abstractmethod
    def converse(self, worker: Line, group: list[Episode], setup: Setup) -> Any:
        """Play a group of episodes. Runs on one of the pool's threads."""

    @abstractmethod
    def serve[Job](self, tries: Iterator[Try[Job]]) -> Generator[Try[Job]]:
        """Yield `tries`, which come from the conversations, and answer those meanwhile."""


class PolicyDesk(Desk):
    """The pool's threads bring questions, and the caller's thread answers them."""

    def __init__(self) -> None:
        self._meter = Meter()
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._unanswered: set[Question] = set()
        self._closed = False

    @property
    def tally(self) -> Tally:
        return self._meter.tally

    def serve[Job](self, tries: Iterator[Try[Job]]) -> Generator[Try[Job]]:
        def forward() -> None:
            try:
                for item in tries:
                    self._inbox.put(item)
                self._inbox.put(Ended(None))
            except BaseException as error:
                self._inbox.put(error)

        threading.Thread(target=forward, daemon=True).start()
        try:
            while not isinstance(event := self._next_event(), Ended):
                if isinstance(event, BaseException):
                    raise event
                if isinstance(event, Question):
                    self._take(event)
                else:
                    yield event
        finally:
            self._close()

    def _take(self, question: Question) -> None:
        """Take what `_ask` has brought to the caller's thread."""
        raise NotImplementedError

    def _next_event(self) -> Any:
        """Work on the questions that were taken, until the inbox has something."""
        return self._inbox.get()

    def _ask(self, question: Question) -> Any:
        self._unanswered.add(question)
        self._inbox.put(question)
        answer = None if self._closed else question.answers.get()
        self._unanswered.discard(question)
        self._check_open()
        return answer

    def _answer(self, question: Question, policy: Policy) -> Any:
        counted = self._meter.call(1) if isinstance(question.call, Query) else nullcontext()
        try:
            with readable([question]), counted:
                return question.call.on(policy)
        except Exception as error:
            return raised(error)

    def _check_open(self) -> None:
        if self._closed:
            raise FatalError("The run has stopped.")

    def _close(self) -> None:
        self._closed = True
        for question in self._unanswered.copy():
            question.answers.put(None)


class SerialDesk(PolicyDesk):
    """The policy may keep an episode's state, so it plays one at a time.

    Meanwhile the other workers build and settle their scenes. From a group's first call on, the
    caller's thread talks to the worker itself, which spares each query two changes of thread.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self._policy = policy
        self._plays: deque[Iterator[bool]] = deque()

    def converse(self, worker: Line, group: list[Episode], setup: Setup) -> Any:
        message = worker("begin", 0, group, setup)
        ending = message if isinstance(message, Ended) else self._ask(Question(message, worker))
        if isinstance(ending, Exception):
            raise ending
        return ending.result

    def _take(self, question: Question) -> None:
        self._plays.append(self._play(question))

    def _next_event(self) -> Any:
        while self._plays and self._inbox.empty():
            if not next(self._plays[0], False):
                self._plays.popleft()
        return self._inbox.get()

    def _play(self, first: Question) -> Iterator[bool]:
        """Yields after each call, so that other episodes are saved and a deadline is kept."""
        message: Call | Ended = first.call
        try:
            while not isinstance(message, Ended):
                answer = self._answer(Question(message, first.worker, first.place), self._policy)
                message = first.worker("answer", 0, answer)
                yield True
            first.answers.put(message)
        except Exception as error:
            if isinstance(error, WorkerLost) and not isinstance(message, End):
                self._answer(Question(End(), first.worker), self._policy)
            first.answers.put(error)


@contextmanager
def readable(questions: Iterable[Question]) -> Iterator[list[RelayedObservation]]:
    """Their observations, which can fetch from their workers until the block ends."""
    observations = []
    for question in questions:
        if (observation := question.observation) is not None:
            observation.fetch = functools.partial(question.worker, "read", question.place.ticket)
            observations.append(observation)
    try:
        yield list(observations)
    finally:
        for observation in observations:
            observation.fetch = None
