"""`executor.models`, with workers in this process. tests/workers/test_ray.py has it on Ray."""

import itertools

import pytest

import galahad
from galahad.errors import InputError
from galahad.records.run import Run
from galahad.workers.local import LocalExecutor
from tests.command import USER_OPTIONS, tree_bytes
from tests.fake_world import FakeWorld
from tests.inline_executor import Death, InlineExecutor
from tests.run.test_prefixes import MATRIX, log_of
from tests.user_options.wanderer import Herd

TWO_MODELS = {"+executor.models": 2, "executor.batch": 2, "executor.workers": 2}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(LocalExecutor, "start", InlineExecutor.start)
    return galahad.Evaluator(MATRIX, tmp_path, config_dirs=[USER_OPTIONS], quiet=True).run


@pytest.mark.slow
def test_two_models_give_the_same_bytes_even_after_losing_a_simulator(run, monkeypatch):
    alone, count, step = tree_bytes(run("herd").folder), itertools.count(), FakeWorld.step

    def dying(world, action):
        if next(count) == 40:
            raise Death
        step(world, action)

    monkeypatch.setattr(FakeWorld, "step", dying)
    folder = run("herd", TWO_MODELS).folder
    assert tree_bytes(folder) == alone and "Mean batch" in log_of(folder)
    assert [each.result for each in Run(folder).attempts()].count("worker_lost") == 1


@pytest.mark.parametrize(
    ("policy", "keys", "cause"),
    [
        (Herd(), {}, "an object stays where it lives"),
        ("wanderer", {}, "has no act_batch"),
        ("herd", {"executor.batch": 1}, "executor.batch is 1"),
    ],
)
def test_models_that_could_not_batch_are_refused(run, policy, keys, cause):
    with pytest.raises(InputError, match=cause):
        run(policy, TWO_MODELS | keys)
