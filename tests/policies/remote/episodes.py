"""Episodes in this process."""

from unittest import mock

from galahad.experiment.plan import group_episodes, make_plan
from galahad.run.groups import GroupJob
from galahad.run.worker import RolloutWorker
from galahad.sim.simulators import FastSimulator
from tests.fake_world import FakeSimulator
from tests.shared_worlds import sharing_worlds


def first_episode(config, real=False):
    """The record of the run's first episode, and what its manifest would say."""
    with sharing_worlds() if real else mock.patch.object(FastSimulator, "open", FakeSimulator.open):
        runner = RolloutWorker(config)
        setup = runner.readiness().setup
        [record] = runner.run(GroupJob(group_episodes(make_plan(config))[0], setup)).records
    assert record.meta.status == "ok", record.meta.error
    return record, setup
