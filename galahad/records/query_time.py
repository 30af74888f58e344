"""How long a policy takes to answer on the clock. Only attempts.jsonl keeps such times."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from galahad.records.latency import steps_of
from galahad.records.schema import Attempt


@dataclass(frozen=True)
class QueryTime:
    ms: float
    """The median, over the episodes, of each one's median query. A slow first one has no weight."""
    episodes: int
    at_once: int
    """How many queries shared the model or the machine. Each waits for the whole of its batch."""

    @classmethod
    def of(cls, attempts: Iterable[Attempt]) -> "QueryTime | None":
        """Of each episode's last attempt, if that ended well. None if no such query was timed."""
        last = {each.episode_id: each for each in attempts}.values()
        timed = [(e.query_ms, e) for e in last if e.result == "ok" and e.query_ms is not None]
        if not timed:
            return None
        at_once = round(median(each.queries_at_once for _, each in timed))
        return cls(round(median(ms for ms, _ in timed), 3), len(timed), at_once)

    @property
    def steps(self) -> int:
        """The delay that `latency.ms` would make of it."""
        return steps_of(self.ms)

    @property
    def sentence(self) -> str:
        ms = f"{self.ms:.0f}" if self.ms >= 10 else f"{self.ms:.2g}"
        crowd = f" with {self.at_once} at once" if self.at_once > 1 else ""
        return f"A query took {ms} ms{crowd}, which on a robot would be latency.steps={self.steps}."
