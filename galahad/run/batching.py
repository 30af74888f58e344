"""`executor.batch`: one copy of a policy plays many episodes at once, each in a slot."""

import queue
import time
from abc import abstractmethod
from collections.abc import Collection
from typing import Any

from galahad.errors import FatalError
from galahad.policies.base import Policy
from galahad.policies.slots import Gathering, act_together, addressed
from galahad.records.schema import Episode, Setup
from galahad.run.calls import Answer, Call, End, Notify, Query, checked_choice, is_fresh
from galahad.run.desk import PolicyDesk, Question, readable
from galahad.run.relay import Ended, raised
from galahad.run.seating import Place, Seating
from galahad.run.tally import Meter
from galahad.workers.base import WorkerLost
from galahad.workers.pool import Line

_AGAIN = object()


class SlotDesk(PolicyDesk):
    """`cameras` are those that the policy is known to read."""

    def __init__(self, slots: list[Policy], cameras: Collection[str]) -> None:
        super().__init__()
        self.lanes = len(slots)
        self._slots, self._cameras = slots, cameras
        self._seating = Seating(len(slots))

    def converse(self, worker: Line, group: list[Episode], setup: Setup) -> Any:
        with self._seating.place(worker.index) as place:
            place.may_begin.wait()
            while (ending := self._play(place, worker, group, setup)) is None:
                pass
            return ending.result

    @abstractmethod
    def _put(self, question: Question) -> Any:
        """The answer. Runs on the episode's own thread."""

    def _play(self, place: Place, worker: Line, group: list[Episode], setup: Setup) -> Ended | None:
        """None if the group must begin again."""
        self._check_open()
        message: Call | Ended = worker("begin", place.ticket, group, setup)
        cameras = self._cameras
        while not isinstance(message, Ended):
            place.has_slot.wait()
            self._check_open()
            question = Question(_for_slot(message, place), worker, place)
            if (answer := self._put(question)) is _AGAIN:
                self._put(Question(End(), worker, place))
                return None
            if question.observation is not None:
                # What it read this time is rendered with the next query, by all workers at once.
                self._cameras = cameras = question.observation.cameras_read
            try:
                message = worker("answer", place.ticket, answer, cameras)
            except WorkerLost:
                if not isinstance(question.call, End):
                    self._put(Question(End(), worker, place))
                raise
        return message

    def _slot(self, question: Question) -> Policy:
        assert question.place.slot is not None
        return self._slots[question.place.slot]

    def _close(self) -> None:
        super()._close()
        self._seating.close()


def _for_slot(call: Call, place: Place) -> Call:
    """A worker knows no slots, since it builds a scene before one is free."""
    assert place.slot is not None
    if isinstance(call, Query):
        call.observation.slot = place.slot
    return Notify(addressed(call.event, place.slot)) if isinstance(call, Notify) else call


class ThreadedDesk(SlotDesk):
    """Each slot's policy is called on its episode's thread, as a client of a server can be."""

    def _put(self, question: Question) -> Any:
        return self._answer(question, self._slot(question))


class BatchingDesk(SlotDesk):
    """Every call is made on the caller's thread, and queries go to `act_batch` together.

    As many groups again stand by, and their scenes are built and settled while the model runs.
    """

    def __init__(
        self, policy: Policy, slots: list[Policy], cameras: Collection[str], gathering: Gathering
    ) -> None:
        super().__init__(slots, cameras)
        self.lanes, self._meter = 2 * len(slots), Meter(gathers=True)
        self._policy, self._gathering = policy, gathering
        self._waiting: dict[Question, bool] = {}
        """With whether the slot's own queue was empty."""
        self._alone: set[Place] = set()

    def _put(self, question: Question) -> Any:
        return self._ask(question)

    def _take(self, question: Question) -> None:
        if not isinstance(question.call, Query):
            question.answers.put(self._answer(question, self._slot(question)))
            return
        try:
            fresh = is_fresh(self._slot(question))
        except Exception as error:
            question.answers.put(raised(error))
            return
        if question.place in self._alone:
            self._answer_batch({question: fresh})
        else:
            self._waiting[question] = fresh

    def _next_event(self) -> Any:
        while self._waiting and self._inbox.empty():
            waiting = [each.place for each in self._waiting]
            playing = self._seating.playing()
            if not self._gathering.is_due(waiting, playing):
                try:
                    return self._inbox.get(timeout=self._gathering.patience)
                except queue.Empty:
                    pass
            self._gathering.note_batch(waiting, playing)
            batch, self._waiting = self._waiting, {}
            self._answer_batch(batch)
        return self._inbox.get()

    def _answer_batch(self, batch: dict[Question, bool]) -> None:
        playing, started = self._seating.playing(), time.monotonic()
        self._alone.intersection_update(playing)
        self._seating.begin_ahead()
        try:
            with readable(batch) as observations, self._meter.call(len(batch)):
                replies = act_together(self._policy, observations)
            answers: list[Any] = list(map(_answer_of, replies, batch.values()))
        except Exception as error:
            answers = [raised(error)] * len(batch)
            if len(batch) > 1 and not isinstance(error, FatalError):
                # Whose fault it was can't be told, and the others' state may have moved on.
                answers = [_AGAIN] * len(batch)
                self._alone.update(each.place for each in batch)
                self._meter.note_restarts(len(batch))
        self._gathering.note_call(time.monotonic() - started)
        if len(playing) == len(self._slots):
            self._meter.note_full()
        for question, answer in zip(batch, answers, strict=True):
            question.answers.put(answer)


def _answer_of(reply: Any, fresh: bool) -> Any:
    try:
        return Answer(checked_choice(reply), fresh)
    except Exception as error:
        return raised(error)
