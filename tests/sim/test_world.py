"""What a World promises, under both `sim` options."""

import contextlib

import numpy as np
import pytest

from galahad.errors import GalahadError, InputError
from galahad.sim.simulators import FastSimulator, StockSimulator
from galahad.sim.world import CAMERAS
from galahad.tasks.catalog import find_task
from tests.command import DEMO_CELL, SHORT, inline_run, rows_of

pytestmark = pytest.mark.simulator

REST = np.zeros(7)
SIZE = 256


@pytest.fixture(scope="module")
def worlds():
    task = find_task("libero_object", "milk")
    with (
        contextlib.closing(FastSimulator().open(task)) as fast,
        contextlib.closing(StockSimulator().open(task)) as stock,
    ):
        yield {"fast": fast, "stock": stock}


@pytest.fixture(params=["fast", "stock"])
def world(request, worlds):
    return worlds[request.param]


def test_before_settling_the_state_is_the_stored_row(world):
    world.start(7, 0, 0, REST)
    assert np.array_equal(world.state(), world.task.init_states[7])


def test_an_episode_can_outlast_robosuites_horizon(world):
    world.start(0, 0, 0, REST)
    world._env.timestep = 995  # Spares the stock path a thousand steps.
    for _ in range(10):
        world.step(REST)
    assert world.state()[0] - world.task.init_states[0][0] == pytest.approx(10 / 20)


def test_a_reset_that_keeps_failing_ends_in_a_named_error(world, monkeypatch):
    from robosuite.utils.errors import RandomizationError

    from galahad.sim.libero_world import MAX_RESET_ATTEMPTS

    attempts = []

    def fail():
        attempts.append(None)
        raise RandomizationError("no room")

    monkeypatch.setattr(world._env, "hard_reset", False)  # Spares ten compilings.
    monkeypatch.setattr(world._env, "_reset_internal", fail)
    with pytest.raises(GalahadError, match="could not lay out pick_up_the_milk"):
        world.start(0, 0, 0, REST)
    assert len(attempts) == MAX_RESET_ATTEMPTS


def test_any_other_failure_of_a_reset_is_not_swallowed(world, monkeypatch):
    monkeypatch.setattr(world._env, "hard_reset", False)
    monkeypatch.setattr(world._env, "_reset_internal", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        world.start(0, 0, 0, REST)


@pytest.mark.parametrize(
    "bad", [("in", "mlik_1", "basket_1"), ("astride", "milk_1", "basket_1"), ("in", "milk_1")]
)
def test_a_bad_predicate_raises_even_after_a_false_one(world, bad):
    with pytest.raises(InputError, match="can't evaluate"):
        world.holds((*world.task.goal, bad))


class TestPictures:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def settled(worlds):
        for each in worlds.values():
            each.start(0, 0, 5, REST)

    @pytest.mark.parametrize("camera", CAMERAS)
    def test_two_open_worlds_draw_the_same(self, worlds, camera):
        for kind, size in [("render", 97), ("render", 512), ("depth", 256), ("segmentation", 256)]:
            fast, stock = (getattr(each, kind)(camera, size) for each in worlds.values())
            assert np.array_equal(fast, stock), kind
            assert len(np.unique(fast)) > 3

    @pytest.mark.parametrize("camera", CAMERAS)
    def test_depth_and_calibration_put_each_mask_on_its_body(self, worlds, camera):
        world = worlds["fast"]
        points, labels = points_seen(world, camera)
        seen = [index for index in np.unique(labels) if index >= 0]
        assert len(seen) == len(world.body_names) or camera == "wrist"
        for index in seen:
            corners = np.concatenate([box.corners for box in world.boxes(world.body_names[index])])
            low, high = corners.min(axis=0) - 0.01, corners.max(axis=0) + 0.01
            own = points[labels == index]
            assert np.all((low < own) & (own < high), axis=1).mean() > 0.85, world.body_names[index]

    def test_the_floor_lies_at_height_zero(self, worlds):
        points, labels = points_seen(worlds["fast"], "agentview")
        nearest_rows = points[-20:][labels[-20:] == -1]
        assert np.abs(nearest_rows[:, 2]).max() < 0.001

    def test_projecting_undoes_seeing(self, worlds):
        points, _ = points_seen(worlds["fast"], "wrist")
        projected = worlds["fast"].calibration("wrist", SIZE).project(points[40, 200])
        assert projected[:2] == pytest.approx([200, 40])

    def test_a_mistyped_camera_is_named(self, world):
        with pytest.raises(InputError, match="Did you mean wrist"):
            world.render("wirst", SIZE)


def points_seen(world, camera):
    """(rows, columns, 3) world points, and each one's body, for an upright image."""
    calibration = world.calibration(camera, SIZE)
    rows, columns = np.indices((SIZE, SIZE))
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(calibration.intrinsics).T
    local = rays * world.depth(camera, SIZE)[::-1, :, None]
    pose = calibration.camera_to_world
    return local @ pose[:3, :3].T + pose[:3, 3], world.segmentation(camera, SIZE)[::-1]


def test_a_run_has_the_same_bytes_under_both_options(tmp_path):
    for sim in ("fast", "stock"):
        inline_run(tmp_path / sim, *DEMO_CELL, *SHORT, f"sim={sim}")
    (fast,), (stock,) = (rows_of(tmp_path / sim) for sim in ("fast", "stock"))
    assert fast["status"] == "ok"
    assert fast == stock  # With the checksum of the episode's files.
