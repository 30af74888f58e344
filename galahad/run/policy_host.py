"""One copy of a policy in the caller's process, which answers the rollouts of all workers."""

import math
import queue
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from galahad.errors import FatalError
from galahad.policies.adapting import ActsInBatches
from galahad.policies.base import Policy
from galahad.policies.slots import BatchQueue, act_together, addressed
from galahad.run.calls import Answer, Call, End, Notify, Query, checked_choice, queued_in
from galahad.run.groups import GroupJob, GroupResult
from galahad.run.remote import Raised, RemoteRollout, Returned, answer_or_raised
from galahad.run.slot_allocator import Lease, SlotAllocator
from galahad.run.timing import HostMeter
from galahad.sim.stopwatch import model_clock, take_seconds
from galahad.workers.base import WorkerLost
from galahad.workers.pool import WorkerHandle

_RESTART = object()
"""In place of an answer: the query's batch raised, so its group begins again."""


@dataclass(eq=False)
class _Request:
    """Work that a pool's thread hands to the caller's thread, and waits for."""

    lease: Lease
    work: Call | Iterator[None]
    """One call, or all the calls of a group."""
    reply: queue.SimpleQueue[Any] = field(default_factory=queue.SimpleQueue)
    queued: int | None = 0
    """Of a query: how many actions its slot's own queue held."""


class PolicyHost:
    """Plays as many groups of episodes at once as it has `slots`, the policies of `slot_of`.

    The pool's threads call `play`. The host is also the pool's `Inbox`, so the caller's thread is
    in `get` while it waits for results, and calls the policy there:

    - With one slot, which is the policy itself, it plays one group from end to end while the other
      workers build their scenes. It talks to the worker itself, which saves two changes of thread.
    - With more, it gathers the queries for `act_batch`, and answers each other call at once.
    - Slots without `act_batch`, such as a server's clients, are called on the pool's threads.

    `cameras` are those that the policy is known to read. In a batch, all workers draw them ahead.
    """

    def __init__(
        self,
        policy: Policy,
        slots: list[Policy],
        cameras: Sequence[str] = (),
        min_batch: int | None = None,
    ) -> None:
        self._policy, self._slots, self._cameras = policy, slots, cameras
        self._gathers = len(slots) > 1 and isinstance(policy, ActsInBatches)
        self.meter = HostMeter(self._gathers)
        take_seconds()  # Or the frames that the policy's trial fetched come off the model's time.
        self._allocator = SlotAllocator(len(slots))
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._unanswered: set[_Request] = set()
        self._closed = False
        # Only the caller's thread touches these three.
        self._groups: deque[_Request] = deque()
        self._batch: BatchQueue[_Request] = BatchQueue(min_batch or len(slots))
        self._asked_alone: set[Lease] = set()

    @property
    def concurrency(self) -> int | None:
        """How many groups to `play` at once. None is one for each worker."""
        if len(self._slots) == 1:
            return None
        # Beside a batch, as many again have their scenes built while the model runs.
        return len(self._slots) * (2 if self._gathers else 1)

    def play(self, worker: WorkerHandle, job: GroupJob) -> GroupResult:
        """Play a job on `worker`. Raises WorkerLost, or FatalError once the host is closed."""
        if len(self._slots) == 1:
            rollout, lease = RemoteRollout(worker, job), Lease(worker.index, key=0, slot=0)
            if error := self._submit(lease, self._answer_calls(rollout, lease)):
                raise error
        else:
            with self._allocator.lease(worker.index) as lease:
                rollout = self._play_in_slot(worker, job, lease)
        assert isinstance(rollout.pending, Returned)
        result: GroupResult = rollout.pending.value
        return result

    def put(self, event: Any) -> None:
        """From any thread: have `get` return `event`."""
        self._inbox.put(event)

    def get(self, timeout: float | None = None) -> Any:
        """Call the policy on this thread until an event is `put`. Raises queue.Empty at timeout."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            wait = math.inf
            if self._inbox.empty():
                if (seconds_left := deadline - time.monotonic()) <= 0:
                    raise queue.Empty
                if (wait := min(self._do_what_is_due(), seconds_left)) == 0:
                    continue
            try:
                event = self._inbox.get(timeout=None if wait == math.inf else wait)
            except queue.Empty:
                continue
            if not isinstance(event, _Request):
                return event
            self._accept(event)

    def close(self) -> None:
        """End every `play` that is under way, and call the policy no more."""
        self._closed = True
        for request in self._unanswered.copy():
            request.reply.put(None)
        self._allocator.close()

    def _play_in_slot(self, worker: WorkerHandle, job: GroupJob, lease: Lease) -> RemoteRollout:
        lease.may_begin.wait()
        while True:  # Once more if its batch raises.
            self._check_open()
            rollout = RemoteRollout(worker, job, key=lease.key)
            for _ in self._answer_calls(rollout, lease):
                pass
            if isinstance(rollout.pending, Returned):
                return rollout

    def _answer_calls(self, rollout: RemoteRollout, lease: Lease) -> Iterator[None]:
        """Answer until the rollout returns or must restart, with a pause after each call."""
        cameras = self._cameras
        while not isinstance(call := rollout.pending, Returned):
            if lease.slot is None:
                lease.has_slot.wait()
            self._check_open()
            if (answer := self._ask(lease, call)) is _RESTART:
                self._ask(lease, End())
                return
            if rollout.observation is not None and len(self._slots) > 1:
                self._cameras = cameras = rollout.observation.cameras_read
            try:
                rollout.answer(answer, cameras)
            except WorkerLost:
                if not isinstance(call, End):
                    self._ask(lease, End())
                raise
            yield

    def _ask(self, lease: Lease, call: Call) -> Any:
        # A worker knows no slots, since it builds a scene before one is free.
        assert lease.slot is not None
        if isinstance(call, Query):
            call.observation.slot = lease.slot
        elif isinstance(call, Notify):
            call = Notify(addressed(call.event, lease.slot))
        return self._submit(lease, call) if self._gathers else self._call(lease, call)

    def _call(self, lease: Lease, call: Call) -> Any:
        with self.meter.model_call(1) if isinstance(call, Query) else nullcontext(1) as at_once:
            answer = answer_or_raised(call, self._slot_of(lease))
        return replace(answer, at_once=at_once) if isinstance(answer, Answer) else answer

    def _submit(self, lease: Lease, work: Call | Iterator[None]) -> Any:
        """Have the caller's thread do `work`, and return its reply."""
        self._unanswered.add(request := _Request(lease, work))
        self._inbox.put(request)
        reply = None if self._closed else request.reply.get()
        self._unanswered.discard(request)
        self._check_open()
        return reply

    def _accept(self, request: _Request) -> None:
        """On the caller's thread: answer a request at once, or queue it."""
        if isinstance(request.work, Iterator):
            self._groups.append(request)
        elif isinstance(request.work, Query):
            self._queue_query(request)
        else:
            request.reply.put(self._call(request.lease, request.work))

    def _queue_query(self, request: _Request) -> None:
        try:
            request.queued = queued_in(self._slot_of(request.lease))
        except Exception as error:
            request.reply.put(Raised.of(error))
            return
        if request.lease in self._asked_alone:
            self._answer_batch([request])
        else:
            self._batch.put(request.lease, request)

    def _do_what_is_due(self) -> float:
        """Make at most one call. Returns the seconds until the next is due, if no request comes."""
        if self._groups:
            self._advance_first_group()
            return 0
        in_flight = self._allocator.in_flight()
        if (seconds := self._batch.seconds_to_wait(in_flight)) == 0:
            with self._batch.take(in_flight) as requests:
                self._answer_batch(requests)
        return math.inf if seconds is None else seconds

    def _advance_first_group(self) -> None:
        """One call at a time, so that other groups' results are saved and a deadline is kept."""
        calls = self._groups[0].work
        assert isinstance(calls, Iterator)
        try:
            next(calls)
        except StopIteration:
            self._groups.popleft().reply.put(None)
        except Exception as error:
            self._groups.popleft().reply.put(error)

    def _answer_batch(self, requests: list[_Request]) -> None:
        in_flight = self._allocator.in_flight()
        self._asked_alone.intersection_update(in_flight)
        self._allocator.begin_ahead()
        observations = [each.work.observation for each in requests if isinstance(each.work, Query)]
        began = model_clock()
        try:
            with self.meter.model_call(len(requests)):
                replies = act_together(self._policy, observations)
            answers = list(map(_checked_answer, replies, requests))
            took: dict[str, Any] = {"seconds": model_clock() - began, "at_once": len(requests)}
            answers = [replace(e, **took) if isinstance(e, Answer) else e for e in answers]
        except Exception as error:
            answers = [Raised.of(error)] * len(requests)
            if len(requests) > 1 and not isinstance(error, FatalError):
                # Whose fault it was can't be told, and the others' state may have moved on.
                answers = [_RESTART] * len(requests)
                self._asked_alone.update(each.lease for each in requests)
                self.meter.stats.restarts += len(requests)
        if len(in_flight) == len(self._slots):
            self.meter.note_full()
        for request, answer in zip(requests, answers, strict=True):
            request.reply.put(answer)

    def _slot_of(self, lease: Lease) -> Policy:
        assert lease.slot is not None
        return self._slots[lease.slot]

    def _check_open(self) -> None:
        if self._closed:
            raise FatalError("The run has stopped.")


def _checked_answer(reply: Any, request: _Request) -> Any:
    try:
        return Answer(checked_choice(reply), request.queued)
    except Exception as error:
        return Raised.of(error)
