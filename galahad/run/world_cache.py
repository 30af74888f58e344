"""The simulators that a worker has built, kept for later episodes of their tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from galahad.sim.world import Simulator, World
from galahad.tasks.catalog import Task

WARM_WORLDS = 10
"""How many tasks' simulators a warm worker keeps: those of one main suite."""


class WorldCache:
    """It keeps `most` worlds, or as many as are in use together."""

    def __init__(self, simulator: Simulator, most: int) -> None:
        self._simulator, self._most = simulator, most
        self._idle: list[World] = []
        self._count = 0

    @contextmanager
    def lend(self, task: Task) -> Iterator[Callable[[], World]]:
        """Yields a function that opens the task's world, so a failure is the episode's error."""
        lent: list[World] = []

        def open_world() -> World:
            if not lent:
                lent.append(self._take(task))
            return lent[0]

        try:
            yield open_world
        finally:
            self._idle += lent

    def _take(self, task: Task) -> World:
        for index, world in enumerate(self._idle):
            if world.task.is_same(task):
                return self._idle.pop(index)
        if self._idle and self._count >= self._most:
            # The newest goes: tasks come round in one order, so the oldest is needed soonest.
            self._count -= 1
            self._idle.pop().close()
        world = self._simulator.open(task)
        self._count += 1
        return world
