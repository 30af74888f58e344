from unittest import mock

import numpy as np
import pytest
from PIL import Image

from galahad.config.compose import compose
from galahad.config.settings import SwapConfig
from galahad.diagnosis import policy_check
from galahad.diagnosis.machine_check import check_libero, check_mujoco
from galahad.errors import GalahadError
from galahad.experiment.plan import make_plan
from galahad.policies.base import Serving
from galahad.policies.scripted.pickers import Obedient
from galahad.records.schema import PolicyTraits
from tests.command import DEMO_CELL, USER_OPTIONS, galahad_inline
from tests.policies.remote.spies import OpenpiSpy, VlaEvalSpy
from tests.shared_worlds import sharing_worlds


class Attends:
    """Scripted: its actions depend on the named inputs, and on noise that no seed controls."""

    def __init__(self, inputs=(), noise=0.0, offset=0.0, says_seeded=False):
        self.inputs, self.noise, self.offset = inputs, noise, offset
        self.generator = np.random.default_rng(0)
        self.traits = PolicyTraits(reproducible=says_seeded)

    def reset(self, seed):
        pass

    def act(self, observation):
        seen = {camera: observation.image(camera).mean() / 255 for camera in ("agentview", "wrist")}
        seen["instruction"] = len(observation.instruction) / 100
        action = np.append(np.full(6, sum(seen[name] for name in self.inputs) / 2), -1.0)
        return action + self.offset + self.generator.normal(0, self.noise, 7)


@pytest.fixture(scope="module")
def config():
    return compose(
        [*DEMO_CELL, "sim=fake", "env.settle_steps=0", "env.render_size=16"], [USER_OPTIONS]
    )


def warnings_about(policy, config):
    with mock.patch.object(policy_check, "prepare_policy", lambda *_: (policy, Serving())):
        findings = policy_check.PolicyCheck(config, make_plan(config)[0]).answers()
    return {finding.topic for finding in findings if finding.level == "warning"}


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("ignored", [set(), {"instruction"}, {"wrist"}, {"agentview", "wrist"}])
def test_it_warns_of_an_ignored_instruction_and_of_a_blind_policy(config, ignored, noise):
    policy = Attends({"instruction", "agentview", "wrist"} - ignored, noise)
    assert warnings_about(policy, config) == (set() if ignored == {"wrist"} else ignored)


class RisesFirst(Attends):
    def act(self, observation):
        return super().act(observation) if observation.step >= 20 else [0, 0, 0.1, 0, 0, 0, -1]


@pytest.mark.parametrize("policy", [Obedient(), RisesFirst({"instruction", "agentview"})])
def test_it_has_no_warning_for_a_sound_policy(config, policy):
    assert warnings_about(policy, config) == set()


def test_it_warns_of_large_actions_a_closing_gripper_and_unseeded_noise(config):
    policy = Attends({"instruction", "agentview", "wrist"}, 0.001, offset=3, says_seeded=True)
    assert warnings_about(policy, config) == {"actions", "gripper", "seed"}


@pytest.mark.parametrize("send_state", [True, False])
@pytest.mark.simulator
def test_it_shows_what_a_vla_eval_server_gets_when_the_swap_is_at_the_start(send_state, tmp_path):
    with VlaEvalSpy(greeting={"observation_params": {"send_state": send_state}}) as spy:
        client = "policy=vla_eval", f"policy.port={spy.port}"
        config = compose([*client, *DEMO_CELL, "swap=from_start", "env.render_size=16"])
        with sharing_worlds():
            checked = policy_check.PolicyCheck(config, make_plan(config)[0])
            shown = {finding.topic: finding.text for finding in checked.inputs(tmp_path)}
            checked.answers()
    query = spy.queries[0]
    assert shown["prompt"] == repr(query.sentence) and "orange juice" in query.sentence
    assert shown["wrist"] == "not sent" and query.wrist is None
    if send_state:
        assert query.state[3] < 0, "The hand must start where vla-eval flips the quaternion."
        assert shown["state"] == " ".join(f"{value:.4f}" for value in query.state)
    else:
        assert shown["state"] == "not sent"


def pretend_installed(folder, monkeypatch, name, version):
    info = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    monkeypatch.syspath_prepend(folder)


def test_it_names_a_clash_of_libero_packages(tmp_path, monkeypatch):
    assert check_libero().level == "ok"
    pretend_installed(tmp_path, monkeypatch, "hf-libero", "0.1.4")
    finding = check_libero()
    assert finding.level == "FAILED" and "0.1.1 and hf-libero 0.1.4 clash" in finding.text


def test_another_mujoco_fails_unless_it_is_allowed(tmp_path, monkeypatch):
    assert check_mujoco(allow_other=False).level == "ok"
    pretend_installed(tmp_path, monkeypatch, "mujoco", "3.4.0")
    assert [check_mujoco(allowed).level for allowed in (False, True)] == ["FAILED", "warning"]


@pytest.mark.simulator
def test_the_command_saves_and_prints_what_the_server_got(tmp_path):
    with OpenpiSpy() as spy:
        client = "policy=openpi", f"policy.port={spy.port}"
        printed = galahad_inline("doctor", *client, *DEMO_CELL, "--out", tmp_path)
    query = spy.queries[0]
    assert np.array_equal(Image.open(tmp_path / "agentview.png"), query.agentview)
    assert np.array_equal(Image.open(tmp_path / "wrist.png"), query.wrist)
    assert repr(query.sentence) in printed
    assert " ".join(f"{value:.4f}" for value in query.state) in printed
    assert "Actions change with the instruction" in printed
    assert "Actions don't change with the wrist image" in printed


class Shy:
    """The schedule of docs/your-policy.md, which reads a distance and keeps a count."""

    sends, needs_A = "new", True

    def __init__(self, steps):
        self.steps, self.near = steps, 0

    def fires(self, progress):
        self.near += progress.distance_to_A < 0.05
        return self.near >= self.steps


@pytest.mark.parametrize(("steps", "told"), [(5, "instruction_A"), (0, "instruction_B")])
def test_a_users_schedule_decides_the_first_prompt(config, steps, told, tmp_path):
    swap = SwapConfig(queue="flush", _target_=f"{__name__}.Shy", steps=steps)
    shy, episode = config.model_copy(update={"swap": swap}), make_plan(config)[0]
    checked = policy_check.PolicyCheck(shy, episode)
    shown = {finding.topic: finding.text for finding in checked.inputs(tmp_path)}
    assert shown["prompt"] == repr(getattr(episode, told))
    assert "instruction" in {each.topic for each in checked.answers() if each.level == "ok"}


def test_the_policy_gets_the_seed_and_the_budget_of_the_runs_episode(config):
    seen = set()

    class Notes(Attends):
        def act(self, observation):
            seen.add((observation.seed, observation.max_steps))
            return super().act(observation)

    warnings_about(Notes(), config)
    episode = make_plan(config)[0]
    assert seen == {(episode.policy_seed, episode.max_steps)} and episode.policy_seed


@pytest.mark.parametrize(("reply", "cause"), [([np.nan] * 7, "NaN"), ([0, 0], "shape")])
def test_actions_that_a_run_could_not_use_are_a_failure(config, reply, cause):
    class Broken(Attends):
        def act(self, observation):
            return reply

    with pytest.raises(GalahadError, match=cause):
        warnings_about(Broken(), config)
