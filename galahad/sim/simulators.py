"""The options of the `sim` config group. Naming one loads no simulator; opening a task does."""

from galahad.sim.world import World
from galahad.tasks.catalog import Task
from galahad.tasks.libero_import import gl_backend


class StockSimulator:
    """LIBERO's own env, reset and stepped by its own code."""

    def open(self, task: Task) -> World:
        gl_backend()  # MuJoCo reads it on import.
        from galahad.sim.stock import StockWorld

        return StockWorld(task)


class FastSimulator:
    """The same episodes, bit for bit, without the work that nothing reads."""

    def open(self, task: Task) -> World:
        gl_backend()
        from galahad.sim.fast.world import FastWorld

        return FastWorld(task)
