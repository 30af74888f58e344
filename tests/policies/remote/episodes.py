"""Real episodes in this process, with one simulator for each task however many runs there are."""

import functools
from unittest import mock

import numpy as np

from galahad.experiment.plan import group_episodes, make_plan
from galahad.experiment.runner import Runner
from galahad.sim.simulators import FastSimulator

open_world = functools.lru_cache(maxsize=1)(FastSimulator().open)


class Unrendered:
    """Real physics with a made-up frame, where a test is not about pixels."""

    def __init__(self, world):
        self._world = world

    def __getattr__(self, name):
        return getattr(self._world, name)

    def render(self, camera, size):
        return np.resize(np.arange(200, dtype=np.uint8), (size, size, 3))


def shared_world(render=False):
    wrap = (lambda world: world) if render else Unrendered
    return mock.patch.object(FastSimulator, "open", lambda _, task: wrap(open_world(task)))


def first_episode(config, render=False):
    """The record of the run's first episode, and what its manifest would say."""
    with shared_world(render):
        runner = Runner(config)
        setup = runner.readiness().setup
        [record] = runner.run(group_episodes(make_plan(config))[0], setup).records
    assert record.meta.status == "ok", record.meta.error
    return record, setup
