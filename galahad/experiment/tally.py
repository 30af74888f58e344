"""How a desk's policy was asked, for the line that ends a run."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Tally:
    calls: int = 0
    """Of `act_batch` or `act`, without the trial before the run."""
    queries: int = 0
    """The observations in those calls."""
    early_calls: int = 0
    """The calls that were made while episodes remained to fill every slot."""
    early_queries: int = 0
    model_seconds: float = 0.0
    """Wall time with a call under way. Calls on several threads at once count once."""
    restarts: int = 0
    """Episodes that began again alone, after their batch raised."""
    gathers: bool = False
    """Whether calls are batches. Otherwise each has one query, whatever a server then does."""
    models: int = 1
    """How many copies of the policy these are the sums of."""

    @property
    def mean_batch(self) -> float:
        """While episodes remained, or over the whole run if it never filled the slots."""
        if self.early_calls:
            return self.early_queries / self.early_calls
        return self.queries / max(self.calls, 1)

    def __add__(self, other: "Tally") -> "Tally":
        sums = Tally(**{name: value + vars(other)[name] for name, value in vars(self).items()})
        return replace(sums, gathers=self.gathers or other.gathers)


class Meter:
    """Keeps a `Tally`, for any number of threads."""

    def __init__(self, gathers: bool = False) -> None:
        self.tally = Tally(gathers=gathers)
        self._lock = threading.Lock()
        self._under_way, self._since = 0, 0.0

    @contextmanager
    def call(self, queries: int) -> Iterator[None]:
        self._count(+1, Tally(calls=1, queries=queries, models=0))
        try:
            yield
        finally:
            self._count(-1, Tally(models=0))

    def note_restarts(self, episodes: int) -> None:
        self._count(0, Tally(restarts=episodes, models=0))

    def note_full(self) -> None:
        """Every slot is taken, so episodes remained at all the calls so far."""
        with self._lock:
            so_far = self.tally
            self.tally = replace(so_far, early_calls=so_far.calls, early_queries=so_far.queries)

    def _count(self, more_under_way: int, more: Tally) -> None:
        with self._lock:
            now = time.monotonic()
            self.tally += replace(more, model_seconds=now - self._since if self._under_way else 0.0)
            self._under_way, self._since = self._under_way + more_under_way, now
