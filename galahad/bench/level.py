"""Whether an episode's time and a worker's memory stay level over many episodes and tasks."""

from collections.abc import Callable, Iterator

import numpy as np

from galahad.bench.our_loop import OurLoop
from galahad.bench.workload import workload
from galahad.experiment.plan import make_plan
from galahad.workers.base import Worker

LAPS = 10
TRIALS_PER_LAP = 2


def play_laps(
    start: Callable[..., Worker], suite: str, steps: int, clock: str
) -> Iterator[tuple[int, float, float]]:
    """For each lap of the suite's tasks: episodes so far, seconds per episode and peak megabytes.

    One worker plays them all, with pixels. A lap's time includes opening each task.
    """
    config = workload(suite, None, LAPS * TRIALS_PER_LAP, steps)
    plan, worker = make_plan(config), start(OurLoop, config, clock)
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, 7))
    for lap in range(LAPS):
        episodes = [episode for episode in plan if episode.trial // TRIALS_PER_LAP == lap]
        costs = []
        for episode in episodes:
            played = worker.call("play", episode, actions, True)
            costs.append(played.seconds)
        yield (lap + 1) * len(episodes), float(np.mean(costs)), played.peak_megabytes
