"""The policy's view in a clip is what a policy was really given. It runs in the fake world."""

import numpy as np
import pytest

import galahad
from galahad.analysis.results import load_results
from galahad.sim.replay import Replayer
from galahad.video.layout import FrameLayout
from galahad.video.rendering import EpisodeFrames, render_frames
from galahad.video.selection import select
from tests.command import DEMO_CELL, FAKE, SHORT, USER_OPTIONS
from tests.fake_world import FakeSimulator

pytestmark = pytest.mark.slow
ODD = ("env.flip=none", "env.channels=bgr", "env.swap_cameras=true", "env.render_size=32")


@pytest.mark.parametrize("more", [("env.resize=24",), ("probe=occ",)])
def test_each_frame_has_the_images_of_the_last_query(more, tmp_path):
    seen = {}

    def policy(observation):
        seen[observation.step] = np.hstack([*map(observation.image, ("agentview", "wrist"))])
        return np.tile([0.5, -0.5, 0, 0, 0, 0, -1], (10, 1))

    overrides, run = [*FAKE, *DEMO_CELL, *SHORT, *ODD, *more], tmp_path / "run"
    galahad.Evaluator(overrides, config_dirs=[USER_OPTIONS], quiet=True).run(policy, out=run)
    (take,) = select(load_results([run])).episodes
    footage = EpisodeFrames.of(take, tmp_path / "footage", policy_view=True)
    framing = render_frames(Replayer(FakeSimulator()), [footage], 128, {0, 15})
    for row in (0, 15):
        assert np.array_equal(footage.views(row), seen[max(step for step in seen if step <= row)])
    page = FrameLayout([footage], framing, "")
    left, _, right, under = page.panels[0]
    width = right - left
    chart = (left + 0.7 * width, under + 0.12 * width, right, under + 0.43 * width)
    ink = [(np.array(page.frame(row).crop(chart)) < 60).sum() for row in (0, 15)]
    assert ink[0] == 0 < ink[1]
