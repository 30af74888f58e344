"""Both simulators against unmodified LIBERO, bit for bit: states, observations and pixels."""

import contextlib
import random

import numpy as np
import pytest

from galahad.sim.simulators import FastSimulator, StockSimulator
from galahad.tasks.catalog import find_task, task_names
from tests.sim.episodes import (
    Script,
    assert_same_bits,
    obedient_actions,
    play_in_libero,
    play_in_world,
    rough_actions,
)

pytestmark = pytest.mark.simulator

MAIN_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
WITH_FIXTURES = [
    ("libero_goal", "turn_on_the_stove"),  # A cabinet, a glass rack and a stove that mirrors.
    ("libero_spatial", "in_the_top_drawer"),  # A drawer that each reset opens at random.
    ("libero_10", "both_moka_pots"),  # A burner that glows from the start.
]
BEYOND_THE_MAIN_SUITES = [
    "libero_90",
    "libero_10_object",
    "libero_goal_swap",
    "libero_object_task",
    "libero_spatial_lan",
]


def drawn_from(suite):
    return suite, random.Random(suite).choice(task_names(suite))


def opened(simulator, task):
    return contextlib.closing(simulator().open(task))


def play_another_episode(world):
    world.start(3, 99, 2, [0, 0, 0, 0, 0, 0, 1])
    rough_actions(world, 15, seed=1)


def scripted_then_rough(task, scripted_steps, rough_steps, frame_every, collisions="libccd"):
    """The script; the bodies that the robot touches in it; and whether it grasps one."""
    start, scripted = obedient_actions(task, scripted_steps, collisions=collisions)
    with opened(FastSimulator, task) as world:
        world.use_collisions(collisions)
        world.start(*start)
        for action in scripted:
            world.step(action)
        actions = np.concatenate([scripted, rough_actions(world, rough_steps, seed=0)])
        world.start(*start)
        rest, touched, grasped = world.snapshot().body_pos[:, 2], set(), False
        for action in actions:
            world.step(action)
            now = world.snapshot()
            touched |= touched_by_robot(world)
            grasped |= any(now.finger_contact.all(axis=1) & (now.body_pos[:, 2] > rest + 0.03))
    frame_rows = range(0, len(actions) + 1, frame_every)
    return Script(task, start, actions, frame_rows, collisions=collisions), touched, grasped


def touched_by_robot(world):
    pairs = world._data.contact.geom
    return {
        world.body_names[world._bodies.body_of_geom[other]]
        for geom, other in (*pairs, *pairs[:, ::-1])
        if world._model.geom(geom).name.startswith(("robot0", "gripper0"))
        and world._bodies.body_of_geom[other] >= 0
    }


def check_fast(script, expected):
    with opened(FastSimulator, script.task) as world:
        assert_same_bits(play_in_world(world, script), expected)
    with opened(FastSimulator, script.task) as world:
        for _settled_before in (False, True):
            play_another_episode(world)
            assert_same_bits(play_in_world(world, script.without_frames()), expected)


@pytest.mark.parametrize(("suite", "name"), WITH_FIXTURES)
@pytest.mark.parametrize("collisions", ["libccd", "native"])
@pytest.mark.long
def test_rough_motion_among_fixtures_alone_and_after_other_episodes(suite, name, collisions):
    script, touched, _ = scripted_then_rough(find_task(suite, name), 1, 80, 27, collisions)
    assert touched & set(script.task.problem.fixtures)
    expected = play_in_libero(script)
    check_fast(script, expected)
    with opened(StockSimulator, script.task) as world:
        assert_same_bits(play_in_world(world, script.without_frames()), expected)
        play_another_episode(world)
        assert_same_bits(play_in_world(world, script), expected)


def test_a_grasp_in_a_drawn_task():
    task = find_task(*drawn_from("libero_object"))
    script, _, grasped = scripted_then_rough(task, 130, 0, frame_every=30)
    assert grasped
    expected = play_in_libero(script)
    assert expected[-1]["success"]
    check_fast(script, expected)


@pytest.mark.long
@pytest.mark.parametrize(
    ("suite", "name"),
    [(suite, name) for suite in MAIN_SUITES for name in task_names(suite)]
    + [drawn_from(suite) for suite in BEYOND_THE_MAIN_SUITES],
)
def test_every_task(suite, name, record_property):
    script, touched, grasped = scripted_then_rough(find_task(suite, name), 100, 90, frame_every=20)
    assert touched
    assert grasped or suite != "libero_object"
    record_property("grasp", grasped)
    record_property("fixture", bool(touched & set(script.task.problem.fixtures)))
    record_property("steps", len(script.actions))
    expected = play_in_libero(script)
    with opened(FastSimulator, script.task) as world:
        play_another_episode(world)
        assert_same_bits(play_in_world(world, script), expected)


@pytest.mark.long
def test_a_sliver_that_snapping_turns_round_is_drawn_as_libero_draws_it():
    """At row 22 one lies on a sample of agentview's pixel (227, 66), in a link that is clipped."""
    task = find_task("libero_object", "milk")
    script = Script(task, *obedient_actions(task, 22, trial=1), frame_rows=range(22, 23))
    with opened(FastSimulator, task) as world:
        assert_same_bits(play_in_world(world, script), play_in_libero(script))


@pytest.mark.long
@pytest.mark.parametrize(("suite", "name"), WITH_FIXTURES + list(map(drawn_from, MAIN_SUITES)))
def test_every_frame(suite, name):
    """A fault of culling may touch one pixel in hundreds of frames, which a sample would miss."""
    script, _, _ = scripted_then_rough(find_task(suite, name), 100, 90, frame_every=1)
    with opened(FastSimulator, script.task) as world:
        assert_same_bits(play_in_world(world, script), play_in_libero(script))


def test_the_comparison_sees_one_bit():
    row = {"state": np.array([1.0, 0.0])}
    for other in ([np.nextafter(1, 2), 0.0], [1.0, -0.0]):
        with pytest.raises(AssertionError, match="state differs"):
            assert_same_bits([row], [{"state": np.array(other)}])
