"""Deal jobs out to an executor's workers, and replace the workers that are lost."""

import contextlib
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from galahad.errors import FatalError
from galahad.workers.base import Caller, Executor, MovesLog, Worker, WorkerLost


@dataclass(frozen=True)
class Try[Job]:
    """One attempt at a job."""

    job: Job
    result: Any
    lost: str | None
    """Why the worker was lost, in which case there is no result."""
    final: bool
    """False when the job will be tried again."""
    seconds: float


class DeadlinePassed(FatalError):
    pass


class _Backlog[Job]:
    """Jobs by key. A worker keeps to its last key, and so to the simulator that it has built."""

    def __init__(self, jobs: Iterable[Job], key: Callable[[Job], Hashable]) -> None:
        self._jobs: dict[Hashable, deque[Job]] = {}
        for job in jobs:
            self._jobs.setdefault(key(job), deque()).append(job)
        self._key_of_worker: dict[int, Hashable] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return sum(map(len, self._jobs.values()))

    def take(self, worker: int) -> Job | None:
        with self._lock:
            if not self._jobs:
                return None
            key = self._key_of_worker.get(worker)
            if key not in self._jobs:
                taken = list(self._key_of_worker.values())
                key = self._key_of_worker[worker] = min(self._jobs, key=taken.count)
            job = self._jobs[key].popleft()
            if not self._jobs[key]:
                del self._jobs[key]
            return job


class Pool:
    """Workers that each host a `make_host()`. Leaving the `with` block ends them all."""

    def __init__(
        self, executor: Executor, make_host: Callable[[], Any], log_dir: Path, warm: bool = False
    ) -> None:
        self._warm = warm
        self._executor, self._make_host, self._log_dir = executor, make_host, log_dir
        self._workers: dict[int, Worker] = {}
        self._busy: Counter[object] = Counter()
        self._lines: dict[int, threading.Lock] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        with self._lock:
            self._closed = True
            workers = dict(self._workers)
        for index, worker in workers.items():
            worker.stop(wait=not self._busy[self._lines[index]])
        self._executor.close()

    def call(self, method: str, *arguments: Any, index: int = 0) -> Any:
        """Call one worker, which is started if need be."""
        return self._use(index, lambda call: call(method, *arguments))

    def reassign(
        self, make_host: Callable[[], Any], log_dir: Path, method: str, *arguments: Any
    ) -> None:
        """Turn each living worker, by this call, into what a new one would now host."""
        self._make_host, self._log_dir = make_host, log_dir
        for index, worker in list(self._workers.items()):
            with contextlib.suppress(WorkerLost):  # It died while idle, and will be replaced.
                if isinstance(worker, MovesLog):
                    worker.log_to(log_dir)
                self.call(method, *arguments, index=index)

    def _use(self, index: int, work: Callable[[Caller], Any]) -> Any:
        with self._lock:
            if self._closed:
                raise FatalError("The pool is closed.")
            if index not in self._workers:
                self._workers[index] = self._executor.start(self._make_host, index, self._log_dir)
                self._lines[index] = threading.Lock()
            worker, line = self._workers[index], self._lines[index]
            self._busy[line] += 1

        def call(method: str, *arguments: Any) -> Any:
            with line:  # Several lanes may share the worker.
                return worker.call(method, *arguments)

        try:
            result = work(call)
        except WorkerLost:
            with self._lock:
                if self._workers.get(index) is worker:
                    del self._workers[index]
            raise
        with self._lock:
            self._busy[line] -= 1
        return result

    def map[Job](
        self,
        method: str | Callable[..., Any],
        jobs: Iterable[Job],
        *more_arguments: Any,
        key: Callable[[Job], Hashable],
        deadline: float | None = None,
        lanes: int | None = None,
    ) -> Generator[Try[Job]]:
        """Yield each attempt at `method(job, *more_arguments)` as it ends.

        A function in place of a method's name gets the worker's `call` first, to use many times.
        `lanes` such functions then run at once, spread over the workers; by default one on each.
        An error that the method raises is raised here. `deadline` is on `time.monotonic`'s clock.
        A lone worker stays for the next call. Unless warm, each of several ends when it is done.
        """
        backlog = _Backlog(jobs, key)
        remaining = len(backlog)
        lanes = min(lanes or self._executor.workers, remaining)
        workers = min(self._executor.workers, lanes)
        events: queue.SimpleQueue[Try[Job] | Exception] = queue.SimpleQueue()

        def work(lane: int) -> None:
            try:
                while (job := backlog.take(lane)) is not None:
                    for attempt in self._attempts(lane % workers, method, job, more_arguments):
                        events.put(attempt)
                if lanes == workers > 1 and not self._warm:
                    self._release(lane)
            except Exception as error:
                events.put(error)

        for lane in range(lanes):
            threading.Thread(target=work, args=(lane,), daemon=True).start()
        while remaining:
            seconds_left = None if deadline is None else max(0.0, deadline - time.monotonic())
            try:
                event = events.get(timeout=seconds_left)
            except queue.Empty:
                raise DeadlinePassed("The deadline passed.") from None
            if isinstance(event, Exception):
                raise event
            remaining -= event.final
            yield event

    def _release(self, index: int) -> None:
        """On a full cluster, another worker may be waiting for this one's place."""
        with self._lock:
            if not self._closed and index in self._workers:
                self._workers.pop(index).stop(wait=True)

    def _attempts[Job](
        self,
        index: int,
        method: str | Callable[..., Any],
        job: Job,
        more_arguments: tuple[Any, ...],
    ) -> Iterator[Try[Job]]:
        def work(call: Caller) -> Any:
            if isinstance(method, str):
                return call(method, job, *more_arguments)
            return method(call, job, *more_arguments)

        for retries_left in range(self._executor.retries, -1, -1):
            started = time.monotonic()
            try:
                result = self._use(index, work)
            except WorkerLost as lost:
                yield Try(job, None, str(lost), retries_left == 0, time.monotonic() - started)
            else:
                yield Try(job, result, None, True, time.monotonic() - started)
                return
