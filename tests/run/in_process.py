"""Episodes run in the test's own process. With "sim=fake", one takes milliseconds."""

import functools
import json

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.experiment.plan import group_episodes, make_plan
from galahad.run.groups import GroupJob
from galahad.run.worker import RolloutWorker
from galahad.scoring.score import make_row, score
from tests.command import DEMO_CELL, USER_OPTIONS


def plan(*overrides):
    return make_plan(compose(overrides, [USER_OPTIONS]))


class Played:
    def __init__(self, record, config):
        self.meta, self.trace, self.record, self._config = record.meta, record.trace, record, config
        self.row = self.scored_by(config.choices["detector"])

    def scored_by(self, name):
        detector = build(_detector_option(name), "detector")
        scores = score(self.meta, self.trace, detector, self._config.thresholds)
        return make_row(self.meta, scores, "")

    @property
    def heard(self):
        return json.loads(self.record.attachments["heard.json"])


def play_all(*overrides):
    config = compose(["env.settle_steps=10", *overrides], [USER_OPTIONS])
    runner = RolloutWorker(config)
    setup = runner.readiness().setup
    results = [runner.run(GroupJob(group, setup)) for group in group_episodes(make_plan(config))]
    return [Played(record, config) for result in results for record in result.records]


def play(*overrides):
    """The demo cell."""
    (played,) = play_all(*DEMO_CELL, *overrides)
    return played


@functools.cache
def _detector_option(name):
    return compose([f"detector={name}"]).detector
