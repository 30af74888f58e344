"""A model without memory is not asked again for the steps that episodes share."""

import pytest

pytest.importorskip("lerobot.policies")  # On collection: its triton crashes after a GL context.

import galahad
from tests.command import USER_OPTIONS, tree_bytes
from tests.policies.lerobot.serving import prepare
from tests.policies.lerobot.test_batches import MILK_SLOT, give_a_history
from tests.run.test_prefixes import MATRIX, UNSHARED, savings_of

pytestmark = pytest.mark.extras


@pytest.mark.slow
def test_a_model_that_draws_noise_skips_queries_for_the_same_bytes(smolvla, tmp_path):
    keys = MATRIX | {"task.trials": 1, "policy.path": str(smolvla)}
    with galahad.Evaluator(keys, tmp_path, config_dirs=[USER_OPTIONS], quiet=True) as evaluator:
        shared, alone = (evaluator.run("lerobot", more).folder for more in ({}, UNSHARED))
    assert tree_bytes(shared) == tree_bytes(alone) and savings_of(shared)[0] == 3


def test_a_model_with_a_history_is_not_stateless(blind, monkeypatch):
    assert prepare(blind, **MILK_SLOT)[0].traits.stateless
    give_a_history(monkeypatch)
    assert not prepare(blind, overrides={"n_action_steps": 4}, **MILK_SLOT)[0].traits.stateless
