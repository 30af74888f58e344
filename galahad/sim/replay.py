"""Replay recorded episodes in the simulator, for clips, judges and data sets.

This is the only place that builds a world from a record. The audit has a replay of its own, so
that it shares no code with what it checks.
"""

from collections.abc import Collection, Iterator

import numpy as np

from galahad.errors import InputError
from galahad.records.kept_tasks import recorded_task
from galahad.records.run import Run
from galahad.records.schema import Row
from galahad.sim.simulators import FastSimulator
from galahad.sim.world import Simulator, World, start_episode

MAX_DRIFT = 0.005
"""Metres. Past this, a picture of the replay is visibly not one of the recorded episode."""


class ReplayMismatch(InputError):
    """One episode can't be replayed into what its row says. Other episodes still can."""


class Replayer:
    """Keeps one world open for as long as the episodes are of one task. Close it after use."""

    def __init__(self, simulator: Simulator | None = None, max_drift: float = MAX_DRIFT) -> None:
        self._simulator = simulator or FastSimulator()
        self._max_drift = max_drift
        self._world: World | None = None

    def play(self, run: Run, row: Row, steps: Collection[int]) -> Iterator[tuple[int, World]]:
        """Yield each of `steps` in rising order, with the world after that many actions.

        The world is to be read and rendered, never stepped. Raises ReplayMismatch if the files
        of the episode fail their checksum, or once the hand or a body is over `max_drift` metres
        from where the record has it.
        """
        try:
            run.check_files(row)
        except InputError as error:
            raise ReplayMismatch(f"{error} `galahad audit` tells how.") from error
        if not steps:
            return
        world, trace = self._world_for(run, row), run.trace(row.episode_id)
        start_episode(world, run.meta(row.episode_id))
        for step in range(max(steps) + 1):
            if step:
                world.step(trace.actions[step - 1])
            now = world.snapshot()
            offsets = [now.robot.eef_pos - trace.eef[step], *(now.body_pos - trace.body_pos[step])]
            if (drift := np.linalg.norm(offsets, axis=1).max()) > self._max_drift:
                raise ReplayMismatch(
                    f"At step {step} the replay of {run.episode_dir(row.episode_id)} is "
                    f"{drift * 1000:.1f} mm off its record, so its images would not be of that "
                    "episode. `galahad audit` compares the two."
                )
            if step in steps:
                yield step, world

    def close(self) -> None:
        if self._world is not None:
            self._world.close()
            self._world = None

    def _world_for(self, run: Run, row: Row) -> World:
        task = recorded_task(run, row.suite, row.task)
        if self._world is None or self._world.task is not task:
            self.close()
            self._world = self._simulator.open(task)
        return self._world
