"""A plan that is too large is refused by its count, before its episodes are made."""

import subprocess
import sys
from unittest import mock

import pytest

from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.experiment import plan, wordings
from tests.command import environment, galahad_here

MANY_STEPS = f"swap.steps=[{','.join(map(str, range(300)))}]"
TWO_TURNS = "swap.then=[{step:60}]"
MATRIX = ["experiment=steerability", "task.trials=50", MANY_STEPS]


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["repeats=100000"], "at least 1,000,000 episodes"),
        (["repeats=7000", "counterfactual=true"], "at least 210,000 episodes"),
        (["repeats=100000", "task.names=[milk]"], "at least 100,000 episodes"),
        (["repeats=4501", TWO_TURNS], "can hold 45,000 of 2 switches"),
        (MATRIX, "at least 90,001 episodes"),
        ([*MATRIX, "sample=10"], "at most 200,000 pairs"),
    ],
)
def test_no_episode_is_made_of_a_plan_that_is_too_large(overrides, cause):
    never = mock.patch.object(plan, "Episode", side_effect=AssertionError)
    with never, pytest.raises(InputError, match=cause):
        plan.plan_of(compose(overrides))


UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9,) * 2)
from pydantic_core import to_json
from galahad.config.compose import compose
from galahad.experiment.plan import make_plan
episodes = make_plan(compose(sys.argv[1:]))
to_json(episodes, indent=2)  # As for the manifest.
print(len(episodes))
"""


@pytest.mark.slow
def test_the_largest_plan_is_made_within_three_gigabytes():
    keys = ["task.names=[milk]", f"repeats={plan.MAX_EPISODES}"]
    command = [sys.executable, "-c", UNDER_A_CAP, *keys]
    variables = environment() | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves addresses.
    assert int(subprocess.check_output(command, env=variables)) == plan.MAX_EPISODES


def test_the_steerability_matrix_may_have_five_repeats():
    class Accepted(Exception):
        pass

    with mock.patch.object(plan, "Episode", side_effect=Accepted), pytest.raises(Accepted):
        plan.plan_of(compose(["experiment=steerability", "repeats=5"]))


@pytest.mark.parametrize(
    "key", ["settle_steps", "post_done", "max_steps", "chunk_size", "suite_steps.libero_object"]
)
def test_an_absurd_number_of_steps_is_refused(key):
    with pytest.raises(InputError, match=f"env.{key}"):
        compose([f"env.{key}=1000000000"])


@pytest.mark.slow
def test_a_sweep_of_too_many_jobs_is_refused_before_any_is_composed(tmp_path):
    sweep = "-m", "seed=range(1000000000)", f"hydra.sweep.dir={tmp_path / 'sweep'}"
    assert "more than 2,000 jobs" in galahad_here(*sweep, code=2)


def test_wordings_that_give_too_many_cases_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(wordings, "MAX_CASES", 2)
    (file := tmp_path / "w.csv").write_text("task,instruction\nmilk,a\nmilk,b\nmilk,c\n")
    with pytest.raises(InputError, match="more than 2 episodes"):
        plan.plan_of(compose(["task.names=[milk]", "probe=wordings", f"probe.file={file}"]))
