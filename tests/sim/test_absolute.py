"""Actions that are poses: in both simulators, in the loop, and in all that replays a record."""

import contextlib

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from galahad.analysis.results import load_results
from galahad.errors import GalahadError, InputError
from galahad.export.lerobot_dataset import _action_names, ended_episodes
from galahad.records.audit import read_audit
from galahad.records.run import Run
from galahad.sim import transforms
from galahad.sim.replay import Replayer
from galahad.sim.simulators import StockSimulator
from galahad.sim.world import RobotState
from galahad.tasks.catalog import find_task
from tests.command import DEMO_CELL, USER_OPTIONS, fake_run, inline_run
from tests.policies.remote.support import option
from tests.run.in_process import play, play_all
from tests.shared_worlds import shared_world, sharing_worlds
from tests.sim.episodes import ROBOT_PARTS, Script, assert_same_bits, play_in_libero, play_in_world

POSER = ("policy=poser", "env=xvla", "env.chunk_size=4", "env.max_steps=16")
RESTING = ("policy.finish_at=4", "swap.step=12", "swap.on_old_goal=continue")


def test_rot6d_gives_the_rotation_whose_columns_it_names_however_they_are_skewed():
    generator = np.random.default_rng(0)
    truth = Rotation.random(200, generator).as_matrix()
    truth[0] = np.diag([1.0, -1, -1])  # The hand's usual half turn.
    first, second = truth[:, :, 0], truth[:, :, 1]
    positions, grips = generator.normal(size=(200, 3)), generator.uniform(size=200)
    actions = np.column_stack([positions, 3 * first, 0.5 * second + 0.2 * first, grips])
    sent = option("env", "xvla").to_simulator(actions)
    np.testing.assert_allclose(Rotation.from_rotvec(sent[:, 3:6]).as_matrix(), truth, atol=1e-12)
    assert np.array_equal(sent[:, :3], positions)
    assert np.array_equal(sent[:, 6], np.where(grips > 0.5, 1, -1))


@pytest.mark.parametrize("columns", [[0, 0, 0, 0, 1, 0], [1, 0, 0, 2, 0, 0]])
def test_rot6d_that_is_no_rotation_is_an_error(columns):
    with pytest.raises(GalahadError, match="no rotation"):
        option("env", "xvla").to_simulator(np.array([[0, 0, 1, *columns, 0]], float))


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"control": "delta"}, "needs env.control=absolute"), ({"rotation_scale": 2}, "must be 1")],
)
def test_keys_that_contradict_each_other_are_refused(changes, words):
    with pytest.raises(InputError, match=words):
        option("env", "xvla", **changes)


@pytest.mark.parametrize("policy", ["idle", "random", "obedient"])
def test_a_policy_of_deltas_is_refused(policy):
    with pytest.raises(InputError, match=r"gives deltas.*env\.control=delta"):
        play("sim=fake", "env.control=absolute", f"policy={policy}")


def test_poses_are_recorded_as_the_simulator_got_them_and_have_no_range():
    played = play("sim=fake", *POSER)
    assert played.meta.control == "absolute" and played.trace.actions.shape == (16, 7)
    assert played.trace.actions[0, :3] == pytest.approx(played.trace.eef[0] + [0.1, 0, 0])
    assert played.trace.eef[-1] - played.trace.eef[0] == pytest.approx([0.25, 0, 0], abs=0.05)
    assert played.row.action_max is None and played.row.actions_out_of_range is None


@pytest.mark.parametrize(
    "overrides", [["policy.size=7"], ["env.action_layout=axis_angle"]], ids=["7", "10"]
)
def test_a_chunk_of_the_other_layout_is_an_error_that_names_the_key(overrides):
    row = play("sim=fake", *POSER, *overrides).row
    assert row.status == "error" and "env.action_layout" in row.error


def test_a_policy_that_finishes_before_its_turn_rests_where_it_is_in_every_condition():
    played = play_all(*DEMO_CELL, "sim=fake", *POSER, *RESTING, "counterfactual=true")
    assert len(played) == 3
    for each in played:
        assert each.row.status == "ok", each.row.error
        actions, eef = each.trace.actions, each.trace.eef
        assert (actions[4:12] == [*eef[4], *actions[4, 3:6], 1]).all()
        turned = Rotation.from_rotvec(actions[3, 3:6]).inv() * Rotation.from_rotvec(actions[4, 3:6])
        assert turned.magnitude() < 1e-9


def test_the_do_nothing_probe_leaves_the_hand_where_it_is():
    trace = play("sim=fake", *POSER, "probe=do_nothing", "swap=none", "~swap.to").trace
    assert len(trace.eef) == 17 and (trace.eef == trace.eef[0]).all()


@pytest.mark.slow
def test_one_data_set_never_mixes_poses_with_deltas(tmp_path):
    fake_run(tmp_path / "poses", *DEMO_CELL, *POSER)
    fake_run(tmp_path / "deltas", *DEMO_CELL, "policy=idle", "swap.step=1", "env.max_steps=2")
    poses, deltas = (
        ended_episodes(load_results([tmp_path / each])) for each in ("poses", "deltas")
    )
    assert (_action_names(poses)[0], _action_names(deltas)[0]) == ("x", "dx")
    with pytest.raises(InputError, match="can't mix"):
        _action_names(poses + deltas)


@pytest.mark.simulator
@pytest.mark.long
def test_a_run_of_poses_passes_its_audit_and_replays_into_its_own_track(tmp_path):
    overrides = (*DEMO_CELL, *POSER, *RESTING, "env.render_size=16")
    inline_run(tmp_path, "--config-dir", USER_OPTIONS, *overrides, "audit=all")
    run = Run(tmp_path)
    (row,) = run.rows()
    trace, audit = run.trace(row.episode_id), read_audit(run, row)
    assert audit.agrees and audit.replayed and audit.drift == 0
    assert trace.eef[4, 0] - trace.eef[0, 0] > 0.03
    assert np.linalg.norm(trace.eef[12] - trace.eef[4]) < 0.02  # It swings about the pose.
    with sharing_worlds():
        assert len(list(Replayer(max_drift=1e-9).play(run, row, range(13)))) == 13


@pytest.mark.simulator
@pytest.mark.long
@pytest.mark.parametrize("settle_steps", [10, pytest.param(0, marks=pytest.mark.long)])
def test_both_simulators_equal_libero_driven_by_poses_and_go_back_to_deltas(settle_steps):
    task, generator = find_task("libero_object", "milk"), np.random.default_rng(0)
    start = (0, 7, settle_steps, [0, 0, 0, 0, 0, 0, -1])
    deltas = Script(task, start, generator.uniform(-1, 1, (3, 7)))
    world = shared_world(task)
    before = play_in_world(world, deltas)
    pose = transforms.controller_pose(RobotState(*map(before[0].get, ROBOT_PARTS)))
    moves = generator.normal([0.01, 0, -0.015, 0, 0, 0, 0], [0.01] * 3 + [0.05] * 3 + [1], (25, 7))
    poses = Script(task, start, np.append(pose, 0) + moves.cumsum(axis=0), control="absolute")
    expected = play_in_libero(poses)
    assert np.linalg.norm(expected[-1]["eef_pos"] - expected[0]["eef_pos"]) > 0.15
    with contextlib.closing(StockSimulator().open(task)) as stock:
        for each in (world, stock):
            assert_same_bits(play_in_world(each, poses), expected)
            assert_same_bits(play_in_world(each, deltas), before)


@pytest.mark.simulator
def test_the_rot6d_state_is_the_pose_of_robosuites_controller():
    world = shared_world(find_task("libero_object", "milk"))
    world.start(0, 0, 10, [0.1, 0, 0, 0.2, -0.1, 0.3, -1])
    for _ in range(5):
        world.step(np.zeros(7))
    controller = world._env.robots[0].controller
    controller.update(force=True)
    theirs = [*controller.ee_pos, *controller.ee_ori_mat[:, 0], *controller.ee_ori_mat[:, 1]]
    assert option("env", "xvla").state(world.snapshot().robot) == pytest.approx(theirs, abs=2e-3)
