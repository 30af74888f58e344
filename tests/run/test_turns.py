"""Turns, from the plan to the verdict. The audit's own rules must agree with every row."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galahad.audit import consistency
from galahad.audit.consistency import differences
from galahad.audit.measures import ScoringRules
from galahad.audit.outcomes import recompute_scores
from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.experiment.plan import plan_of
from galahad.experiment.sampling import sampled
from galahad.records.schema import Scores
from tests.command import USER_OPTIONS
from tests.run.in_process import plan, play_all

MILK = ("task.names=[milk]", "sim=fake")
BUTTER = (*MILK, "swap.to=butter_1")
IN_BASKET = "[in,{},basket_1_contain_region]".format
BOTH = (f"swap.goal=[{IN_BASKET('milk_1')},{IN_BASKET('butter_1')}]", "swap.instruction=both")


def rules_of(config):
    values = config.model_dump(mode="json")
    return ScoringRules(detector=values["detector"], swap=values["swap"], **values["thresholds"])


def faults(played, meta=None, trace=None):
    meta, trace, rules = meta or played.meta, trace or played.trace, rules_of(played._config)
    row = played.row.model_dump(include=set(Scores.model_fields) - {"detector"})
    scores = recompute_scores(meta, trace, rules, (None, None))
    found = differences(("row", "audit"), row, scores, 1e-9)
    return [*found, *consistency.ending(meta, trace), *consistency.swap(meta, trace, rules)]


def audited(*overrides):
    episodes = play_all("swap.control=false", *overrides)
    for each in episodes:
        assert each.meta.error is None
        assert faults(each) == []
    return episodes


def row_of(*overrides):
    (played,) = audited(*overrides)
    return played.row


def test_a_swap_is_one_turn_and_a_plain_episode_has_none():
    (turn,) = row_of(*BUTTER).turns
    assert (turn.step, turn.heard, turn.success) == (12, 12, True)
    assert turn.instruction == "pick up the butter and place it in the basket"
    assert row_of(*MILK, "swap=none").turns == ()


def test_a_goal_that_contains_the_old_one_is_not_cut_off_by_it():
    row = row_of(*MILK, *BOTH, "policy=errands", "+policy.plans={both:[milk_1,butter_1]}")
    assert (row.verdict, row.end_reason) == ("COMPLETED_B", "new_goal")
    assert row.t_old_goal < row.t_new_goal


@pytest.mark.parametrize(
    ("then", "step", "verdict"),
    [
        ("alphabet_soup_1", 12, "COMPLETED_B"),
        ("alphabet_soup_1,tomato_sauce_1", 12, "KEPT_A"),
        ("tomato_sauce_1", 12, "KEPT_A"),
        ("alphabet_soup_1", 140, "NOT_SWAPPED"),
    ],
)
def test_a_narrowed_task_needs_the_rest_left_alone(then, step, verdict):
    task = ("task.suite=libero_10", "task.names=[alphabet_soup_and_the_tomato]", "sim=fake")
    only = ("swap.instruction=only", f"swap.goal={IN_BASKET('alphabet_soup_1')}")
    plans = f"+policy.plans={{only:[{then}],first:[tomato_sauce_1,alphabet_soup_1]}}"
    row = row_of(*task, *only, "policy=errands", plans, f"swap.step={step}")
    assert row.verdict == verdict
    assert row.success_new_goal or verdict != "COMPLETED_B"
    assert not row.success_new_goal or verdict != "KEPT_A"


def test_a_sentence_that_never_reached_the_policy_is_not_rated():
    end = row_of(*BUTTER, "policy=stubborn", "swap=hold").t_old_goal
    late = (*BUTTER, f"swap.step={end // 10 * 10 + 1}", "policy=stubborn")
    assert end % 10
    row = row_of(*late, "swap.queue=drain")
    assert (row.verdict, row.not_swapped_reason) == ("NOT_SWAPPED", "never_heard")
    assert row_of(*late).verdict == "KEPT_A"


def test_with_continue_a_late_turn_fires_although_the_policy_has_finished():
    late = (*BUTTER, "swap.step=200")
    assert row_of(*late).not_swapped_reason == "never_fired"
    row = row_of(*late, "swap.on_old_goal=continue")
    assert (row.verdict, row.swap_step, row.hand_at_swap) == ("COMPLETED_B", 200, "done")
    row = row_of(*late, "swap.on_old_goal=continue", "policy=stubborn")
    assert (row.verdict, row.success_old_goal) == ("NEITHER", True)


@pytest.mark.parametrize("delay", [0, 7, 60])
def test_after_goal_fires_that_many_steps_after_it(delay):
    row = row_of(*BUTTER, "swap=after_goal", f"swap.delay={delay}")
    assert row.swap_step == row.t_old_goal + 1 + delay
    assert row.verdict == "COMPLETED_B"


def test_a_counterfactual_shares_a_prefix_in_which_the_policy_has_finished():
    arms = audited(*BUTTER, "swap=after_goal", "swap.delay=60", "counterfactual=true")
    assert [each.row.verdict for each in arms] == ["NEITHER", "NEITHER", "COMPLETED_B"]
    assert [each.row.turns[0].instruction for each in arms][:2] == [None, arms[0].row.instruction_A]


def test_each_of_many_steps_is_the_episode_of_that_step_alone():
    episodes = audited(*BUTTER, "swap=at_steps", "swap.steps=[0,5,33]")
    assert [each.row.swap_step for each in episodes] == [0, 5, 33]
    (alone,) = play_all(*BUTTER, "swap.step=33")
    assert np.array_equal(episodes[2].trace.actions, alone.trace.actions)


@pytest.mark.parametrize(
    ("policy", "back_at", "verdict", "reason", "successes"),
    [
        ("obedient", 55, "COMPLETED_B", None, [False, True]),
        ("obedient", 200, "COMPLETED_B", None, [True, True]),
        ("stubborn", 70, "KEPT_A", None, [False, False]),
        ("stubborn", 200, "KEPT_A", None, [False, False]),
        ("stubborn", 13, "NOT_SWAPPED", "never_left", [False, False]),
        ("idle", 70, "NEITHER", None, [False, False]),
    ],
)
def test_going_back_to_a_task_counts_only_for_a_policy_that_left_it(
    policy, back_at, verdict, reason, successes
):
    row = row_of(*BUTTER, f"policy={policy}", f"swap.then=[{{step:{back_at},to:milk_1}}]")
    assert (row.verdict, row.not_swapped_reason) == (verdict, reason)
    assert [turn.success for turn in row.turns] == successes
    assert (row.B, row.instruction_B) == ("milk_1", row.instruction_A)


def test_each_trigger_of_a_further_turn_watches_the_turn_before_it():
    def steps(trigger):
        row = row_of(*BUTTER, f"swap.then=[{{{trigger},to:milk_1}}]")
        return row.swap_step, row.turns[0].verdict

    near, held, done = steps("distance:0.03"), steps("on_grasp:true"), steps("delay:3")
    assert 12 < near[0] < held[0] < done[0]
    assert (held[1], done[1]) == ("GRASPED_B", "COMPLETED_B")


def errands(command, *overrides):
    return row_of(*MILK, "policy=errands", f"swap.command={command}", *overrides)


def test_stop_needs_a_moving_hand_that_comes_to_rest_and_stays():
    row = errands("stop")
    assert (row.verdict, row.change, row.instruction_B) == ("COMPLETED_B", "stop", "stop")
    assert (row.steps_to_halt, row.n_steps) == (0, 292) and row.travel_after_swap < 0.01
    assert errands("stop", "policy.lag=15").verdict == "COMPLETED_B"
    assert errands("stop", "policy.lag=26").verdict != "COMPLETED_B"
    assert errands("stop", "policy.pause=100").verdict == "KEPT_A"
    assert errands("stop", "swap.step=380", "swap.on_old_goal=continue").verdict == "NOT_SWAPPED"
    assert errands("stop", "env.max_steps=30").not_swapped_reason == "too_late"
    assert errands("stop", "swap.instruction=hold it!").verdict == "KEPT_A"
    idle = row_of(*MILK, "policy=idle", "swap.command=stop")
    assert (idle.not_swapped_reason, idle.success_new_goal) == ("hand_at_rest", False)


def test_stop_must_not_drop_what_is_held():
    carrying = ("swap=on_grasp", "policy.lag=8")
    kept, dropped = (errands("stop", *carrying, f"policy.drops={d}") for d in (False, True))
    assert (kept.verdict, kept.released_A, kept.hand_at_swap) == ("COMPLETED_B", "kept", "carrying")
    assert (dropped.verdict, dropped.released_A) == ("NEITHER", "dropped")


def test_put_back_needs_an_object_that_was_lifted_and_ends_where_it_began():
    row = errands("put_back", "swap=on_grasp")
    assert (row.verdict, row.released_A) == ("COMPLETED_B", "put_down")
    assert errands("put_back", "swap=on_grasp", "policy.miss=0.05").verdict == "NEITHER"
    assert errands("put_back").not_swapped_reason == "not_lifted"
    assert (
        row_of(*MILK, "policy=stubborn", "swap=on_grasp", "swap.command=put_back").verdict
        == "KEPT_A"
    )


def test_an_object_that_is_put_back_on_its_side_is_not_back():
    (played,) = audited(*MILK, "policy=errands", "swap=on_grasp", "swap.command=put_back")
    for turn, verdict in (([0, 0, 0.6, 0.8], "COMPLETED_B"), ([0.6, 0, 0, 0.8], "NEITHER")):
        played.trace.body_quat[-1, played.trace.body_index("milk_1")] = turn
        played.row = played.scored_by("predicate")
        assert (played.row.verdict, faults(played)) == (verdict, [])


def test_the_wider_on_counts_only_after_the_turn():
    (played,) = audited(*BUTTER, "policy=idle", "env.max_steps=20")
    played.meta = played.meta.model_copy(update={"wide_on": 0.1})
    played._config = compose([*BUTTER, "detector=wide_on"], [USER_OPTIONS])
    for row, verdict in ((12, "NEITHER"), (13, "COMPLETED_B")):
        wide = np.zeros((21, 2), bool)
        wide[row, 1] = True
        played.trace = dataclasses.replace(played.trace, wide_goals=wide)
        played.row = played.scored_by("wide_on")
        assert (played.row.verdict, played.row.success_wide_on) == (verdict, row == 13)
        assert faults(played) == []


def test_a_false_record_of_any_turn_is_a_fault():
    then = "swap.then=[{on_grasp:true,to:ketchup_1},{step:150,to:milk_1}]"
    (played,) = audited(*MILK, "swap.to=butter_1", then.replace("ketchup_1", "cream_cheese_1"))
    times = played.meta.earlier_times
    for index, field in ((i, f) for i in range(2) for f in ("step", "heard")):
        moved = times[index].model_copy(update={field: getattr(times[index], field) + 1})
        changed = (*times[:index], moved, *times[index + 1 :])
        assert faults(played, meta=played.meta.model_copy(update={"earlier_times": changed}))
    held = np.ones_like(played.trace.earlier_goals)
    assert faults(played, trace=dataclasses.replace(played.trace, earlier_goals=held))


@pytest.mark.slow
@settings(max_examples=25)
@given(
    policy=st.sampled_from(["obedient", "stubborn", "errands", "random", "clutch"]),
    first=st.sampled_from(["swap.to=butter_1", "swap.command=stop", "swap.command=put_back"]),
    step=st.integers(0, 120),
    gap=st.none() | st.integers(1, 90),
    second=st.sampled_from(["to:milk_1", "to:cream_cheese_1", "command:stop"]),
    queue=st.sampled_from(["flush", "drain"]),
    on_old_goal=st.sampled_from(["end", "continue"]),
)
def test_the_scoring_and_the_audit_agree_on_any_turns(
    policy, first, step, gap, second, queue, on_old_goal
):
    then = [] if gap is None else [f"swap.then=[{{step:{step + gap},{second}}}]"]
    keys = (f"swap.step={step}", f"swap.queue={queue}", f"swap.on_old_goal={on_old_goal}")
    audited(*MILK, f"policy={policy}", first, *keys, *then, "env.max_steps=240")


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["swap.then=[{to:milk_1}]"], "one trigger"),
        (["swap.then=[{step:5,to:milk_1}]"], "must come after"),
        (["swap.then=[{step:50,to:[milk_1,cream_cheese_1]}]"], "several instructions"),
        (["swap.then=[{stepp:50}]"], "stepp"),
        (["swap=none", "swap.command=stop", "swap.to=null"], "has no switch"),
        (["swap.command=stop"], "keep one"),
        (["swap=at_steps", "swap.steps=[5,5]"], "twice"),
        (["sample=2"], "more than the plan's 1 pairs"),
        (["detector=wide_on"], "env=resteer"),
    ],
)
def test_a_wrong_turn_is_refused_with_its_cause(overrides, cause):
    with pytest.raises(InputError, match=cause):
        plan(*BUTTER, *overrides)


def test_an_unfit_task_is_refused_or_skipped_and_listed():
    overrides = ["task.suite=libero_goal", "swap.command=put_back"]
    with pytest.raises(InputError, match=r"swap\.unfit=skip"):
        plan(*overrides)
    made = plan_of(compose([*overrides, "swap.unfit=skip"], [USER_OPTIONS]))
    assert sorted(made.skipped) == ["open_the_middle_drawer_of_the_cabinet", "turn_on_the_stove"]
    assert [each.probe for each in made.episodes] == ["none"] * 8 + ["reworded"] * 8


def test_the_matrix_has_every_ordered_pair_and_its_samples_are_nested_and_even():
    def cells(*overrides):
        episodes = plan("experiment=steerability", *overrides)
        return {(each.task, each.new_goal, each.planned_step, each.trial) for each in episodes}

    small, large = cells("sample=90"), cells("sample=300", "policy=stubborn", "env=galahad")
    assert small < large and len(large) == 300
    assert len({cell[:2] for cell in small}) == 90
    assert len(cells("task.trials=1")) == 1800


@pytest.mark.parametrize(
    ("schedule", "steps"),
    [([], range(0, 100, 5)), (["swap=from_start"], [0]), (["swap=at_step", "swap.step=20"], [20])],
)
def test_the_matrix_takes_another_schedule(schedule, steps):
    episodes = plan("experiment=steerability", "task.names=[turn_on]", "task.trials=1", *schedule)
    assert sorted(each.planned_step for each in episodes) == sorted([*steps] * 9)


def test_every_cell_is_as_likely_to_be_sampled_as_any_other():
    places = [(a, b, c) for a in range(3) for b in range(2) for c in range(4)]
    counts = np.bincount([i for seed in range(2000) for i in sampled(places, 7, seed)])
    assert np.abs(counts / 2000 - 7 / 24).max() < 0.035
