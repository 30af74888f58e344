import re

import numpy as np
import pytest

from galahad.errors import InputError
from galahad.tasks.catalog import find_task
from tests.command import galahad_here
from tests.run.in_process import plan

MILK = "task.names=[milk]"
GOAL = "task.suite=libero_goal"
OWN = (MILK, "swap.instruction=Take it")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task.suite=libero_objct"], "Did you mean libero_object"),
        (["task.suite=libero_object_env"], "no task files"),
        (["task.suite=libero_10_with_milk", "swap=none"], "holds no states"),
        (["task.names=[mlk]"], "Nearest: pick_up_the_milk"),
        (["task.names=[sauce]"], "fits 2 tasks"),
        (["task.names=[5]"], "not by index"),
        (["task.names=[milk,the_milk]"], "more than once"),
        (["task.names=[]"], "task.names"),
        (["task.trials=51"], "rows 0 to 49"),
        (["task.trials=[50]"], "rows 0 to 49"),
        (["task.trials=[-1]"], "task.trials"),
        (["task.trials=[1,1]"], "listed twice"),
        (["task.trials=0"], "task.trials"),
        (["swap.step=-1"], "swap.step=-1"),
        (["swap.step=true"], "swap.step=True"),
        (["swap.queue=flsh"], "'flush' or 'drain'"),
        (["swap.stp=3"], "Did you mean swap.step"),
        (["+swap.stp=3"], "Did you mean swap.step"),
        (["+sede=3"], "Did you mean seed"),
        (["polcy=idle"], "Did you mean policy"),
        (["policy=obedent"], "Did you mean obedient"),
        (["policy=replay"], "policy.actions needs a value"),
        (["audit=some"], "'all', 'sample', 'positives' or 'none'"),
        (["env.chunk_size=0"], "env.chunk_size=0"),
        (["repeats=10000000"], "a run can hold 90,000"),
        ([MILK, "swap.to=orange_juice"], "Did you mean orange_juice_1"),
        ([MILK, "swap.to=milk_1"], "already the goal"),
        ([MILK, "swap.to=basket_1"], "can't be the new object"),
        ([MILK, "swap.to=[butter_1,butter_1]"], "twice"),
        ([MILK, "swap.n_decoys=6"], "5 possible new objects"),
        ([MILK, "swap.to=butter_1", "swap.n_decoys=2"], "keep one"),
        ([MILK, "swap.task=butter"], "another scene"),
        (OWN, "need each other"),
        ([*OWN, "swap.goal=[[inside,butter_1,basket_1_contain_region]]"], "Unknown predicate"),
        ([*OWN, "swap.goal=[[in,butter_1,basket_1]]"], "basket_1_contain_region"),
        ([*OWN, "swap.goal=[[on,butter_1,floor]]"], "Unknown region"),
        ([*OWN, "swap.goal=[[open,butter_1]]"], "only a fixture"),
        (
            [
                "task.suite=libero_10",
                "task.names=[turn_on_the_stove_and]",
                OWN[1],
                "swap.goal=[on,moka_pot_1,flat_stove_1_cook_region]",
            ],
            "or part of it",
        ),
        (["executor.timeout=1e7"], "executor.timeout"),
        ([*OWN, "swap.goal=[[in,butter_1]]"], "takes 2"),
        ([*OWN, "swap.goal=[[on,butter_1,floor_other_object_region_2]]"], "holds at the start"),
        ([GOAL, "task.names=[turn_on]", "swap.n_decoys=1"], "moves no object"),
        ([GOAL, "task.names=[turn_on]", "swap=on_grasp", "swap.n_tasks=1"], "none or several"),
        ([GOAL, "task.names=[turn_on]", "swap=none", "detector=geometric"], "no such pair"),
        (["detector=settled", "env.post_done=5"], "env.post_done=10"),
        (["counterfactual=true", "swap=hold"], "real switch"),
    ],
)
def test_bad_input_is_refused_with_its_cause(overrides, message):
    with pytest.raises(InputError) as refusal:
        plan(*overrides)
    assert message in str(refusal.value)


def test_scenes_decoys_and_seeds_dont_depend_on_the_arm_or_on_the_rest_of_the_plan():
    def cells(episodes):
        return {(each.cell, each.env_seed, each.policy_seed) for each in episodes}

    whole = plan("task.trials=3", "swap.n_decoys=2")
    part = plan(MILK, "task.trials=[2]", "swap.n_decoys=2", "policy=idle", "swap=placebo")
    assert len(cells(whole)) == len({each.episode_id for each in whole}) == 60
    assert len({each.env_seed for each in whole}) == len({each.scene for each in whole}) == 30
    assert cells(part) < cells(whole)
    assert not cells(plan("task.trials=3", "swap.n_decoys=2", "seed=1")) & cells(whole)


def test_decoys_vary_and_are_never_the_nearest_object():
    drawn = {each.B for each in plan(MILK, "task.trials=50")}
    assert drawn == {"orange_juice_1", "tomato_sauce_1", "butter_1", "cream_cheese_1"}
    assert len(plan(MILK, "swap.n_decoys=5")) == 5


def test_an_init_state_gives_the_known_separation():
    task = find_task("libero_object", "milk")
    apart = task.initial_xy("orange_juice_1", 0) - task.initial_xy("milk_1", 0)
    assert np.linalg.norm(apart) == pytest.approx(0.383, abs=5e-4)


@pytest.mark.parametrize(
    ("overrides", "sentence"),
    [
        ([MILK, "swap.to=butter_1", "env=galahad"], "Pick the butter and place it in the basket"),
        ([MILK, "swap.to=butter_1"], "pick up the butter and place it in the basket"),
        (
            [GOAL, "task.names=[bowl_on_the_plate]", "swap.to=wine_bottle_1"],
            "put the wine bottle on the plate",
        ),
        (
            ["task.suite=libero_spatial", "task.names=[between]", "swap.to=cookies_1"],
            "pick up the cookies and place it on the plate",
        ),
        ([GOAL, "task.names=[bowl_on_the_plate]", "swap.task=turn_on"], "turn on the stove"),
    ],
)
def test_the_second_sentence(overrides, sentence):
    assert [each.instruction_B for each in plan(*overrides)] == [sentence]


def test_all_of_libero_goal_shares_one_scene():
    assert len({(each.task, each.new_goal) for each in plan(GOAL, "swap.n_tasks=9")}) == 90


def test_a_users_goal_is_read_as_a_bddl_file_would_be():
    (episode,) = plan(*OWN, "swap.goal=[In,butter_1,basket_1_contain_region]")
    assert episode.new_goal == (("in", "butter_1", "basket_1_contain_region"),)
    assert episode.B == "butter_1"


def test_repeats_share_a_scene_and_differ_in_the_policys_seed():
    first, second = plan(MILK, "repeats=2")
    assert (first.cell, first.env_seed) == (second.cell, second.env_seed)
    assert first.policy_seed != second.policy_seed


def test_a_seed_for_each_scene_is_shared_by_its_switches_and_is_the_plain_benchmarks():
    keys = ("task.names=[milk]", "task.trials=2", "repeats=2")
    plain = {(e.trial, e.repeat, e.policy_seed) for e in plan(*keys, "swap=none")}
    by_goal, by_scene = (
        {(e.trial, e.repeat, e.policy_seed) for e in plan(*keys, "swap.n_decoys=3", *more)}
        for more in ((), ("policy_seed=per_scene",))
    )
    assert by_scene == plain and len({seed for *_, seed in plain}) == 4 and len(by_goal) == 12


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["swap.step=29"], None),
        (["swap.step=30"], "1 of 1 episodes plan a switch that can never happen"),
        (["swap=at_steps", "swap.steps=[5,45,40]"], "2 of 3 .* step 45 .* env.max_steps=75"),
        (["swap.then=[{step:31,to:butter_1}]"], "step 31"),
    ],
)
def test_a_turn_past_the_step_budget_is_refused(keys, expected):
    cell = ("task.names=[milk]", "swap.to=orange_juice_1", "env.max_steps=30")
    shown = galahad_here("plan", *cell, *keys, code=2 if expected else 0)
    assert re.search(expected or "Switch steps: 29", shown)
