"""`galahad serve --batch`: the queries of many connections, answered in one call of `act_batch`."""

import functools
import itertools
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from galahad.errors import FatalError, GalahadError
from galahad.policies.adapting import as_choice
from galahad.policies.base import EpisodeReport, Event, Finish, Policy, QueuesActions, Reports
from galahad.policies.remote.session import RequestObservation
from galahad.policies.slots import Gathering, act_together

KEY = "--batch"
MAX_PAST_BYTES = 64 * 2**20
"""Of one episode's requests, kept to restore its state: 170 with two images of 256 px."""


@dataclass(eq=False)
class _Query:
    seat: "Seat"
    observation: RequestObservation
    answer: Future[np.ndarray | Finish] = field(default_factory=Future)


class Batches:
    """Its callers hold `lock`, which a query gives up while it waits for the others."""

    def __init__(self, policy: Policy, size: int, lock: threading.Condition) -> None:
        self._policy, self._lock, self._gathering = policy, lock, Gathering(size)
        self._playing: set[Hashable] = set()
        self._waiting: list[_Query] = []
        self._last_news = 0.0

    def join(self, seat: "Seat") -> None:
        self._playing.add(seat)

    def leave(self, seat: "Seat") -> None:
        self._playing.discard(seat)
        self._lock.notify_all()

    def ask(self, seat: "Seat", observation: RequestObservation) -> np.ndarray | Finish:
        self._waiting.append(query := _Query(seat, observation))
        self._last_news = time.monotonic()
        while not query.answer.done():
            waiting = [each.seat for each in self._waiting]
            seconds_left = self._last_news + self._gathering.patience - time.monotonic()
            if seconds_left > 0 and not self._gathering.is_due(waiting, self._playing):
                self._lock.wait(seconds_left)
                continue
            self._gathering.note_batch(waiting, self._playing)
            queries, self._waiting = self._waiting, []
            for batch in _alike(queries):
                self._answer(batch)
            self._lock.notify_all()
        return query.answer.result()

    def _act(self, batch: list[_Query]) -> list[Any]:
        # A request has only the parts of an observation that the protocol carries.
        observations: list[Any] = [each.observation for each in batch]
        return act_together(self._policy, observations, KEY)

    def _answer(self, batch: list[_Query]) -> None:
        started = time.monotonic()
        try:
            replies = self._act(batch)
        except Exception as error:
            if len(batch) > 1 and not isinstance(error, FatalError):
                self._answer_alone(batch)
            else:
                _fail(batch, error)
            return
        self._gathering.note_call(time.monotonic() - started)
        for query, reply in zip(batch, replies, strict=True):
            try:
                query.answer.set_result(as_choice(reply))
            except Exception as error:
                _fail([query], error)

    def _answer_alone(self, batch: list[_Query]) -> None:
        """Whose fault it was can't be told, and the others' state may have moved on.

        So their episodes are played to the policy again, up to the query that failed.
        """
        lost = GalahadError(
            "A batch raised an error, and this episode is too long for its state to be restored."
        )
        _fail([each for each in batch if not each.seat.has_past], lost)
        batch = [each for each in batch if each.seat.has_past]
        try:
            for queries in itertools.zip_longest(*(each.seat.replay() for each in batch)):
                for alike in _alike(filter(None, queries)):
                    self._act(alike)
        except Exception as error:
            _fail(batch, error)
            return
        for query in batch:
            self._answer([query])


class Seat:
    """A slot's policy, whose queries join the batches, and which remembers its episode's calls."""

    def __init__(self, slot: Policy, batches: Batches) -> None:
        self._slot, self._batches = slot, batches
        self._past: list[Callable[[], None] | RequestObservation] = []
        self._past_bytes = 0

    @property
    def has_past(self) -> bool:
        return self._past_bytes <= MAX_PAST_BYTES

    def reset(self, seed: int) -> None:
        self._past, self._past_bytes = [], 0
        self._batches.join(self)
        self._tell(functools.partial(self._slot.reset, seed))

    def notify(self, event: Event) -> None:
        self._tell(functools.partial(self._slot.notify, event))

    def act(self, observation: Any) -> np.ndarray | Finish:
        choice = self._batches.ask(self, observation)
        self._past_bytes += observation.nbytes
        self._past = [*self._past, observation] if self.has_past else []
        return choice

    def queued_actions(self) -> int:
        return self._slot.queued_actions() if isinstance(self._slot, QueuesActions) else 0

    def end_episode(self) -> EpisodeReport:
        self._past = []
        self._batches.leave(self)
        return self._report()

    def replay(self) -> Iterator[_Query]:
        """Make the episode's calls again. Each query must be answered before the next is taken."""
        self._report()
        for call in self._past:
            if isinstance(call, RequestObservation):
                yield _Query(self, call)
            else:
                call()

    def _tell(self, call: Callable[[], None]) -> None:
        call()
        self._past.append(call)

    def _report(self) -> EpisodeReport:
        return self._slot.end_episode() if isinstance(self._slot, Reports) else EpisodeReport()


def _alike(queries: Iterable[_Query]) -> Iterable[list[_Query]]:
    """Requests of one form. So one that is malformed, or of another size, is asked by itself."""
    batches: dict[Hashable, list[_Query]] = {}
    for query in queries:
        batches.setdefault(query.observation.form, []).append(query)
    return batches.values()


def _fail(queries: list[_Query], error: Exception) -> None:
    for query in queries:
        query.answer.set_exception(error)
