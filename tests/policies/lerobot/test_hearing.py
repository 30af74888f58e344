"""Whether a new sentence reaches the model. A real ACT is given each way of reading a prompt."""

import numpy as np
import pytest

pytest.importorskip("lerobot.policies")  # On collection: its triton crashes after a GL context.

from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.chunk import ChunkPolicySpec

from galahad.errors import InputError
from galahad.policies.base import Refutation, Swap
from tests.policies.lerobot.serving import JUICE, MILK, observe, prepare
from tests.policies.remote.served import serving
from tests.policies.remote.support import MadeUpObservation, option, prepared

pytestmark = pytest.mark.extras

MILK_SLOT = {"objects": ["milk_1"]}


def give_a_prompt(monkeypatch, forgotten_by, every_step=True, noise=0.0):
    """ACT's actions shift with the prompt that it holds, and with its count of inferences."""
    predict, generator = ACTPolicy.predict_action_chunk, np.random.default_rng(0)

    def predict_with_prompt(self, batch):
        prompt = vars(self).setdefault("prompt", batch["task"][0])
        if "inference" in forgotten_by:
            del self.prompt
        self.inferences = vars(self).get("inferences", 0) + 1
        shift = len(prompt) / 100 + self.inferences + noise * generator.normal()
        return predict(self, batch) + shift

    def forgetting(name, method):
        def wrapped(self):
            if name == "reset":
                self.inferences = 0
            if name in forgotten_by:
                vars(self).pop("prompt", None)
            method(self)

        return wrapped

    spec = ChunkPolicySpec(20, 10, current_observation_only=not every_step)
    monkeypatch.setattr(ACTPolicy, "chunk_inference_spec", lambda self: spec)
    monkeypatch.setattr(ACTPolicy, "predict_action_chunk", predict_with_prompt)
    monkeypatch.setattr(ACTPolicy, "reset", forgetting("reset", ACTPolicy.reset))
    dropping = forgetting("flush", ACTPolicy.drop_queued_actions)
    monkeypatch.setattr(ACTPolicy, "drop_queued_actions", dropping)


def after_swap(policy, sentence, flush, seen=observe):
    """The first action that is chosen after a swap at step 1, and how many ran before it."""
    policy.reset(0)
    policy.act(seen(0, MILK))
    policy.notify(Swap(1, sentence, flush))
    drained = policy.queued_actions()
    for _ in range(drained):
        policy.act(seen(1, sentence))
    return policy.act(seen(1, sentence))[0], drained


def opening(policy, sentence, seen=observe):
    policy.reset(0)
    return policy.act(seen(1, sentence))[0]


@pytest.mark.parametrize("every_step", [True, False])
@pytest.mark.parametrize(
    ("forgotten_by", "expected"),
    [
        (["reset"], {"flush": "reset", "drain": "reset"}),  # As LingBot-VA.
        (["reset", "flush"], {"flush": "heard", "drain": "reset"}),
        (["inference"], {"flush": "heard", "drain": "heard"}),
    ],
)
def test_a_swap_reaches_the_model_which_is_reset_only_if_it_must_be(
    blind, monkeypatch, forgotten_by, expected, every_step
):
    give_a_prompt(monkeypatch, forgotten_by, every_step)
    policy, served = prepare(blind, **MILK_SLOT)
    assert served.record["new_instruction"] == expected
    assert any("is reset" in each for each in served.caveats) == ("reset" in expected.values())
    for queue, hearing in expected.items():
        swapped, drained = after_swap(policy, JUICE, queue == "flush")
        placebo, _ = after_swap(policy, MILK, queue == "flush")
        assert drained == (9 if queue == "drain" and every_step else 0)
        assert not np.array_equal(swapped, placebo)
        assert np.array_equal(swapped, opening(policy, JUICE)) == (hearing == "reset")
        assert np.array_equal(placebo, opening(policy, MILK)) == (hearing == "reset")


def test_a_policy_that_fails_after_a_flush_is_reset_at_each(blind, monkeypatch):
    give_a_prompt(monkeypatch, ["inference"])
    select = ACTPolicy.select_action

    def select_as_lingbot_va(self, batch):
        self.steps = self.steps + 1 if self.inferences else 0
        assert self._action_queue or self.steps % 10 == 0, "too few frames"
        return select(self, batch)

    monkeypatch.setattr(ACTPolicy, "select_action", select_as_lingbot_va)
    policy, served = prepare(blind, **MILK_SLOT)
    assert served.record["new_instruction"] == {"flush": "reset", "drain": "heard"}
    assert np.array_equal(after_swap(policy, JUICE, flush=True)[0], opening(policy, JUICE))
    policy.notify(Refutation(2, "milk", np.zeros(3), 1.0))
    assert np.array_equal(policy.act(observe(1, JUICE))[0], opening(policy, JUICE))


def test_unseeded_noise_does_not_pass_for_hearing(blind, monkeypatch):
    give_a_prompt(monkeypatch, ["reset"], noise=0.001)
    assert set(prepare(blind, **MILK_SLOT)[1].record["new_instruction"].values()) == {"reset"}


def test_a_prompt_that_outlasts_a_reset_is_refused(blind, monkeypatch):
    give_a_prompt(monkeypatch, [])
    with pytest.raises(InputError, match="even after reset"):
        prepare(blind, **MILK_SLOT)


def test_a_policy_that_drops_its_queue_on_a_new_sentence_cannot_drain(blind, monkeypatch):
    give_a_prompt(monkeypatch, ["inference"])
    select = ACTPolicy.select_action

    def select_as_longwam(self, batch):
        if vars(self).get("task") != batch["task"]:
            self.reset()
        self.task = batch["task"]
        return select(self, batch)

    monkeypatch.setattr(ACTPolicy, "select_action", select_as_longwam)
    policy, _ = prepare(blind, **MILK_SLOT)
    assert after_swap(policy, JUICE, flush=True)[1] == 0
    with pytest.raises(InputError, match=r"Use swap\.queue=flush"):
        after_swap(policy, JUICE, flush=False)


def test_real_policies_are_left_as_they_are(blind, smolvla):
    for served, expected in (
        (prepare(blind, **MILK_SLOT)[1], "no_effect"),
        (prepare(smolvla)[1], "heard"),
    ):
        assert served.record["new_instruction"] == {"flush": expected, "drain": expected}
        assert served.caveats == ()


def test_a_served_policy_is_reset_too_and_the_client_says_so(blind, monkeypatch):
    give_a_prompt(monkeypatch, ["reset"])
    # A served policy gets no objects, so this one reads zeros in their place.
    monkeypatch.setattr(
        "galahad.policies.remote.handlers.RequestObservation.things", {}, raising=False
    )
    policy, own = prepare(blind, **MILK_SLOT)
    monkeypatch.setattr(policy, "prepare", lambda contract, normalizer: own)

    def seen(step, sentence):
        return MadeUpObservation(sentence, step)

    with serving(lambda: policy, env="lerobot") as port:
        client, served = prepared("openpi", port, option("env", "lerobot"))
        swapped, _ = after_swap(client, JUICE, True, seen)
        np.testing.assert_array_equal(swapped, opening(client, JUICE, seen))
        client.end_episode()
    assert served.record["server"]["serving"]["new_instruction"]["flush"] == "reset"
    assert served.caveats == own.caveats != ()
