"""The simulators that a worker has built, kept for later episodes of their tasks."""

from galahad.records.schema import Episode
from galahad.sim.world import Simulator, World
from galahad.tasks.catalog import load_task


class Worlds:
    def __init__(self, simulator: Simulator, most: int) -> None:
        self._simulator, self._most = simulator, most
        self._open: dict[tuple[str, str], World] = {}

    def of(self, episode: Episode) -> World:
        key = episode.suite, episode.task
        if key not in self._open:
            if len(self._open) >= self._most:
                # The newest goes: tasks come round in one order, so the oldest is needed soonest.
                self._open.popitem()[1].close()
            self._open[key] = self._simulator.open(load_task(*key))
        return self._open[key]
