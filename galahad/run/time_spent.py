"""Where a run's time went, and which key would save the most of it."""

from collections import defaultdict
from dataclasses import dataclass, field

from galahad.run.tally import Tally
from galahad.sim.stopwatch import Part, take_seconds


@dataclass
class TimeSpent:
    """Seconds on the clock. The workers run side by side, so their parts are one worker's mean."""

    workers: int
    parts: defaultdict[Part, float] = field(default_factory=lambda: defaultdict(float))
    desk: Tally | None = None

    def add_from_worker(self, seconds: dict[Part, float]) -> None:
        for part, value in seconds.items():
            self.parts[part] += value / self.workers

    def add_desk(self, tally: Tally) -> None:
        """While the model waited for a frame that it had asked for, a worker was rendering."""
        fetching = take_seconds().get("waiting", 0.0)
        self.parts["model"] += max(0.0, tally.model_seconds - fetching) / tally.models
        self.desk = tally

    def line(self, playing: float, audit: float, audit_key: str) -> str:
        """`playing` lasts from the start to the last episode's end, and `audit` from then on."""
        model, physics, rendering = (self.parts[p] for p in ("model", "physics", "rendering"))
        shown = {"model": model, "physics": physics, "rendering": rendering, "audit": audit}
        shown["waiting"] = max(0.0, playing - model - physics - rendering)
        listed = ", ".join(f"{name} {_duration(seconds)}" for name, seconds in shown.items())
        batches = self.desk if self.desk and self.desk.gathers else None
        costs = {
            "raise executor.batch" + ("" if batches else " (for act_batch or a server)"): model,
            "raise executor.workers": physics + rendering,
            "use audit=sample": audit if audit_key in ("all", "positives") else 0,
        }
        batch = f" Mean batch {batches.mean_batch:.1f}." if batches else ""
        return (
            f"Took {_duration(playing + audit)}: {listed}.{batch} "
            f"To save time, {max(costs, key=costs.__getitem__)}."
        )


def _duration(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
