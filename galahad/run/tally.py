"""How a desk's policy was asked, for the line that ends a run."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace


@dataclass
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
    """Keeps a `Tally`, for any number of threads. It runs at every query, so it builds nothing."""

    def __init__(self, gathers: bool = False) -> None:
        self.tally = Tally(gathers=gathers)
        self._lock = threading.Lock()
        self._under_way, self._since = 0, 0.0

    @contextmanager
    def call(self, queries: int) -> Iterator[None]:
        with self._lock:
            self.tally.calls += 1
            self.tally.queries += queries
            self._clock(+1)
        try:
            yield
        finally:
            with self._lock:
                self._clock(-1)

    def note_restarts(self, episodes: int) -> None:
        with self._lock:
            self.tally.restarts += episodes

    def note_full(self) -> None:
        """Every slot is taken, so episodes remained at all the calls so far."""
        with self._lock:
            self.tally.early_calls, self.tally.early_queries = self.tally.calls, self.tally.queries

    def _clock(self, more_under_way: int) -> None:
        now = time.monotonic()
        if self._under_way:
            self.tally.model_seconds += now - self._since
        self._under_way, self._since = self._under_way + more_under_way, now
