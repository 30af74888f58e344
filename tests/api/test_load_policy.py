"""A loaded policy plays the episodes of its option: alone, wrapped, and from an env."""

import functools

import numpy as np
import pytest

import galahad
from galahad.errors import GalahadError, InputError
from galahad.records.run import Run
from tests.command import USER_OPTIONS

SCENE = ["sim=fake", "task.names=[milk]", "task.trials=1", "env.max_steps=14"]
SWITCH = ["swap.to=butter_1", "swap.step=4"]
RUN = ["executor=inline", "audit=none"]


def load(name="particular", *overrides):
    return galahad.load_policy(name, overrides, config_dirs=[USER_OPTIONS], quiet=True)


def played(policy, out, *overrides):
    arguments = [*SCENE, *SWITCH, *RUN, *overrides]
    with galahad.Evaluator(out=out, config_dirs=[USER_OPTIONS], quiet=True) as evaluator:
        return Run(evaluator.run(policy, arguments, out).folder)


def actions(run):
    (row,) = run.rows()
    assert row.status == "ok", row.error
    return run.trace(row.episode_id).actions


def drive(env, policy):
    (observation, info), done = env.reset(seed=0), False
    while not done:
        observation, _, terminated, truncated, info = env.step(policy.act(observation))
        done = terminated or truncated
    env.close()
    return info


class Silent:
    """It passes on no reset and no event."""

    def __init__(self, policy):
        self.policy = policy

    def act(self, observation):
        return self.policy.act(observation)


class Forwarding(Silent):
    def reset(self, seed):
        self.policy.reset(seed)

    def notify(self, event):
        self.policy.notify(event)


WRAPPERS = {
    "plain": lambda policy: policy,
    "function": lambda policy: lambda observation: policy.act(observation),
    "method": lambda policy: policy.act,
    "partial": lambda policy: functools.partial(lambda inner, seen: inner(seen), policy),
    "silent": Silent,
    "forwarding": Forwarding,
    "nested": lambda policy: Silent(Forwarding(policy)),
}


@pytest.fixture(scope="module")
def by_name(tmp_path_factory):
    return played("particular", tmp_path_factory.mktemp("named") / "run")


@pytest.mark.parametrize("kind", WRAPPERS)
def test_it_plays_the_episodes_of_its_option(by_name, kind, tmp_path):
    run = played(WRAPPERS[kind](load()), tmp_path / "run")
    np.testing.assert_array_equal(actions(run), actions(by_name))
    assert run.manifest.contract["values"] == by_name.manifest.contract["values"]
    assert (run.manifest.serving["weights"] == "fixed") == (kind == "plain")


@pytest.mark.parametrize(
    "keys", ["swap=at_step", "swap=placebo", "swap.queue=drain", "latency.steps=1 latency.mode=rtc"]
)
def test_it_drives_an_env_as_it_plays_a_run(keys, tmp_path):
    policy = load("particular", *keys.split())
    env = galahad.make_env([*SCENE, *SWITCH], policy=policy, record=tmp_path / "env")
    assert set(env.observation_space) == {"state", "instruction", "agentview"}
    info, run = drive(env, policy), played("particular", tmp_path / "run", *keys.split())
    np.testing.assert_array_equal(actions(Run(tmp_path / "env")), actions(run))
    assert info["verdict"] == run.rows()[0].verdict


def test_a_wrapped_script_is_still_marked_as_one(tmp_path):
    run = played(Silent(load("obedient")), tmp_path / "wrapped")
    np.testing.assert_array_equal(actions(run), actions(played("obedient", tmp_path / "named")))
    assert run.rows()[0].scripted and run.rows()[0].privileged


def test_so_is_one_that_drives_an_env(tmp_path):
    policy = load("idle")
    drive(galahad.make_env([*SCENE, *SWITCH], policy=policy, record=tmp_path), policy)
    assert Run(tmp_path).rows()[0].scripted


def test_another_contract_is_refused_and_another_protocol_is_not(tmp_path):
    policy = load()
    for key in ("env.render_size=64", "env.gripper=as_is", "env.chunk_size=2"):
        named = key.partition("=")[0]
        with pytest.raises(InputError, match=f"{named} is .*load_policy"):
            played(Silent(policy), tmp_path / named, key)
        with pytest.raises(InputError, match=f"{named} is .*load_policy"):
            galahad.make_env([*SCENE, key], policy=policy)
    assert len(actions(played(policy, tmp_path / "short", "env.max_steps=6"))) == 6
    larger = played(load("particular", "env.render_size=64"), tmp_path / "larger")
    assert larger.manifest.contract["values"]["render_size"] == 64


def test_it_never_answers_where_its_contract_is_not_in_force(tmp_path):
    hidden = {"policy": load()}
    played(hidden["policy"], tmp_path / "first")
    with pytest.raises(GalahadError, match="had not found it"):
        played(lambda observation: hidden["policy"].act(observation), tmp_path / "hidden")
    env = galahad.make_env(SCENE, cameras=["agentview"], config_dirs=[USER_OPTIONS])
    with env, pytest.raises(InputError, match="policy=policy"):
        hidden["policy"].act(env.reset()[0])


def test_a_global_of_the_same_name_as_an_attribute_is_not_taken_for_it(tmp_path, monkeypatch):
    class Still:
        def act(self, observation):
            return np.zeros((observation.chunk_size, 7))

    monkeypatch.setitem(globals(), "policy", load())
    assert played(Silent(Still()), tmp_path / "run").manifest.contract["name"] == "libero"


def test_a_wrapper_with_a_queue_of_its_own_is_refused(tmp_path):
    class Queues(Silent):
        queue = ()

        def act(self, observation):
            first, *self.queue = self.queue or self.policy.act(observation)
            return first

    with pytest.raises(InputError, match="def notify"):
        played(Queues(load()), tmp_path / "run")


def test_one_loaded_policy_drives_one_env_at_a_time():
    policy = load()
    with (
        galahad.make_env(SCENE, policy=policy) as one,
        galahad.make_env(SCENE, policy=policy) as two,
    ):
        observation, _ = one.reset()
        two.reset()
        with pytest.raises(InputError, match="another episode"):
            one.step(policy.act(observation))
    with pytest.raises(InputError, match="expert=True"):
        galahad.make_env(SCENE, policy=load("obedient"))
