"""Where a run's time went, and which key would save the most of it."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from galahad.sim.stopwatch import Part, take_seconds


@dataclass
class HostStats:
    """How a `PolicyHost` has called its policy."""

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

    def __add__(self, other: "HostStats") -> "HostStats":
        sums = HostStats(**{name: value + vars(other)[name] for name, value in vars(self).items()})
        return replace(sums, gathers=self.gathers or other.gathers)


class HostMeter:
    """Keeps `HostStats`, for any number of threads."""

    def __init__(self, gathers: bool = False) -> None:
        self.stats = HostStats(gathers=gathers)
        self._lock = threading.Lock()
        self._under_way, self._since = 0, 0.0

    @contextmanager
    def model_call(self, queries: int) -> Iterator[int]:
        """Count and time the block as one call of `queries`. It gives the calls now under way."""
        with self._lock:
            self.stats.calls += 1
            self.stats.queries += queries
            self._clock(+1)
            under_way = self._under_way
        try:
            yield under_way
        finally:
            with self._lock:
                self._clock(-1)

    def note_full(self) -> None:
        """Every slot is taken, so episodes remained at all the calls so far."""
        with self._lock:
            self.stats.early_calls, self.stats.early_queries = self.stats.calls, self.stats.queries

    def _clock(self, more_under_way: int) -> None:
        now = time.monotonic()
        if self._under_way:
            self.stats.model_seconds += now - self._since
        self._under_way, self._since = self._under_way + more_under_way, now


@dataclass
class TimeSpent:
    """Seconds on the clock. The workers run side by side, so their parts are one worker's mean."""

    workers: int
    parts: defaultdict[Part, float] = field(default_factory=lambda: defaultdict(float))
    host: HostStats | None = None

    def add_from_worker(self, seconds: dict[Part, float]) -> None:
        for part, value in seconds.items():
            self.parts[part] += value / self.workers

    def add_host(self, stats: HostStats) -> None:
        """While the model waited for a frame that it had asked for, a worker was rendering."""
        fetching = take_seconds().get("waiting", 0.0)
        self.parts["model"] += max(0.0, stats.model_seconds - fetching) / stats.models
        self.host = stats

    def line(self, playing: float, audit: float, audit_key: str) -> str:
        """`playing` lasts from the start to the last episode's end, and `audit` from then on."""
        model, physics, rendering = (self.parts[p] for p in ("model", "physics", "rendering"))
        shown = {"model": model, "physics": physics, "rendering": rendering, "audit": audit}
        shown["waiting"] = max(0.0, playing - model - physics - rendering)
        listed = ", ".join(f"{name} {_duration(seconds)}" for name, seconds in shown.items())
        batches = self.host if self.host and self.host.gathers else None
        costs = {
            "raise executor.batch" + ("" if batches else " (for act_batch or a server)"): model,
            "raise executor.workers": physics + rendering,
            "use audit=sample": audit if audit_key in ("all", "positives") else 0,
        }
        if batches and model + physics + rendering <= playing:  # They have taken turns.
            # Overlap saves all of the shorter part, where doubling a key saves half of its own.
            overlap = "double executor.batch, and set executor.min_batch to its old value"
            costs[overlap] = 2 * min(model, physics + rendering)
        batch = f" Mean batch {batches.mean_batch:.1f}." if batches else ""
        return (
            f"Took {_duration(playing + audit)}: {listed}.{batch} "
            f"To save time, {max(costs, key=costs.__getitem__)}."
        )


def _duration(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
