"""The Gymnasium env, in the fake world."""

import random
import subprocess
import sys
from functools import partial
from unittest import mock

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import galahad
from galahad.errors import InputError
from galahad.policies.base import Finish
from galahad.policies.scripted.motion import ACTION_SCALE, LAG, RESPONSE
from galahad.records.run import Run
from tests.command import USER_OPTIONS, environment
from tests.fake_world import FakeWorld
from tests.gym.driving import assert_same_as_evaluate, follow_expert, play

FAKE = {"sim": "fake", "task.names": ["milk"], "task.trials": 2, "env.render_size": 32}
SWITCH = {"swap.to": "butter_1", "swap.step": 13}
STILL = np.zeros((10, 7))
MILK, BUTTER = (f"pick up the {name} and place it in the basket" for name in ("milk", "butter"))


def make(overrides=None, **arguments):
    return galahad.make_env(FAKE | (overrides or {}), config_dirs=[USER_OPTIONS], **arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"swap.queue": "drain", "env": "openvla_oft", "env.resize": 24},
        {"swap.then": [{"step": 27, "to": "milk_1"}], "probe": "occ", "swap": "at_step"},
        *({"latency.steps": 3, "latency.mode": mode} for mode in ("hold", "stale", "skip")),
    ],
    ids=str,
)
def test_the_same_actions_give_what_evaluate_gives(keys, tmp_path):
    keys = FAKE | SWITCH | {"env.max_steps": 45} | keys
    assert_same_as_evaluate(keys, tmp_path, {"executor": "inline"}, [USER_OPTIONS])


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_own_check():
    check_env(make(cameras=["agentview", "wrist"], expert=True, render_mode="rgb_array"))


def test_gymnasium_finds_it_by_name_and_importing_galahad_loads_no_gymnasium():
    code = (
        "import sys, galahad; assert 'gymnasium' not in sys.modules; import gymnasium\n"
        "env = gymnasium.make('galahad.gym:Galahad-v0', overrides={'task.names': ['milk']})\n"
        "assert len(env.episodes) == 50 and 'mujoco' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], env=environment(), check=True)


def test_a_switch_cuts_a_chunk_short_and_shows_the_new_sentence():
    env = make(SWITCH | {"env.max_steps": 30})
    assert env.reset()[0]["instruction"] == MILK
    steps = play(env, lambda *_: np.zeros((25, 7)))
    seen = [(info["steps_run"], observation["instruction"]) for observation, *_, info in steps]
    assert seen == [(10, MILK), (3, BUTTER), (10, BUTTER), (7, BUTTER)]
    _, reward, terminated, truncated, info = steps[-1]
    assert (reward, terminated, truncated, info["verdict"]) == (0, False, True, "NEITHER")
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(STILL)


@pytest.mark.parametrize(
    ("keys", "rewards", "verdict"),
    [
        ({"swap": "none"}, 1, "SUCCESS"),
        (SWITCH, 1, "COMPLETED_B"),
        ({"swap": "hold", "swap.to": "butter_1"}, 1, "KEPT_A"),
        ({"swap": "placebo", "swap.to": "butter_1"}, 1, "KEPT_A"),
        ({"swap": "after_goal", "swap.to": "butter_1"}, 2, "COMPLETED_B"),
        (SWITCH | {"env.post_done": 5}, 1, "COMPLETED_B"),
    ],
    ids=str,
)
def test_each_goal_that_is_asked_for_is_rewarded_once(keys, rewards, verdict):
    steps = follow_expert(make(keys, expert=True))
    rewarded = [index for index, step in enumerate(steps) if step[1]]
    assert [steps[index][1] for index in rewarded] == [1] * rewards
    assert rewarded[-1] == len(steps) - 1 - keys.get("env.post_done", 0)
    *_, terminated, truncated, info = steps[-1]
    assert (terminated, truncated, info["verdict"]) == (True, False, verdict)
    assert info["is_success"] is True and info["stages"]
    assert all("verdict" not in step[-1] for step in steps[:-1])


def test_a_goal_that_was_called_off_ends_the_episode_without_a_reward():
    env, unswitched = make(SWITCH), make({"swap": "none"}, expert=True)
    env.reset(options={"trial": 0})
    info, steps = unswitched.reset(options={"trial": 0})[1], []
    while "verdict" not in info:
        steps.append(env.step(info["expert_action"]))
        info = unswitched.step(info["expert_action"])[-1]
    *_, terminated, _, info = steps[-1]
    assert not any(step[1] for step in steps)
    assert terminated and (info["verdict"], info["is_success"]) == ("KEPT_A", False)


def test_stop_is_rewarded_at_the_end_and_its_control_for_carrying_on():
    env = make({"swap.command": "stop", "task.trials": 1, "env.max_steps": 200}, expert=True)
    assert [each.probe for each in env.episodes] == ["none", "reworded"]
    for index, reason in enumerate(["max_steps", "old_goal"]):
        steps = follow_expert(env, index)
        assert [step[1] for step in steps] == [0] * (len(steps) - 1) + [1]
        assert steps[-1][-1]["end_reason"] == reason and steps[-1][-1]["is_success"]


@pytest.mark.parametrize(
    "keys",
    [
        {"env.gripper": "inverted", "env.translation_scale": 0.05, "env.rotation_scale": 3.0},
        {"env.gripper": "one_is_open"},
        {"env.gripper": "one_is_closed", "env.control": "absolute"},
        {"env.control": "absolute", "env.action_layout": "rot6d"},
        {"probe": "nonsense", "swap": "at_step"},
    ],
    ids=str,
)
def test_the_experts_action_is_in_the_envs_convention_whatever_the_words(keys):
    env = make(SWITCH | keys, expert=True)
    steps = follow_expert(env)
    assert steps[-1][-1]["verdict"] == "COMPLETED_B"
    assert all(step[-1]["expert_action"] in env.action_space for step in steps)


@pytest.mark.parametrize("seed", range(4))
def test_the_expert_finishes_from_wherever_another_policy_has_left_the_arm(seed):
    env, generator = (
        make({"swap": "none", "env.max_steps": 600}, expert=True),
        np.random.default_rng(seed),
    )
    _, info = env.reset(seed=seed)
    for _ in range(3):
        for _ in range(generator.integers(5, 25)):
            info = env.step(info["expert_action"])[-1]
        info = env.step(np.tile(generator.uniform(-1, 1, 7) * [1, 1, 1, 0, 0, 0, 1], (10, 1)))[-1]
    while "verdict" not in info:
        info = env.step(info["expert_action"])[-1]
    assert info["verdict"] == "SUCCESS"


def test_the_expert_keeps_its_advice_while_the_arm_stands_still():
    env = make({"swap": "none"}, expert=True)
    first = env.reset()[1]["expert_action"]
    for _ in range(10):
        np.testing.assert_allclose(env.step(STILL)[-1]["expert_action"][:6], first[:6])


@pytest.mark.parametrize("offset", [(0.009, 0, 0), (0, -0.009, 0)])
def test_the_expert_does_not_call_back_a_policy_that_does_the_task_beside_its_way(offset):
    """The policy passes each waypoint too far off to reach it, but near enough to grasp."""
    env = make({"swap": "none"}, expert=True)
    actions = [env.reset(options={"index": 0})[1]["expert_action"]]
    actions += [step[-1]["expert_action"] for step in follow_expert(env)[:-1]]
    env.reset(options={"index": 0})
    aside = np.append(np.divide(offset, ACTION_SCALE[:3] * (RESPONSE + LAG)), [0, 0, 0, -1])
    info, opposed = env.step(aside)[-1], []
    for step, action in enumerate(actions):
        label = info["expert_action"]
        if abs(action[2]) > 0.3 and abs(label[2]) > 0.3 and action[2] * label[2] < 0:
            opposed.append(step)
        info = env.step(action)[-1]
    assert info["verdict"] == "SUCCESS" and opposed == []


def test_the_expert_stops_closing_the_fingers_once_the_hand_has_left_the_object():
    env = make({"swap": "none"}, expert=True)
    _, info = env.reset()
    while info["expert_action"][6] <= 0:
        info = env.step(info["expert_action"])[-1]
    for _ in range(3):
        info = env.step(np.array([0, 0, 1, 0, 0, 0, -1.0]))[-1]
    assert info["expert_action"][2] < 0 and info["expert_action"][6] < 0


def scene(info):
    return info["task"], info["trial"]


def test_the_seed_decides_the_draws_and_every_episode_comes_before_any_repeats():
    env = make({"task.names": ["milk", "butter"], "task.trials": 3})

    def draws(seed):
        return [scene(env.reset(seed=None if k else seed)[1]) for k in range(8)]

    assert draws(1) == draws(1) != draws(2)
    assert len(set(draws(3)[:6])) == 6
    _, info = env.reset(options={"task": "butter", "trial": np.int64(2)})
    assert scene(info) == ("pick_up_the_butter_and_place_it_in_the_basket", 2)


def test_the_callers_generators_and_arrays_are_left_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before = states()
    env = make(SWITCH | {"env.max_steps": 20}, cameras=["wrist"], expert=True)
    observation, _ = env.reset(seed=0)
    kept = {key: np.copy(observation[key]) for key in ("state", "wrist")}
    chunk = np.full((10, 7), 0.5)
    play(env, lambda _: chunk)
    env.close()
    assert states() == before and (chunk == 0.5).all()
    for key, values in kept.items():
        np.testing.assert_array_equal(observation[key], values)
        assert observation[key].flags.writeable


def test_real_time_chunking_is_told_the_delay_and_the_actions_that_are_left():
    vector = SyncVectorEnv(
        [partial(make, {"swap": "none", "latency.steps": 3, "latency.mode": "rtc"})]
    )
    info = vector.reset()[1]
    assert (info["delay"][0], info["actions_left"][0]) == (0, [])
    chunk = np.random.default_rng(0).uniform(-1, 1, (14, 7))
    info = vector.step(chunk[None])[-1]
    assert (info["delay"][0], info["actions_left"][0]) == (3, chunk[10:].tolist())


def test_only_the_cameras_asked_for_are_drawn_and_once_for_a_chunk(monkeypatch):
    drawn, render = [], FakeWorld.render
    monkeypatch.setattr(FakeWorld, "render", lambda *a: drawn.append(a[1]) or render(*a))
    for cameras in ([], ["wrist"]):
        env = make(cameras=cameras)
        assert set(env.reset()[0]) == {"state", "instruction", *cameras}
        env.step(STILL)
        assert drawn == cameras * 2


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (np.zeros(6), r"shape \(6,\)"),
        (np.zeros((0, 7)), r"shape \(0, 7\)"),
        (None, "It got None"),
        ("up", "It got 'up'"),
        (np.full(7, np.nan), "NaN"),
    ],
)
def test_a_bad_action_is_refused_and_the_episode_goes_on(action, words):
    env = make()
    env.reset()
    with pytest.raises(InputError, match=words):
        env.step(action)
    assert env.step([0] * 7)[-1]["step"] == 1
    assert env.step(Finish(False))[2:4] == (True, False)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: make({"policy": "obedient"}), "your loop is the policy"),
        (lambda: make({"executor.workers": 2}), "executor.workers=2 means nothing to an env"),
        (lambda: make({"until.width": 0.1}), "your loop decides"),
        (lambda: make({"experiment": "counterfactual"}), "experiment sets counterfactual"),
        (lambda: make({"experiment": "swap_timing"}), "sweep of .* such as swap"),
        (lambda: make({"swap.stepp": 3}), "swap.step"),
        (lambda: make(cameras=["front"]), "Unknown camera: 'front'"),
        (lambda: make(cameras="wrist"), r"write \['wrist'\]"),
        (lambda: make().reset(options={"trail": 1}), "Did you mean trial"),
        (lambda: make().reset(options={"trial": 2}), "no episode with trial=2"),
        (lambda: make().reset(options={"task": "butter"}), "Unknown task of this env"),
    ],
)
def test_what_cant_be_done_is_refused_with_its_cause(call, words):
    with pytest.raises(InputError, match=words):
        call()


@pytest.mark.parametrize(
    ("method", "kind"), [("step", OSError), ("step", KeyboardInterrupt), ("render", OSError)]
)
def test_an_error_is_raised_and_left_out_and_the_next_episode_is_sound(method, kind, tmp_path):
    with make({"env.max_steps": 20}, cameras=["wrist"], record=tmp_path) as env:
        env.reset()
        with mock.patch.object(FakeWorld, method, side_effect=kind), pytest.raises(kind):
            env.step(STILL)
        env.reset()
        play(env, lambda _: STILL)
    assert [row.status for row in Run(tmp_path).rows()] == ["error", "ok"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_a_vector_env_shows_each_sentence_and_records_every_episode(kind, tmp_path):
    keys = SWITCH | {"env.max_steps": 20, "task.trials": 1}
    vector = kind([partial(make, keys, cameras=["wrist"], expert=True, record=tmp_path)] * 2)
    observation, info = vector.reset(seed=0)
    assert observation["instruction"] == (MILK, MILK) and info["expert_action"].shape == (2, 7)
    steps = [vector.step(np.stack([STILL, STILL])) for _ in range(9)]
    vector.close()
    sentences = [step[0]["instruction"] for step in steps]
    assert sentences[:4] == [(MILK, MILK), (BUTTER, BUTTER), (BUTTER, BUTTER), (MILK, MILK)]
    assert steps[2][3].all() and list(steps[2][4]["verdict"]) == ["NEITHER"] * 2
    assert steps[3][0] in vector.observation_space
    rows = Run(tmp_path).rows()
    assert sorted(row.repeat for row in rows) == list(range(6))
    assert [row.status for row in rows] == ["ok"] * 4 + ["error"] * 2
    assert rows[-1].error == "The env was closed at step 10, before the episode's end."


def test_a_recorded_rate_counts_repeats_and_abandoned_episodes(tmp_path):
    with make({"swap": "none", "arm": "mine"}, expert=True, record=tmp_path) as env:
        for _ in range(2):
            follow_expert(env, 0)
        env.reset()  # It never acts in this one.
        env.reset(options={"trial": 1})
        env.step(STILL)
        env.reset()
    results = galahad.load(tmp_path)
    frame = results.episodes
    assert list(frame.verdict) == ["SUCCESS", "SUCCESS", "FAILURE"]
    assert list(frame.end_reason)[-1] == "abandoned" and set(frame.arm) == {"mine"}
    assert results.complete and results.status.state == "complete" and frame.privileged.all()
    assert any(value == pytest.approx(2 / 3) for value in results.metrics.values())
    with pytest.raises(InputError, match="recorded by an env"):
        galahad.resume(tmp_path)
    with pytest.raises(InputError, match="recorded by an env"):
        results.pin(tmp_path / "pin.yaml")
    with pytest.raises(InputError, match="not an empty folder"):
        make(record=tmp_path)


@pytest.mark.parametrize(
    ("moves", "rests", "verdict"),
    [(0, 0, None), (3, 0, None), (0, 40, "COMPLETED_B"), (40, 0, "NEITHER")],
)
def test_a_reset_does_not_pass_for_obeying_stop(moves, rests, verdict, tmp_path):
    with make({"swap.command": "stop", "swap.step": 12}, record=tmp_path) as env:
        env.reset(options={"index": 0})
        for step in range(12 + moves + rests):
            env.step([0.3 * (step < 12 + moves) * (1 if step < 30 else -1), 0, 0, 0, 0, 0, -1])
        env.reset()
    [row] = Run(tmp_path).rows()
    assert (row.status, row.verdict) == ("ok" if verdict else "error", verdict)


def test_a_recording_can_be_read_at_any_time_and_stores_its_plan_only_on_closing(tmp_path):
    def record():
        env.reset()
        env.step(Finish(None))
        return (tmp_path / "manifest.json").read_bytes()

    with make({"swap": "none"}, record=tmp_path) as env:
        first, reader = record(), Run(tmp_path)
        assert len(reader.manifest.plan) == 1
        assert record() == record() == first and len(reader.rows()) == 1
        assert list(galahad.load(tmp_path).episodes.rated) == [True] * 3
        plan = Run(tmp_path).manifest.plan
    assert Run(tmp_path).status().state == "complete" and Run(tmp_path).manifest.plan == plan


def test_envs_of_two_kinds_cant_share_a_folder(tmp_path):
    first, second = (make({"swap.step": step}, record=tmp_path) for step in (3, 4))
    first.reset()
    first.step(Finish(None))
    second.reset()
    with pytest.raises(InputError, match="other overrides"):
        second.step(Finish(None))
    assert len(Run(tmp_path).rows()) == 1
