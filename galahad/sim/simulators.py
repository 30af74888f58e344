"""The options of the `sim` config group. Naming one loads no simulator; opening a task does."""

from galahad.gpus import gl_backend
from galahad.sim.world import World
from galahad.tasks.catalog import Task


class LiberoSimulator:
    def check(self, task: Task) -> None:
        """Refuse a task that names an unknown category or predicate, without building it."""
        gl_backend()
        from galahad.sim.libero_world import check_names

        check_names(task)


class StockSimulator(LiberoSimulator):
    """LIBERO's own env, reset and stepped by its own code."""

    def open(self, task: Task) -> World:
        gl_backend()  # MuJoCo reads it on import.
        from galahad.sim.stock import StockWorld

        return StockWorld(task)


class FastSimulator(LiberoSimulator):
    """The same episodes, bit for bit, without the work that nothing reads."""

    def open(self, task: Task) -> World:
        gl_backend()
        from galahad.sim.fast.world import FastWorld

        return FastWorld(task)
