import json

import pytest

import galahad
from galahad.errors import InputError
from galahad.experiment.plan import skipped_lines
from galahad.tasks.libero_plus import NEED_ASSETS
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
    for part in ("Episodes: 10", "5 of the 8 pairs", "Skipped turn_on_the_stove", "back where"):
        assert part in shown


@pytest.mark.parametrize(
    ("keys", "steps"),
    [
        (["swap.command=stop", "swap.then=[{step:60,to:milk_1}]"], "12, then 60"),
        (["swap=on_grasp", "swap.then=[{step:90,to:milk_1}]"], "on its trigger, then 90"),
        (["swap=at_steps", "swap.steps=[0,30]"], "0, 30"),
    ],
)
def test_it_gives_the_step_of_every_switch(keys, steps):
    assert f"Switch steps: {steps}\n" in galahad_here("plan", "task.names=[milk]", *keys)


def test_detect_gives_only_its_answer():
    assert galahad_here("plan", "--detect", "0.3").startswith("To tell 65% from 35%")


def test_missing_assets_take_one_line():
    lacking = {f"{s}/{kind}": "No assets." for s in "abcd" for kind in NEED_ASSETS}
    unfit, assets = skipped_lines(lacking | {"a/milk": "It doesn't fit."})
    assert unfit == "Skipped a/milk: It doesn't fit."
    assert "light, background, added" in assets and assets.endswith("No assets.")


def test_python_gets_the_same_plan_and_the_same_refusal():
    assert galahad.plan({"task.names": ["milk"]}).episodes == plan("task.names=[milk]")
    with pytest.raises(InputError, match="can never happen"):
        galahad.plan({"task.names": ["milk"], "env.max_steps": 12})


def test_a_sweep_is_counted_job_by_job():
    keys = ["experiment=benchmark", "task.suite=libero_goal,libero_10", "task.trials=1,2"]
    planned = galahad.plan([*keys, "arm=${task.suite}"], multirun=True)
    assert [len(job.episodes) for job in planned.jobs.values()] == [10, 20, 10, 20]
    assert all(each.arm == each.suite for each in planned.episodes)
    shown = galahad_here("plan", "-m", *keys)
    for part in ("Jobs: 4", "episodes: 60", f"steps at most: {30 * (300 + 520):,}"):
        assert part in shown
    with pytest.raises(InputError, match="is a sweep"):
        galahad.plan(keys)
    with pytest.raises(InputError, match=r"Job 1 task\.trials=99"):
        galahad.plan(["task.trials=1,99"], multirun=True)


def test_an_experiment_that_is_a_sweep_needs_no_flag():
    listed = json.loads(galahad_here("plan", "experiment=demo", "--json"))
    assert [each["policy"] for each in listed["episodes"]] == ["obedient", "stubborn"]
    assert [each["job"] for each in listed["episodes"]] == listed["jobs"]
