"""Late replies from tiny models with random weights."""

import numpy as np
import pytest

pytest.importorskip("lerobot.policies")  # On collection: its triton crashes after a GL context.

import torch
from lerobot.inference import ExecutionMode
from lerobot.inference.prediction import predict_chunk
from lerobot.processor import NormalizerProcessorStep, RelativeActionsProcessorStep
from lerobot.utils.random_utils import seeded_context

import galahad
from galahad.errors import InputError
from galahad.policies.base import Swap
from galahad.records.hashing import derive_seed
from galahad.records.latency import Latency
from galahad.records.run import Run
from tests.command import USER_OPTIONS
from tests.policies.lerobot.serving import JUICE, observe, prepare
from tests.policies.lerobot.test_batches import MILK_SLOT, ROUNDING, give_a_history

pytestmark = pytest.mark.extras

SKIP, RTC = (Latency(steps=3, mode=mode) for mode in ("skip", "rtc"))


def seen(step, left=None):
    observation = observe(step)
    observation.delay, observation.actions_left = 3 * (step > 0), left
    return observation


def lerobots_own(policy, step, before=None, ran=0):
    """What lerobot's own runner predicts, once `ran` actions of its chunk `before` have run."""
    loaded = policy._loaded.fork()
    model, steps = loaded._model, loaded._pre.steps
    relative = [s for s in steps if isinstance(s, RelativeActionsProcessorStep) and s.enabled]
    with seeded_context(derive_seed(0, step)):
        return predict_chunk(
            model,
            loaded._post,
            loaded._pre(policy._inputs.batch(observe(step))),
            spec=model.chunk_inference_spec(),
            mode=ExecutionMode.RTC_GUIDED,
            canonical_action_dim=7,
            model_action_dim=None,
            device="cpu",
            rtc_horizon=10,
            inference_delay=3 if before else 0,
            model_continuation=before and before.model_actions[ran:],
            canonical_continuation=before and before.canonical_actions[ran:],
            relative_step=next(iter(relative), None),
            normalizer_step=next(s for s in steps if isinstance(s, NormalizerProcessorStep)),
        )


@pytest.mark.parametrize("kind", ["smolvla", "pi05", "relative pi0"])
def test_rtc_gives_the_chunks_of_lerobots_own_runner(
    kind, smolvla, checkpoints, tmp_path, monkeypatch
):
    path, (*relative, name) = smolvla, kind.split()
    if name != "smolvla":
        checkpoints.shrink_paligemma(name, monkeypatch)
        path = checkpoints.save_pi(name, tmp_path, use_relative_actions=bool(relative))
    policy, _ = prepare(path, latency=RTC)
    first, theirs = policy.act(seen(0)), lerobots_own(policy, 0)
    assert first.shape == (20, 7) and policy._why_unbatched is None
    for step in (5, 14):  # The second is as after a switch, which has dropped the reply to step 5.
        policy.notify(Swap(step, JUICE, flush=True))
        guided = policy.act(seen(step, first[step:]))
        expected = lerobots_own(policy, step, theirs, step).canonical_actions
        torch.testing.assert_close(torch.from_numpy(guided).float(), expected)
    assert not np.allclose(guided, policy.act(seen(14)), atol=1e-3)


def test_a_reply_that_runs_on_is_the_whole_chunk_and_begins_as_without_a_delay(act):
    (usual, serving), (late, late_serving) = prepare(act), prepare(act, latency=SKIP)
    short, whole = usual.act(observe()), late.act(observe())
    assert len(short) < len(whole) == late._loaded.config.chunk_size
    assert np.array_equal(whole[: len(short)], short)
    assert (late_serving.record, late_serving.chunk_size) == (serving.record, serving.chunk_size)


def test_what_cannot_work_is_refused_as_it_loads(blind, smolvla, monkeypatch):
    with pytest.raises(InputError, match=r"no real-time chunking for this act .*mode=skip"):
        prepare(blind, latency=RTC, **MILK_SLOT)
    with pytest.raises(InputError, match="at most 19 steps"):
        prepare(smolvla, latency=Latency(steps=20, mode="rtc"))
    give_a_history(monkeypatch)
    with pytest.raises(InputError, match=r"latency\.mode=hold"):
        prepare(blind, latency=SKIP, overrides={"n_action_steps": 4}, **MILK_SLOT)


@pytest.mark.slow
def test_an_rtc_run_is_the_same_in_a_batch_and_differs_from_skip(smolvla, tmp_path):
    keys = {"sim": "fake", "executor": "inline", "audit": "none", "wandb": "disabled"}
    keys |= {"task.names": ["milk"], "task.trials": 2, "env.max_steps": 20, "env.render_size": 64}
    keys |= {"policy.path": str(smolvla), "latency.steps": 3, "latency.mode": "rtc"}

    def actions(**more):
        run = Run(evaluator.run("lerobot", more).folder)
        assert [row.swap_step_effective for row in run.rows()] == [15, 15]
        return np.array([run.trace(each.episode_id).actions for each in run.manifest.plan])

    with galahad.Evaluator(keys, tmp_path, config_dirs=[USER_OPTIONS], quiet=True) as evaluator:
        alone, together = actions(), actions(**{"executor.batch": 2})
        skipped = actions(**{"latency.mode": "skip"})
    np.testing.assert_allclose(together, alone, atol=ROUNDING)
    np.testing.assert_allclose(skipped[:, :13], alone[:, :13], atol=ROUNDING)
    assert not np.allclose(skipped[:, 15:], alone[:, 15:], atol=1e-3)
