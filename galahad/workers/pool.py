"""Deal jobs out to an executor's workers, and replace the workers that are lost."""

import contextlib
import itertools
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from galahad.errors import FatalError, GalahadError
from galahad.workers.base import Executor, MayOverlap, MovesLog, Worker, WorkerLost


@dataclass(frozen=True)
class JobAttempt[Job]:
    """One attempt at a job."""

    job: Job
    result: Any
    lost: str | None
    """Why the worker was lost, in which case there is no result."""
    final: bool
    """False when the job will be tried again."""
    seconds: float


class DeadlinePassed(FatalError):
    def __init__(self, message: str = "The deadline passed.") -> None:
        super().__init__(message)


class Inbox(Protocol):
    """A queue, through which the pool's threads reach the caller's. `get` may work as it waits."""

    def put(self, event: Any, /) -> None: ...

    def get(self, *, timeout: float | None) -> Any:
        """The next event. Raises queue.Empty after `timeout` seconds."""


class _Backlog[Job]:
    """Jobs by key. Each worker has keys of its own, and so keeps to the simulators it has built.

    Jobs go out stage by stage. A worker takes on another's key only when its own are done, or
    more than a stage ahead of that.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        key: Callable[[Job], Hashable],
        stage: Callable[[Job], int],
        workers: int,
    ) -> None:
        # A job that is listed before those of an earlier stage counts as one of them.
        stages = list(itertools.accumulate(map(stage, reversed(jobs)), min))[::-1]
        self._jobs: dict[Hashable, deque[tuple[int, int, Job]]] = {}
        """Each with its stage and its place in the list."""
        for place, job in enumerate(jobs):
            self._jobs.setdefault(key(job), deque()).append((stages[place], place, job))
        keys = list(self._jobs)
        self._owners: dict[Hashable, set[int]] = {each: set() for each in keys}
        shares = max(len(keys), workers)
        for share in range(shares):  # Neighbours go together, as they often share textures.
            self._owners[keys[share * len(keys) // shares]].add(share * workers // shares)
        self._lock = threading.Lock()

    def clear(self) -> int:
        """Drop the jobs that no worker has taken. Returns how many."""
        with self._lock:
            dropped, self._jobs = sum(map(len, self._jobs.values())), {}
            return dropped

    def jobs_for(self, worker: int) -> Iterator[Job]:
        """For one of the worker's threads, which keeps to a key until that key's stage is done."""

        def rank(key: Hashable) -> tuple[int, int, int]:
            (stage, place, _), owners = self._jobs[key][0], self._owners[key]
            return (stage, 0, place) if worker in owners else (stage + 1, len(owners), place)

        key: Hashable = object()
        stage = 0
        while True:
            with self._lock:
                if not self._jobs:
                    return
                if key not in self._jobs or self._jobs[key][0][0] != stage:
                    key = min(self._jobs, key=rank)
                    self._owners[key].add(worker)
                stage, _, job = self._jobs[key].popleft()
                if not self._jobs[key]:
                    del self._jobs[key]
            yield job


class _Process:
    """A started worker, which several handles may share."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.lock: AbstractContextManager[object] = threading.Lock()
        if isinstance(worker, MayOverlap) and worker.takes_calls_at_once:
            self.lock = contextlib.nullcontext()
        self.callers: set[WorkerHandle] = set()
        """Those in the middle of a call."""
        self.loss: WorkerLost | None = None
        self.reassignment: tuple[Path, str, tuple[Any, ...]] | None = None

    def catch_up(self) -> None:
        """Make the call that `Pool.reassign` has left for it, if any."""
        with self.lock:
            if (due := self.reassignment) is not None:
                log_dir, method, arguments = due
                if isinstance(self.worker, MovesLog):
                    self.worker.log_to(log_dir)
                self.worker.call(method, *arguments)
                if self.reassignment is due:
                    self.reassignment = None


class WorkerHandle:
    """Calls worker number `index`. From its first call on, that is one and the same process."""

    def __init__(self, index: int, find_process: Callable[[int], _Process]) -> None:
        self.index, self._find_process = index, find_process
        self._process: _Process | None = None
        self._was_calling = False

    @property
    def is_bystander(self) -> bool:
        """Whether the worker was lost, but in another handle's call."""
        return (
            self._process is not None and self._process.loss is not None and not self._was_calling
        )

    def __call__(self, method: str, *arguments: Any) -> Any:
        process = self._process = self._process or self._find_process(self.index)
        with process.lock:
            if process.loss is not None:
                raise WorkerLost(str(process.loss))
            process.callers.add(self)
            try:
                result = process.worker.call(method, *arguments)
            except WorkerLost as lost:
                self._was_calling, process.loss = True, lost
                raise
            except GalahadError:
                process.callers.discard(self)
                raise
            process.callers.discard(
                self
            )  # After an interrupt it stays, as the worker is still busy.
            return result


class Pool:
    """Workers that each host a `make_host()`. Leaving the `with` block ends them all."""

    def __init__(
        self, executor: Executor, make_host: Callable[[], Any], log_dir: Path, warm: bool = False
    ) -> None:
        self._warm, self.workers = warm, executor.workers
        self._executor, self._make_host, self._log_dir = executor, make_host, log_dir
        self._processes: dict[int, _Process] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            processes = [each for each in self._processes.values() if each.loss is None]
        for process in processes:
            process.worker.stop(wait=not process.callers)
        self._executor.close()

    def handle(self, index: int) -> WorkerHandle:
        return WorkerHandle(index, self._caught_up)

    def call(self, method: str, *arguments: Any, index: int = 0) -> Any:
        """Call one worker, which is started if need be."""
        return self.handle(index)(method, *arguments)

    def wake(self, method: str, count: int) -> None:
        """Have the first `count` workers make this call at once, and wait for none of them."""

        def call(index: int) -> None:
            with contextlib.suppress(GalahadError):  # Its next call meets the same fault.
                self.call(method, index=index)

        for index in range(min(count, self.workers)):
            self._process(index)
            threading.Thread(target=call, args=(index,), daemon=True).start()

    def reassign(
        self, make_host: Callable[[], Any], log_dir: Path, method: str, *arguments: Any
    ) -> None:
        """Before its next use, this call turns each living worker into what a new one hosts."""
        with self._lock:
            self._make_host, self._log_dir = make_host, log_dir
            for process in self._processes.values():
                process.reassignment = (log_dir, method, arguments)

    def _process(self, index: int) -> _Process:
        with self._lock:
            if self._closed:
                raise FatalError("The pool is closed.")
            if index not in self._processes or self._processes[index].loss is not None:
                worker = self._executor.start(self._make_host, index, self._log_dir)
                self._processes[index] = _Process(worker)
            return self._processes[index]

    def _caught_up(self, index: int) -> _Process:
        process = self._process(index)
        try:
            process.catch_up()
        except WorkerLost as lost:  # It died while idle, which is no job's fault.
            process.loss = lost
            return self._caught_up(index)
        return process

    def map[Job](
        self,
        method: str | Callable[..., Any],
        jobs: Iterable[Job],
        *more_arguments: Any,
        key: Callable[[Job], Hashable],
        stage: Callable[[Job], int] = lambda job: 0,
        deadline: float | None = None,
        concurrency: int | None = None,
        inbox: Inbox | None = None,
        is_enough: Callable[[], bool] = lambda: False,
    ) -> Generator[JobAttempt[Job]]:
        """Yield each attempt at `method(job, *more_arguments)` as it ends.

        A function in place of a method's name gets a `WorkerHandle` first, to use many times.
        `concurrency` jobs run at once, each on a thread, spread over the workers; by default one on
        each. A worker keeps to few values of `key`, and all take the jobs of an earlier `stage`
        first, though none waits for another. The caller's thread waits in `inbox`, if given.
        An error that the method raises is raised here. `deadline` is on `time.monotonic`'s clock.
        Once `is_enough()`, which is asked after each attempt, only the jobs under way go on.
        A lone worker stays for the next call. Unless warm, each of several ends when it is done.
        """
        listed = list(jobs)
        if not (remaining := len(listed)):
            return
        if deadline is not None and deadline <= time.monotonic():
            raise DeadlinePassed
        threads = min(concurrency or self.workers, remaining)
        workers = min(self.workers, threads)
        backlog = _Backlog(listed, key, stage, workers)
        at_work = Counter(thread % workers for thread in range(threads))
        events: Inbox = inbox or queue.SimpleQueue[Any]()

        def work(index: int) -> None:
            try:
                for job in backlog.jobs_for(index):
                    for attempt in self._attempts(index, method, job, more_arguments):
                        events.put(attempt)
                with self._lock:
                    at_work[index] -= 1
                    # On a full cluster, another worker may be waiting for this one's place.
                    is_spare = not (at_work[index] or self._warm or self._closed) and workers > 1
                    if is_spare and (process := self._processes.pop(index, None)):
                        process.worker.stop(wait=not process.callers)
            except BaseException as error:
                events.put(error)

        for thread in range(threads):
            threading.Thread(target=work, args=(thread % workers,), daemon=True).start()
        while remaining:
            seconds_left = None if deadline is None else max(0.0, deadline - time.monotonic())
            try:
                event = events.get(timeout=seconds_left)
            except queue.Empty:
                raise DeadlinePassed from None
            if isinstance(event, BaseException):
                raise event
            remaining -= event.final
            yield event
            if is_enough():
                remaining -= backlog.clear()

    def _attempts[Job](
        self,
        index: int,
        method: str | Callable[..., Any],
        job: Job,
        more_arguments: tuple[Any, ...],
    ) -> Iterator[JobAttempt[Job]]:
        """A job that only shared a worker with the one that lost it uses up no retry."""
        retries_left = self._executor.retries
        while retries_left >= 0:
            started, handle = time.monotonic(), self.handle(index)
            try:
                if isinstance(method, str):
                    result = handle(method, job, *more_arguments)
                else:
                    result = method(handle, job, *more_arguments)
            except WorkerLost as lost:
                retries_left -= not handle.is_bystander
                yield JobAttempt(job, None, str(lost), retries_left < 0, time.monotonic() - started)
            else:
                yield JobAttempt(job, result, None, True, time.monotonic() - started)
                return
