"""With default settings, a plain function gets the episode that openpi's own loop would give it."""

import contextlib

import numpy as np
import pytest

import galahad
from galahad.policies.base import Finish
from galahad.sim.simulators import FastSimulator, StockSimulator
from galahad.tasks.catalog import find_task, task_names
from galahad.tasks.installation import import_libero_envs
from tests.command import all_inline
from tests.sim.episodes import rough_actions

pytestmark = pytest.mark.simulator

BUDGETS = {"libero_spatial": 220, "libero_object": 280, "libero_goal": 300, "libero_10": 520}
OPEN = [0.0] * 6 + [-1.0]
IN_CI = ("libero_goal", "put_the_bowl_on_top_of_the_cabinet")


def first_query_in_libero(suite, name):
    """In a new env with seed 7, under MuJoCo 3.2's collisions."""
    envs = import_libero_envs()
    from libero.libero import benchmark
    from robosuite.utils.transform_utils import quat2axisangle

    tasks = benchmark.get_benchmark_dict()[suite]()
    index = tasks.get_task_names().index(name)
    env = envs.OffScreenRenderEnv(
        bddl_file_name=tasks.get_task_bddl_file_path(index), camera_heights=256, camera_widths=256
    )
    flag = '<option><flag nativeccd="disable"/></option></mujoco>'
    env.env.set_xml_processor(lambda xml: xml.replace("</mujoco>", flag))
    env.seed(7)
    env.reset()
    env.set_init_state(tasks.get_task_init_states(index)[0])
    for _ in range(10):
        seen = env.step(OPEN)[0]
    env.close()
    rotation = quat2axisangle(seen["robot0_eef_quat"])
    state = np.concatenate([seen["robot0_eef_pos"], rotation, seen["robot0_gripper_qpos"]])
    images = [seen[f"{each}_image"][::-1, ::-1] for each in ("agentview", "robot0_eye_in_hand")]
    return tasks.get_task(index).language, BUDGETS[suite], images, state


def first_query_in_galahad(suite, name, folder):
    seen = []

    def policy(observation):
        images = [observation.image(camera) for camera in ("agentview", "wrist")]
        seen.append((observation.instruction, observation.max_steps, images, observation.state))
        return Finish(False)

    settings = {"task.suite": suite, "task.names": [name], "swap": "none", "env.seed": 7}
    with all_inline():
        galahad.evaluate(policy, settings | {"audit": "none", "wandb": "disabled"}, folder)
    return seen[0]


@pytest.mark.parametrize(
    ("suite", "name"),
    [
        pytest.param(suite, name, marks=() if (suite, name) == IN_CI else pytest.mark.long)
        for suite in BUDGETS
        for name in task_names(suite)
    ],
)
def test_the_first_query_is_that_of_openpis_loop(suite, name, tmp_path):
    sentence, budget, images, state = first_query_in_galahad(suite, name, tmp_path / "run")
    expected = first_query_in_libero(suite, name)
    assert (sentence, budget) == expected[:2]
    np.testing.assert_array_equal(images, expected[2])
    np.testing.assert_allclose(state, expected[3], rtol=0, atol=1e-15)


def test_each_kind_of_collisions_is_its_own_physics_and_the_same_in_both_simulators():
    task, start = find_task("libero_goal", "turn_on_the_stove"), (0, 7, 3, OPEN)

    def end_state(world, collisions, actions):
        world.use_collisions(collisions)
        world.start(*start)
        for action in actions:
            world.step(action)
        return world.state().tobytes()

    with contextlib.closing(FastSimulator().open(task)) as fast:
        fast.start(*start)
        actions = rough_actions(fast, 40, seed=0)
        libccd, native, again = (
            end_state(fast, each, actions) for each in ("libccd", "native", "libccd")
        )
    assert libccd == again != native
    with contextlib.closing(StockSimulator().open(task)) as stock:
        assert end_state(stock, "libccd", actions) == libccd
