"""The shipped networks. Their sentence encoder comes from the Hugging Face hub."""

import numpy as np
import pytest

pytest.importorskip("lerobot.policies")  # On collection: its triton crashes after a GL context.

import galahad
from galahad.config.compose import compose_values
from galahad.config.options import build
from galahad.errors import GalahadError, InputError
from galahad.policies.normalizers import SavedProcessors
from galahad.policies.tiny_vla import sentences
from galahad.policies.tiny_vla.policy import WEIGHTS
from galahad.records.run import Run
from tests.api.test_load_policy import actions, drive
from tests.command import DEMO_CELL, all_inline, inline_run, rows_of
from tests.policies.lerobot.serving import JUICE, MILK, observe

pytestmark = pytest.mark.extras


def prepared(option):
    values, _ = compose_values([f"policy={option}"], [])
    policy = build(values["policy"], "policy")
    serving = policy.prepare(build(values["env"], "env"), SavedProcessors())
    policy.reset(0)
    return policy, serving


@pytest.mark.simulator
@pytest.mark.slow
def test_it_follows_a_swap_from_pixels(tmp_path):
    inline_run(tmp_path / "run", "policy=tiny_vla", *DEMO_CELL)
    (row,) = rows_of(tmp_path / "run")
    assert (row["verdict"], row["privileged"], row["scripted"]) == ("COMPLETED_B", False, False)
    assert str(WEIGHTS) not in (tmp_path / "run/manifest.json").read_text()


def test_a_batch_is_one_pass_that_answers_each_episode_as_if_alone(monkeypatch):
    from galahad.policies.tiny_vla.network import Network

    policy, _ = prepared("tiny_vla")
    observations = [observe(slot, each) for slot, each in enumerate([MILK, JUICE, "牛奶 " * 60])]
    for slot, each in enumerate(observations):
        each.slot = slot
        policy.for_slot(slot).reset(0)
    alone = [policy.act(each) for each in observations]
    sizes, forward = [], Network.forward

    def counted(self, images, *rest):
        sizes.append(len(images))
        return forward(self, images, *rest)

    monkeypatch.setattr(Network, "forward", counted)
    np.testing.assert_allclose(policy.act_batch(observations), alone, rtol=1e-3, atol=1e-3)
    assert sizes == [3]


def test_the_two_options_have_other_weights_which_take_at_most_15_megabytes():
    first, second = (prepared(each)[1].record for each in ("tiny_vla", "tiny_vla_confounded"))
    assert first["weights"] != second["weights"]
    assert sum(each.stat().st_size for each in WEIGHTS.rglob("*")) < 15e6


def test_an_encoder_that_is_out_of_reach_or_changed_is_refused(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text("{}")
    monkeypatch.setattr(sentences, "hf_hub_download", lambda _, name: tmp_path / name)
    with pytest.raises(InputError, match="not the file that tiny_vla was trained with"):
        sentences._fetch("config.json")

    def offline(*_):
        raise ConnectionError("no route")

    monkeypatch.setattr(sentences, "hf_hub_download", offline)
    with pytest.raises(InputError, match=r"all-MiniLM-L6-v2.*no route"):
        sentences._fetch("config.json")


def test_a_sentence_that_the_encoder_would_cut_is_refused():
    with pytest.raises(GalahadError, match="202 tokens, and its tokenizer stops at 128"):
        sentences.encode("milk " * 200)


@pytest.mark.simulator
@pytest.mark.slow
def test_loaded_it_plays_the_same_episode_alone_wrapped_and_in_an_env(tmp_path):
    scene = [*DEMO_CELL, "task.trials=1", "env.max_steps=30"]
    policy = galahad.load_policy("tiny_vla")
    players = {"named": "tiny_vla", "plain": policy, "wrapped": lambda seen: policy.act(seen)}
    with all_inline():
        for name, player in players.items():
            galahad.evaluate(player, [*scene, "audit=none"], tmp_path / name)
    drive(galahad.make_env(scene, policy=policy, record=tmp_path / "env"), policy)
    named = Run(tmp_path / "named")
    for run in (Run(tmp_path / name) for name in ("plain", "wrapped", "env")):
        np.testing.assert_array_equal(actions(run), actions(named))
        assert run.rows()[0].verdict == named.rows()[0].verdict
