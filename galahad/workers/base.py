"""A worker hosts one object, and calls its methods for us."""

import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Protocol, runtime_checkable

from pydantic import Field

from galahad.config.credentials import redact
from galahad.config.options import Closes, Positive
from galahad.errors import FatalError, GalahadError, InputError, describe, printable

SECONDS_TO_CLOSE = 10
MAX_BATCH = 512

Batch = Annotated[int, Field(ge=1, le=MAX_BATCH, strict=True)]
"""Episodes in flight for one copy of the policy. Each has a thread and a simulator."""
Timeout = Annotated[Positive, Field(le=2_000_000)]
"""Seconds, up to about the longest wait that the operating system takes."""


class WorkerLost(GalahadError):
    """The worker died, or didn't answer in time."""


class Worker(Protocol):
    def call(self, method: str, *arguments: Any) -> Any:
        """Call the hosted object. Raises WorkerLost, or the method's failure as a GalahadError."""

    def stop(self, wait: bool) -> None:
        """End the worker, from any thread. With `wait`, its object gets time to `close`."""


type Caller = Callable[..., Any]
"""A worker's `call`."""


@runtime_checkable
class MovesLog(Protocol):
    def log_to(self, log_dir: Path) -> None:
        """From now on, keep the worker's log in this folder."""


@runtime_checkable
class MayOverlap(Protocol):
    takes_calls_at_once: bool
    """If true, its object is called from many threads, with no wait for the call before."""


class Executor(Protocol):
    """The `executor` config group."""

    @property
    def workers(self) -> int: ...

    @property
    def retries(self) -> int:
        """How many more attempts a job gets after it has lost a worker."""

    def start(self, make_host: Callable[[], Any], index: int, log_dir: Path) -> Worker:
        """Start worker number `index`, which hosts what the picklable `make_host` returns."""

    def close(self) -> None: ...


class HostedObject:
    """The worker's side of a call.

    It builds its object at the first call, so that a failure to build it is that call's error.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._hosted: Any = None
        self._building = threading.Lock()

    def call(self, method: str, arguments: tuple[Any, ...]) -> tuple[Any, GalahadError | None]:
        """The result and None, or None and an error of a type that the caller can unpickle."""
        try:
            with self._building:
                if self._hosted is None:
                    self._hosted = self._make()
            return getattr(self._hosted, method)(*arguments), None
        except Exception as error:
            print(printable(redact(traceback.format_exc())))
            kind = next((k for k in (InputError, FatalError) if isinstance(error, k)), GalahadError)
            return None, kind(redact(describe(error)))

    def close(self) -> None:
        if isinstance(self._hosted, Closes):
            self._hosted.close()
