"""The fake world must be good enough for the tests that rest on it."""

import numpy as np
import pytest

from galahad.tasks.catalog import find_task, select_tasks
from tests.command import DEMO_CELL, fake, fake_run, galahad, rows_of, tree_bytes
from tests.fake_world import FakeWorld
from tests.run.in_process import play

pytestmark = pytest.mark.slow


def started(task, trial=0, env_seed=0):
    world = FakeWorld(task)
    world.start(trial, env_seed, 2, [0] * 7)
    return world


@pytest.mark.parametrize("suite", ["libero_object", "libero_goal", "libero_spatial", "libero_10"])
def test_every_task_opens_with_its_goal_unmet(suite):
    for task in select_tasks(suite, None):
        world = started(task)
        assert not world.holds(task.goal), task.name
        assert world.state().shape == task.init_states[0].shape
        assert all(world.boxes(name) for name in world.body_names + world.region_names)


def test_the_layout_follows_the_trial_and_the_seed_alone():
    task = find_task("libero_object", "milk")
    used = started(task, trial=3)
    used.step(np.ones(7))
    used.start(0, 0, 2, [0] * 7)
    assert np.array_equal(used.state(), started(task).state())
    assert not np.array_equal(used.state(), started(task, trial=1).state())
    assert not np.array_equal(used.state(), started(task, env_seed=1).state())


def test_masks_and_depth_agree_with_the_calibration():
    world = started(find_task("libero_object", "milk"))
    (box,) = world.boxes("milk_1")
    top = box.center + box.half_size * [0, 0, 1]
    column, row, depth = world.calibration("agentview", 128).project(top)
    pixel = round(row), round(column)
    assert world.segmentation("agentview", 128)[::-1][pixel] == world.body_names.index("milk_1")
    assert world.depth("agentview", 128)[::-1][pixel] == pytest.approx(depth)
    before = world.render("agentview", 128)
    world.step(np.ones(7))
    assert not np.array_equal(before, world.render("agentview", 128))


@pytest.mark.parametrize(
    ("policy", "verdict"),
    [("obedient", "COMPLETED_B"), ("stubborn", "KEPT_A"), ("clutch", "GRASPED_B")],
)
def test_scripted_policies_earn_their_verdicts(policy, verdict):
    assert play("sim=fake", f"policy={policy}").row.verdict == verdict


def test_a_run_is_the_same_inline_and_in_real_workers(tmp_path):
    fake_run(tmp_path / "inline", *DEMO_CELL)
    galahad(*fake(*DEMO_CELL, "executor=local"), f"hydra.run.dir={tmp_path / 'local'}")
    assert rows_of(tmp_path / "inline")[0]["verdict"] == "COMPLETED_B"
    assert tree_bytes(tmp_path / "inline") == tree_bytes(tmp_path / "local")
