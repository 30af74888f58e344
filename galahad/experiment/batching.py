"""`executor.batch`: one copy of a policy answers many episodes in each call of `act_batch`."""

import queue
import time
from dataclasses import replace
from typing import Any

from galahad.errors import FatalError, GalahadError, describe
from galahad.experiment.calls import Answer, End, Notify, Parting, Reset, checked_choice
from galahad.experiment.desk import Desk, Question, raised, readable
from galahad.experiment.relay import Ended
from galahad.policies.adapting import ActsInBatches
from galahad.policies.base import (
    DeclaresBelief,
    EpisodeReport,
    Policy,
    QueuesActions,
    Reports,
    Swap,
)
from galahad.records.schema import Episode, Setup
from galahad.workers.base import Caller

LEAST_PATIENCE = 0.25
"""Seconds without a new query after which a batch goes as it is, if the model is faster still."""
_AGAIN = object()


def why_unbatched(policy: object) -> str | None:
    """`policy` is an object or its class."""
    check = issubclass if isinstance(policy, type) else isinstance
    if not check(policy, ActsInBatches):  # type: ignore[arg-type]
        return "has no act_batch, with which one copy would answer that many episodes in each call"
    if check(policy, QueuesActions | DeclaresBelief | Reports):  # type: ignore[arg-type]
        return "has queued_actions, belief or end_episode, which can speak of only one episode"
    return None


def act_together(policy: Policy, questions: list[Question]) -> list[Any]:
    assert isinstance(policy, ActsInBatches)
    with readable(questions) as observations:
        try:
            replies = list(policy.act_batch([*observations]))
        except Exception as error:
            is_memory = isinstance(error, MemoryError) or "out of memory" in str(error).lower()
            if is_memory and len(questions) > 1:
                raise FatalError(
                    f"A batch of {len(questions)} doesn't fit in memory. Lower executor.batch. "
                    f"({describe(error):.200})"
                ) from error
            raise
    if len(replies) != len(questions):
        raise GalahadError(
            f"act_batch gave {len(replies)} chunks for {len(questions)} observations."
        )
    return replies


class BatchingDesk(Desk):
    """A batch goes when every episode that kept up with the last one is waiting, or they stall."""

    def __init__(self, policy: Policy, size: int) -> None:
        super().__init__(policy)
        self.lanes = size
        self._free_slots: queue.PriorityQueue[int] = queue.PriorityQueue()
        for slot in range(size):
            self._free_slots.put(slot)
        self._playing: set[int] = set()
        self._late: set[int] = set()
        self._alone: set[int] = set()
        self._waiting: list[Question] = []
        self._patience, self._seeded = LEAST_PATIENCE, True
        self._calls = self._queries = self._restarts = 0
        self._model_seconds, self._started = 0.0, time.monotonic()

    def converse(self, worker: Caller, group: list[Episode], setup: Setup) -> Any:
        slot = self._free_slots.get()
        self._playing.add(slot)
        try:
            message = worker("begin", slot, group, setup)
            while not isinstance(message, Ended):
                question = Question(message, worker, slot)
                answer = self._ask(question)
                if answer is _AGAIN:
                    message = worker("begin", slot, group, setup)
                    continue
                # What it read this time is rendered with the next query, by all workers at once.
                cameras = question.observation and question.observation.cameras_read
                message = worker("answer", slot, answer, cameras)
            return message.result
        finally:
            self._playing.discard(slot)
            self._alone.discard(slot)
            self._free_slots.put(slot)

    def summary(self) -> str:
        busy = self._model_seconds / (time.monotonic() - self._started)
        mean = self._queries / max(self._calls, 1)
        line = (
            f"The policy answered {self._calls} batches of {mean:.1f} on average, "
            f"of executor.batch={self.lanes}, and was busy {busy:.0%} of the time."
        )
        if self._restarts:
            line += f" {self._restarts} episode(s) began again alone, after their batch raised."
        return f"{line} To save time, raise executor.{'batch' if busy > 0.5 else 'workers'}."

    def _next_event(self) -> Any:
        while self._waiting:
            if self._playing - self._late - {each.slot for each in self._waiting}:
                try:
                    return self._inbox.get(timeout=self._patience)
                except queue.Empty:
                    pass
            elif not self._inbox.empty():
                break
            batch, self._waiting = self._waiting, []
            self._late = self._playing - {each.slot for each in batch}
            self._answer_batch(batch)
        return self._inbox.get()

    def _take(self, question: Question) -> None:
        """`reset` is never called here, since it would speak to all the episodes in flight."""
        call = question.call
        if isinstance(call, Reset):
            question.answers.put(False)
        elif isinstance(call, End):
            question.answers.put(Parting(EpisodeReport(), self._seeded))
        elif isinstance(call, Notify) and isinstance(call.event, Swap):
            told = replace(question, call=Notify(replace(call.event, slot=question.slot)))
            question.answers.put(self._answer(told))
        elif question.slot in self._alone:
            self._answer_batch([question])
        else:
            self._waiting.append(question)

    def _answer_batch(self, batch: list[Question]) -> None:
        started = time.monotonic()
        self._randomness.mark()
        try:
            answers: list[Any] = [_answer_of(each) for each in act_together(self._policy, batch)]
        except Exception as error:
            answers = [raised(error)] * len(batch)
            if len(batch) > 1 and not isinstance(error, FatalError):
                # Whose fault it was can't be told, and the others' state may have moved on.
                answers = [_AGAIN] * len(batch)
                self._alone.update(each.slot for each in batch)
                self._restarts += len(batch)
        seconds = time.monotonic() - started
        self._seeded = self._seeded and not self._randomness.changed()
        self._patience = max(seconds, LEAST_PATIENCE)
        self._calls, self._queries = self._calls + 1, self._queries + len(batch)
        self._model_seconds += seconds
        for question, answer in zip(batch, answers, strict=True):
            question.answers.put(answer)


def _answer_of(reply: Any) -> Any:
    try:
        return Answer(checked_choice(reply), fresh=True)
    except Exception as error:
        return raised(error)
