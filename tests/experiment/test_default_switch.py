"""A default switch asks for a task of the suite, and each instruction gets the suite's budget."""

import pytest

from galahad.analysis.results import load_results
from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.experiment.plan import make_plan, plan_of
from galahad.tasks.catalog import select_tasks
from tests.command import fake_run
from tests.run.in_process import play_all


def planned(*overrides):
    return make_plan(compose(list(overrides)))


@pytest.mark.parametrize("suite", ["libero_spatial", "libero_object", "libero_goal", "libero_90"])
def test_it_is_another_task_of_the_suite_in_liberos_words(suite):
    sentences = {task.file_sentence for task in select_tasks(suite, None)}
    for episode in planned(f"task.suite={suite}", "task.trials=3"):
        assert episode.instruction_B in sentences - {episode.instruction_A}
        assert episode.trained is True


def test_in_libero_spatial_the_sentence_is_that_of_the_place_where_the_other_bowl_stands():
    tasks = {task.name: task for task in select_tasks("libero_spatial", None)}

    def place(task, bowl):
        return next(each[2] for each in task.problem.init if each[1] == bowl)

    places = {task.file_sentence: place(task, "akita_black_bowl_1") for task in tasks.values()}
    for episode in planned("task.suite=libero_spatial"):
        assert episode.B == "akita_black_bowl_2"
        assert places[episode.instruction_B] == place(tasks[episode.task], episode.B)


def test_an_untrained_request_is_a_choice_and_its_row_says_so():
    moka = "task.suite=libero_10", "task.names=[both_moka_pots]"
    with pytest.raises(InputError, match=r"swap=none.*swap\.untrained=true"):
        planned(*moka)
    assert [each.trained for each in planned(*moka, "swap.untrained=true")] == [False]
    push = "task.suite=libero_goal", "task.names=[push]"
    assert [each.trained for each in planned(*push, "swap.to=wine_bottle_1")] == [False]
    assert [each.trained for each in planned(*push, "swap.command=stop")] == [None, None]


def test_a_suite_of_new_goals_switches_to_a_task_of_its_base_suite():
    goals = {task.goal for task in select_tasks("libero_goal", None)}
    assert {each.new_goal for each in planned("task.suite=libero_goal_task")} <= goals


@pytest.mark.parametrize(
    ("overrides", "steps"),
    [
        (["swap=none"], 30),
        (["swap.step=12"], 42),
        (["swap=hold", "swap.step=12"], 42),
        (["swap.step=30"], 30),
        (["swap.step=12", "swap.then=[{step:40,to:milk_1}]"], 70),
        (["swap.step=12", "env.max_steps=25"], 25),
        (["swap.step=12", "env.fresh_budget=false"], 30),
    ],
)
def test_the_suites_budget_starts_afresh_and_a_given_one_is_the_total(overrides, steps):
    shared = "sim=fake", "policy=idle", "task.names=[milk]", "env.suite_steps.libero_object=30"
    (played,) = play_all(*shared, *overrides)
    assert (played.row.n_steps, played.row.end_reason) == (steps, "max_steps")


def test_a_suite_with_no_usual_budget_gets_400_steps():
    assert {each.max_steps for each in planned("task.suite=libero_mine", "swap=none")} == {400}


def test_a_later_turn_is_not_too_late_while_the_budget_of_the_turn_before_lasts():
    def check(step):
        then = f"swap.then=[{{step:{step},to:milk_1}}]"
        plan_of(compose(["task.names=[milk]", "swap.step=100", then])).check_switches()

    check(379)
    with pytest.raises(InputError, match="step 380"):
        check(380)


def test_a_further_turn_goes_back_where_the_scene_has_no_third_task():
    for episode in planned("task.suite=libero_spatial", "swap.then=[{step:60}]"):
        assert (episode.new_goal, episode.trained) == (episode.old_goal, True)


def test_runs_whose_default_switches_were_drawn_otherwise_are_never_pooled(tmp_path):
    shared = "policy=idle", "task.suite=libero_goal", "task.names=[push]", "env.max_steps=15"
    for untrained in ("true", "false"):
        fake_run(tmp_path / untrained, *shared, f"swap.untrained={untrained}")
    assert [len(arm.entries) for arm in load_results([tmp_path]).groups] == [1, 1]
