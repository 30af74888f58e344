"""Where this process's time goes, for the line that ends a run."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Literal

type Part = Literal["model", "physics", "rendering", "waiting"]


class _Thread(threading.local):
    part: Part | None = None
    since = 0.0
    not_the_models = 0.0


_thread = _Thread()
_seconds: defaultdict[Part, float] = defaultdict(float)


@contextmanager
def timed(part: Part) -> Iterator[None]:
    """A block inside another counts only for its own part, as a frame that a model asks for."""
    outer = _switch_to(part)
    try:
        yield
    finally:
        _switch_to(outer)


def take_seconds() -> dict[Part, float]:
    """Each part's seconds since the last call."""
    _switch_to(_thread.part)
    return {part: _seconds.pop(part, 0.0) for part in list(_seconds)}


def model_clock() -> float:
    """Seconds, on a clock that stands still while this thread simulates, draws or fetches."""
    _switch_to(_thread.part)
    return _thread.since - _thread.not_the_models


def _switch_to(part: Part | None) -> Part | None:
    now, outer = perf_counter(), _thread.part
    if outer is not None:
        _seconds[outer] += now - _thread.since
        _thread.not_the_models += (now - _thread.since) * (outer != "model")
    _thread.part, _thread.since = part, now
    return outer
