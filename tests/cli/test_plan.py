import json

import pytest

import galahad
from galahad.errors import InputError
from tests.command import galahad_here
from tests.run.in_process import plan

pytestmark = pytest.mark.slow


def test_it_lists_the_episodes_that_a_run_would_have():
    keys = ("task.suite=libero_goal", "swap.command=put_back", "swap.unfit=skip", "sample=5")
    listed = json.loads(galahad_here("plan", *keys, "--json"))
    assert [each["episode_id"] for each in listed["episodes"]] == [
        each.episode_id for each in plan(*keys)
    ]
    assert "back where it was" in listed["episodes"][0]["instruction_B"]
    shown = galahad_here("plan", *keys)
    for part in ("Episodes: 10", "5 of the 8 cases", "Skipped turn_on_the_stove", "back where"):
        assert part in shown


def test_python_gets_the_same_plan_and_the_same_refusal():
    assert galahad.plan({"task.names": ["milk"]}).episodes == plan("task.names=[milk]")
    with pytest.raises(InputError, match="can never happen"):
        galahad.plan({"task.names": ["milk"], "env.max_steps": 12})
