"""One forward pass for many episodes, each with the noise and state that it would have alone."""

import random
from collections import deque

import numpy as np
import pytest

pytest.importorskip("lerobot.policies")  # On collection: its triton crashes after a GL context.

import torch
from lerobot.policies import get_policy_class
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.chunk import ChunkPolicySpec
from lerobot.policies.utils import populate_queues

from galahad.errors import GalahadError
from galahad.policies.base import Finish, Swap
from galahad.policies.lerobot.batching import SharedNoise, noise_by_row
from galahad.policies.lerobot.inputs import STATE
from galahad.records.schema import UNUSABLE_OUTPUT
from tests.policies.lerobot.serving import JUICE, MILK, observe, prepare

pytestmark = pytest.mark.extras

MILK_SLOT = {"objects": ["milk_1"]}
SENTENCES = [MILK, "milk", JUICE]
ROUNDING = 1e-5


def seen(slot, step, sentence=None):
    observation = observe(100 * slot + step, sentence or SENTENCES[slot])
    observation.slot, observation.step = slot, step
    return observation


def alone(policy, slot, steps, swap_at=None):
    policy.reset(slot)
    actions = []
    for step in range(steps):
        if step == swap_at:
            policy.notify(Swap(step, MILK, flush=True))
        actions.append(policy.act(seen(slot, step)))
    return np.array(actions)


def together(policy, slots, steps, swap_at=None):
    """(slots, steps, n, 7). Only the first slot gets the swap."""
    for slot in slots:
        policy.for_slot(slot).reset(slot)
    actions = []
    for step in range(steps):
        if step == swap_at:
            policy.for_slot(slots[0]).notify(Swap(step, MILK, flush=True))
        actions.append(policy.act_batch([seen(slot, step) for slot in slots]))
    return np.stack(actions, axis=1)


def count_rows(monkeypatch, owner, method):
    """The size of the batch in each later call of `owner.method`."""
    sizes, original = [], getattr(owner, method)

    def counted(self, batch, **kwargs):
        result = original(self, batch, **kwargs)
        sizes.append(len(result))
        return result

    monkeypatch.setattr(owner, method, counted)
    return sizes


@pytest.fixture(scope="module")
def flow(smolvla):
    return prepare(smolvla)[0]


def test_a_batch_is_one_pass_with_each_episodes_own_noise(flow, monkeypatch):
    expected = [alone(flow, slot, 2) for slot in (2, 0, 1)]
    sizes = count_rows(monkeypatch, get_policy_class("smolvla"), "_get_action_chunk")
    np.testing.assert_allclose(together(flow, (2, 0, 1), 2), expected, atol=ROUNDING)
    assert sizes == [3, 3]
    assert not flow.traits.has_memory and flow.traits.reproducible


def test_a_neighbours_sentence_changes_no_bit(flow):
    def first_row(neighbour):
        for slot in range(3):
            flow.for_slot(slot).reset(slot)
        return flow.act_batch([seen(0, 0), seen(1, 0, neighbour)])[0]

    np.testing.assert_array_equal(first_row("milk"), first_row(f"{JUICE} and the butter"))
    np.testing.assert_allclose(first_row(" ".join([JUICE] * 4)), first_row("milk"), atol=ROUNDING)


def test_slots_share_weights_and_tokenizers_even_hidden_ones(flow):
    def parts(policy):
        model, steps = policy._loaded._model, policy._loaded._pre.steps
        tokenizers = [step.input_tokenizer for step in steps if hasattr(step, "input_tokenizer")]
        return [*model.parameters(), *model.hidden["encoder"].parameters(), *tokenizers]

    policy = flow.fork()
    policy._loaded._model.hidden = {"encoder": torch.nn.Linear(2, 2)}
    assert policy.for_slot(1) is policy.for_slot(1) is not policy.for_slot(0)
    assert list(map(id, parts(policy.for_slot(1)))) == list(map(id, parts(policy)))


def give_a_history(monkeypatch):
    """ACT reads the mean of its last three states, which it keeps as diffusion does."""
    select, reset = ACTPolicy.select_action, ACTPolicy.reset

    def reset_history(self):
        reset(self)
        self._queues = {STATE: deque(maxlen=3)}

    def select_with_history(self, batch):
        history = populate_queues(self._queues, batch)[STATE]
        return select(self, batch | {STATE: torch.stack(list(history)).mean(0)})

    spec = ChunkPolicySpec(20, 4, current_observation_only=False)
    monkeypatch.setattr(ACTPolicy, "chunk_inference_spec", lambda self: spec)
    monkeypatch.setattr(ACTPolicy, "reset", reset_history)
    monkeypatch.setattr(ACTPolicy, "select_action", select_with_history)


def test_each_episode_keeps_its_own_history_and_queue(blind, monkeypatch):
    give_a_history(monkeypatch)
    policy, _ = prepare(blind, overrides={"n_action_steps": 4}, **MILK_SLOT)
    expected = [alone(policy, slot, 6, swap_at=1 if slot == 0 else None) for slot in range(3)]
    sizes = count_rows(monkeypatch, ACTPolicy, "predict_action_chunk")
    np.testing.assert_allclose(together(policy, range(3), 6, swap_at=1), expected, atol=ROUNDING)
    assert sizes == [3, 1, 2, 1]  # The swap puts the first episode out of step with the others.
    assert policy.traits.has_memory


def test_a_shorter_chunk_leaves_nothing_queued_in_any_slot(blind):
    policy, _ = prepare(blind, chunk_size=3, **MILK_SLOT)
    expected = [alone(policy, slot, 2) for slot in range(2)]
    np.testing.assert_allclose(together(policy, range(2), 2), expected, atol=ROUNDING)
    assert [policy.for_slot(slot).queued_actions() for slot in range(2)] == [0, 0]


def remembers(self, actions):
    self.config.calls = vars(self.config).get("calls", 0) + 1
    return actions + self.config.calls / 10


@pytest.mark.parametrize(
    ("change", "cause", "has_memory"),
    [
        (lambda self, actions: actions - actions.mean(0) / 2, "differ from those alone", False),
        (lambda self, actions: actions + torch.randn(7), "random numbers", False),
        (lambda self, actions: actions + torch.empty(7).normal_(), "random numbers", False),
        (lambda self, actions: actions + random.random(), "differ from those alone", False),
        (lambda self, actions: actions.view(1, 20, 7), "a batch of two raised", False),
        (remembers, "state outside its queues", True),
    ],
)
def test_what_cannot_be_batched_is_answered_slot_by_slot(
    blind, monkeypatch, change, cause, has_memory
):
    predict, reset = ACTPolicy.predict_action_chunk, ACTPolicy.reset
    monkeypatch.setattr(
        ACTPolicy, "predict_action_chunk", lambda self, batch: change(self, predict(self, batch))
    )
    monkeypatch.setattr(
        ACTPolicy, "reset", lambda self: (vars(self.config).pop("calls", None), reset(self))
    )
    policy, served = prepare(blind, **MILK_SLOT)
    assert any("one episode at a time" in line and cause in line for line in served.log)
    assert policy.traits.has_memory == has_memory
    expected = [alone(policy, slot, 2) for slot in range(2)]
    np.testing.assert_array_equal(together(policy, range(2), 2), expected)


def test_temporal_ensembling_is_answered_slot_by_slot(blind):
    ensembled = {"n_action_steps": 1, "temporal_ensemble_coeff": 0.01}
    policy, served = prepare(blind, overrides=ensembled, **MILK_SLOT)
    assert policy.traits.has_memory and "one episode at a time" in "".join(served.log)
    expected = [alone(policy, slot, 3) for slot in range(2)]
    np.testing.assert_array_equal(together(policy, range(2), 3), expected)


def test_noise_that_no_seed_controls_is_not_called_reproducible(blind, monkeypatch):
    predict, generator = ACTPolicy.predict_action_chunk, np.random.default_rng(0)
    monkeypatch.setattr(
        ACTPolicy,
        "predict_action_chunk",
        lambda self, batch: predict(self, batch) + generator.normal(),
    )
    assert not prepare(blind, **MILK_SLOT)[0].traits.reproducible


@pytest.mark.parametrize(
    "draw",
    [
        lambda rows: torch.randn(rows, 5, 7),
        lambda rows: torch.randn(size=(rows, 3), dtype=torch.bfloat16, generator=None),
        lambda rows: torch.multinomial(torch.ones(2 * rows, 99), num_samples=1).view(rows, 2),
        lambda rows: torch.rand((rows, 40)),
        lambda rows: torch.randn_like(torch.zeros(rows, 20, dtype=torch.float64)),
        lambda rows: torch.normal(mean=1.0, std=2.0, size=(rows, 50, 32)),
    ],
)
def test_each_row_draws_what_it_would_draw_alone(draw):
    seeds = [7, 0, 2**32 - 1]
    with noise_by_row(seeds):
        drawn = [draw(3), draw(3)]
    for row, seed in enumerate(seeds):
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            assert all(torch.equal(each[row], draw(1)[0]) for each in drawn)


def test_a_policys_own_generator_is_not_shared_between_rows():
    with pytest.raises(SharedNoise), noise_by_row([0, 1]):
        torch.randn(2, 3, generator=torch.Generator())


def test_undecodable_tokens_are_the_failure_of_their_own_episode_alone(flow, monkeypatch):
    expected = [alone(flow, slot, 1)[0] for slot in (0, 2)]
    model = get_policy_class("smolvla")
    original = model._get_action_chunk

    def garbling(self, batch, **kwargs):
        if (batch["observation.language.attention_mask"].sum(dim=1) < 5).any():  # Slot 1's.
            raise AssertionError("Token sequence does not start with ['Action', ':']: ['<eos>']")
        return original(self, batch, **kwargs)

    monkeypatch.setattr(model, "_get_action_chunk", garbling)
    for slot in range(3):
        flow.for_slot(slot).reset(slot)
    first, garbled, last = flow.act_batch([seen(slot, 0) for slot in range(3)])
    assert garbled == flow.act(seen(1, 0)) == Finish(None, UNUSABLE_OUTPUT)
    np.testing.assert_allclose([first, last], expected, atol=ROUNDING)


def test_a_sentence_that_the_tokenizer_would_cut_gets_no_action(flow):
    fits, long = "milk " * 48, "milk " * 48 + "basket"
    flow.reset(0)
    assert flow.act(seen(0, 0, fits)).shape[1] == 7
    cause = f"can't hear '{long}' whole: its prompt has 49 tokens, and its tokenizer stops at 48"
    with pytest.raises(GalahadError, match=cause):
        flow.act(seen(0, 0, long))
    for slot in range(2):
        flow.for_slot(slot).reset(slot)
    with pytest.raises(GalahadError, match=cause):
        flow.act_batch([seen(0, 0), seen(1, 0, long)])
