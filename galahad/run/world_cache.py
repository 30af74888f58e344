"""The simulators that a worker has built, kept for later episodes, and an order that suits it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from galahad.config.settings import RunConfig
from galahad.records.rounds import rounds_of
from galahad.records.schema import Episode
from galahad.sim.world import Simulator, World
from galahad.tasks.catalog import Task

KEPT_WORLDS = 10
"""Those of one main suite. Each takes about 8 MB, and 80 MB more once it has been drawn."""


def worlds_kept(config: RunConfig) -> int:
    """How many idle simulators a worker keeps. One of LIBERO's own envs takes 2 GB."""
    return 1 if config.choices["sim"] == "stock" else KEPT_WORLDS


def stages_of(plan: Sequence[Episode], worlds: int, concurrency: int) -> dict[str, int]:
    """By episode id, the number of the pass over the tasks in which to play it.

    A pass is one round if the workers, which keep `worlds` simulators in all, can keep every task.
    Otherwise each pass builds simulators anew, so it has half as many rounds as came before it,
    and enough that the `concurrency` episodes in flight are of no more tasks than are kept.
    """
    rounds = rounds_of(plan)
    stages: dict[str, int] = {}
    keeps_all = len({(each.suite, each.task) for each in plan}) <= worlds
    stage = start = 0
    while start < len(rounds):
        end = start + (1 if keeps_all else max(start // 2, math.ceil(concurrency / worlds)))
        stages |= {each.episode_id: stage for episodes in rounds[start:end] for each in episodes}
        stage, start = stage + 1, end
    return stages


class WorldCache:
    """Beside the worlds in use, it opens no more once `most` are idle, but replaces one."""

    def __init__(self, simulator: Simulator, most: int) -> None:
        self._simulator, self._most = simulator, most
        self._idle: list[World] = []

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

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _take(self, task: Task) -> World:
        for index, world in enumerate(self._idle):
            if world.task.is_same(task):
                return self._idle.pop(index)
        if len(self._idle) >= self._most:
            # A task's second world goes first, and else the newest: tasks come round in one
            # order, so the oldest is needed soonest.
            names = [(world.task.suite, world.task.name) for world in self._idle]
            spare = max(reversed(range(len(names))), key=lambda index: names.count(names[index]))
            self._idle.pop(spare).close()
        return self._simulator.open(task)
