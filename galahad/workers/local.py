"""`executor=local`: worker processes on this machine."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import IO, Any

from galahad.config.options import Count, PositiveCount
from galahad.gpus import with_one_gpu
from galahad.records.files import writing
from galahad.tasks.custom import TRUST_VARIABLE, trusted
from galahad.workers import wire
from galahad.workers.base import SECONDS_TO_CLOSE, Batch, Timeout, WorkerLost

# The worker imports from where we do, and not from whatever lies in the current folder.
# Imports leave little garbage, and Python's default would look for it a thousand times.
BOOTSTRAP = (
    "import gc, sys; gc.set_threshold(20_000); sys.path[:] = sys.argv[4:]; "
    "import galahad.workers.scheduler as s; s.outlive_signals(); "
    "import galahad.workers.child as c; c.main()"
)


@dataclass(frozen=True)
class LocalExecutor:
    workers: PositiveCount = 1
    retries: Count = 2
    timeout: Timeout = 3900.0
    """Seconds that one call may take."""
    gpus: list[Count] | None = None
    """GPUs to deal out to the workers in turn, for the policy and for rendering.

    They count from 0 within CUDA_VISIBLE_DEVICES.
    """
    batch: Batch = 1
    min_batch: Batch | None = None

    def start(self, make_host: Callable[[], Any], index: int, log_dir: Path) -> "LocalWorker":
        environment = worker_environment()
        if self.gpus:
            environment = with_one_gpu(environment, self.gpus, index)
        return LocalWorker(make_host, log_dir / f"worker-{index}.log", self.timeout, environment)

    def close(self) -> None:
        pass


def worker_environment(huge_pages: bool = True) -> dict[str, str]:
    # Threads in the arm's 7 x 7 matrix products would only spin, and slow the other workers.
    defaults = {"OPENBLAS_NUM_THREADS": "1"}
    if huge_pages:  # Else the page faults of LIBERO's resets are a quarter of an audit.
        defaults["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
    return {**defaults, **os.environ, "PYTHONUNBUFFERED": "1", TRUST_VARIABLE: ",".join(trusted())}


class _Interpreter:
    """A worker's process, which imports `preload` and then waits for its first message."""

    def __init__(
        self, environment: dict[str, str], output: IO[bytes] | int, preload: str = ""
    ) -> None:
        self.started_with = _surroundings(environment)
        self.connection, theirs = Pipe()
        their_lifeline, self.lifeline = Pipe(duplex=False)
        descriptors = (theirs.fileno(), their_lifeline.fileno())
        with theirs, their_lifeline:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", BOOTSTRAP, *map(str, descriptors), preload, *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=descriptors,
                env=environment,
                process_group=0,
            )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def _surroundings(environment: dict[str, str]) -> object:
    return environment, list(sys.path), Path.cwd()


_ahead: list[_Interpreter] = []


def start_ahead(preload: str) -> None:
    """Have the next worker import that module now, while this process does other things."""
    if _ahead:  # An earlier command of this process needed no worker.
        _ahead.pop().kill()
    _ahead.append(_Interpreter(worker_environment(), subprocess.DEVNULL, preload))


def _take_ahead(environment: dict[str, str]) -> _Interpreter | None:
    """The process of `start_ahead`, unless one that was started now would differ from it."""
    try:
        ahead = _ahead.pop()
    except IndexError:
        return None
    if ahead.started_with == _surroundings(environment) and ahead.process.poll() is None:
        return ahead
    ahead.kill()
    return None


class LocalWorker:
    """A new interpreter rather than a fork, since a GL context doesn't survive one.

    All that it prints goes to its log. In a process group of its own, it gets no Ctrl-C.
    """

    def __init__(
        self, make_host: Callable[[], Any], log: Path, timeout: float, environment: dict[str, str]
    ) -> None:
        self._log, self._timeout = log, timeout
        with writing(log):
            log.parent.mkdir(parents=True, exist_ok=True)
            output = log.open("ab")
        with output:
            child = _take_ahead(environment) or _Interpreter(environment, output)
        self._process, self._connection = child.process, child.connection
        self._lifeline = child.lifeline
        self._replies = select.poll()  # Connection.poll would make a new one for each call.
        self._replies.register(self._connection, select.POLLIN)
        self._stopping = threading.Lock()
        self._stopped = False
        self._unsent: list[Any] = [log, make_host]

    def call(self, method: str, *arguments: Any) -> Any:
        messages, self._unsent = [*self._unsent, (method, arguments)], []
        try:
            for message in messages:
                wire.send(self._connection, message)
            if not self._replies.poll(1000 * self._timeout):
                self.stop(wait=False)
                raise WorkerLost(f"The worker hung past executor.timeout={self._timeout:g} s.")
            result, error = wire.receive(self._connection)
        except (EOFError, OSError) as broken:
            self.stop(wait=True)
            raise WorkerLost(
                f"The worker {self._how_it_ended()}. See {self._log.name}."
            ) from broken
        if error is not None:
            raise error
        return result

    def log_to(self, log_dir: Path) -> None:
        log_dir.mkdir(parents=True, exist_ok=True)
        self._log = log_dir / self._log.name
        self._unsent.append(self._log)

    def stop(self, wait: bool) -> None:
        with self._stopping:
            if self._stopped:
                return
            self._stopped = True
            if wait:
                with contextlib.suppress(OSError):
                    wire.send(self._connection, None)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(SECONDS_TO_CLOSE)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)  # With whatever the policy started.
            self._process.wait()
            self._lifeline.close()

    def _how_it_ended(self) -> str:
        code = self._process.returncode
        return f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
