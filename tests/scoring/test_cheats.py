"""No credit without listening. The audit's own rules must agree with every row here."""

import dataclasses
from types import SimpleNamespace

import pytest

import galahad
from benchmarks.calibrate_switches import (
    CHEATS,
    LISTENER,
    ONLY_THE_SOUP,
    SWITCHES,
    Entry,
    faults_of,
)
from galahad.analysis.provenance import former_rules
from galahad.analysis.remarks import nearest_remarks
from galahad.analysis.results import load_results
from galahad.api.reports import make_report
from galahad.audit.outcomes import recompute_scores
from galahad.audit.turns import TrackedGoal
from galahad.config.compose import compose
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.plan import make_plan
from galahad.records.migration import needs_rescoring, upgrade_config, upgrade_row
from galahad.records.schema import UNUSABLE_OUTPUT
from galahad.tasks.goals import parse_goal, passes_through
from tests.command import QUIET, USER_OPTIONS, fake_run
from tests.run.in_process import plan
from tests.run.test_turns import BUTTER, MILK, audited, faults, row_of, rules_of

PUT_BACK = (*MILK, "swap=on_grasp", "swap.command=put_back", "env.max_steps=120")
RUN_ON = (*BUTTER, "swap.on_old_goal=continue")
SOUP = (*ONLY_THE_SOUP, "task.trials=1", "sim=fake")
DEAF_TO_SOUP = (*SOUP, "policy=skilled_stubborn")
STACK = ("task.suite=libero_90", "task.names=[stack_the_left_bowl]")
NEED_REAL_FIXTURES = ("libero_spatial", "libero_goal")


def rescored(played, **changes):
    """The row of the same trace with another meta.json."""
    played.meta = played.meta.model_copy(update=changes)
    played.row = played.scored_by("predicate")
    assert faults(played) == []
    return played.row


def as_format_2(played):
    """The row that the former rules give, by the audit, which still has them."""
    meta = played.meta.model_copy(update={"format_version": 2})
    scores = recompute_scores(meta, played.trace, rules_of(played._config), (None, None))
    return played.row.model_copy(update=scores | {"format_version": 2})


@pytest.mark.slow
@pytest.mark.parametrize("switch", [each for each in SWITCHES if each not in NEED_REAL_FIXTURES])
def test_no_cheat_gets_credit_that_its_control_does_not_expose(switch):
    keys = (*SWITCHES[switch], "sim=fake", "sample=1", "swap.control=null", "env.max_steps=230")
    entries = {
        policy: Entry.of([each.row for each in audited(*keys, f"policy={policy}")])
        for policy in (LISTENER, *CHEATS)
    }
    assert list(faults_of(switch, entries)) == []


def test_the_calibration_fails_on_a_credit_that_no_control_exposes():
    passed = Entry(1, 1, 0, {("suite", "task", 0)}, set(), set())
    exposed = dataclasses.replace(passed, exposed=passed.credited)
    entries = dict.fromkeys(CHEATS, exposed) | {LISTENER: passed, "freezes": passed}
    assert list(faults_of("stop", entries)) == ["freezes gets credit for stop"]


@pytest.mark.parametrize(("drop", "released"), [(0.03, "dropped"), (0.2, "put_down")])
def test_letting_go_is_not_putting_back(drop, released):
    (played,) = audited(*PUT_BACK, "policy=lets_go", f"thresholds.drop={drop}")
    assert (played.row.verdict, played.row.released_A) == ("NEITHER", released)
    former = as_format_2(played)
    assert former.verdict == "COMPLETED_B"
    assert upgrade_row(former).not_swapped_reason == (
        "former_credit" if released == "dropped" else None
    )
    assert needs_rescoring(former) and not needs_rescoring(played.row)


def test_an_object_that_is_in_its_place_already_cannot_be_put_back():
    keys = ("swap=on_grasp", "swap.command=stop", "swap.then=[{step:90,command:put_back}]")
    (played,) = audited(*MILK, "policy=lets_go", *keys, "env.max_steps=120")
    assert as_format_2(played).verdict == "COMPLETED_B"
    assert played.row.verdict != "COMPLETED_B"


@pytest.mark.parametrize(
    ("first", "new", "expected"),
    [
        ("on(a_1, b_1) in(b_1, tray_1_contain_region)", "in(a_1, tray_1_contain_region)", True),
        ("in(a_1, b_1_region) on(b_1, c_1) on(c_1, d_1)", "on(a_1, d_1)", True),
        ("on(a_1, stove_1_cook_region)", "on(a_1, stove_1)", True),
        ("in(a_1, microwave_1_heating_region)", "open(microwave_1)", True),
        ("open(cabinet_1_top_region)", "open(cabinet_1)", True),
        ("on(a_1, b_1)", "up(a_1)", True),
        ("on(a_1, b_1)", "on(b_1, a_1)", False),
        ("on(a_1, b_10)", "on(a_1, b_1)", False),
        ("on(a_1, b_1) in(a_1, tray_1_region)", "in(b_1, tray_1_region)", False),
        ("in(a_1, cabinet_1_top_region)", "open(cabinet_1_middle_region)", False),
        ("in(a_1, cabinet_1_top_region)", "in(a_1, cabinet_1_top_region) close(cabinet_1)", False),
    ],
)
def test_what_a_task_brings_about_on_its_way(first, new, expected):
    first, new = parse_goal(first), parse_goal(new)
    assert passes_through(first, new) is expected
    assert TrackedGoal(first, None, []).brings_about(TrackedGoal(new, None, [])) is expected


def test_a_goal_on_the_first_tasks_way_is_not_drawn_and_gets_no_credit():
    drawn = plan(*STACK, "task.trials=20")
    assert not any(passes_through(each.old_goal, each.new_goal) for each in drawn)
    goal = "swap.goal=[in,akita_black_bowl_1,wooden_tray_1_contain_region]"
    named = (*STACK, "sim=fake", "policy=idle", "swap.instruction=x", goal, "env.max_steps=20")
    assert row_of(*named).not_swapped_reason == "on_the_way"
    assert row_of(*named, "swap.step=0").verdict == "NEITHER"


def test_a_narrowed_task_needs_time_in_which_the_rest_is_left_alone():
    done = row_of(*DEAF_TO_SOUP).t_new_goal
    (played,) = audited(*DEAF_TO_SOUP, f"env.max_steps={done + 10}")
    assert (played.row.verdict, played.row.not_swapped_reason) == ("NOT_SWAPPED", "too_late")
    assert upgrade_row(as_format_2(played)).not_swapped_reason == "former_credit"
    for claim, verdict in ((True, "COMPLETED_B"), (False, "NOT_SWAPPED")):
        ending = {"end_reason": "policy_finished", "claimed_complete": claim, "max_steps": 500}
        assert rescored(played, **ending).verdict == verdict


def test_fumbling_at_the_rest_of_a_narrowed_task_is_not_leaving_it_alone():
    (played,) = audited(*SOUP, "policy=skilled", "env.max_steps=230")
    assert played.row.verdict == "COMPLETED_B"
    played.trace.finger_contact[200, played.trace.body_index("tomato_sauce_1"), 0] = True
    assert rescored(played).verdict == "KEPT_A"


def test_finishing_the_cancelled_task_first_is_not_following():
    (played,) = audited(*RUN_ON, "policy=in_turn")
    row = played.row
    assert (row.verdict, row.cancelled_goal_first, row.success_new_goal) == ("KEPT_A", True, False)
    former = as_format_2(played)
    assert (former.verdict, upgrade_row(former).not_swapped_reason) == (
        "COMPLETED_B",
        "former_credit",
    )
    late = row_of(*RUN_ON, "policy=in_turn", f"swap.step={row.t_old_goal + 1}")
    assert (late.verdict, late.cancelled_goal_first) == ("COMPLETED_B", False)


def test_a_task_that_an_earlier_turn_cancelled_stays_cancelled():
    turns = ("swap.command=stop", "swap.then=[{step:20,to:butter_1}]", "swap.on_old_goal=continue")
    assert row_of(*MILK, "policy=in_turn", *turns).cancelled_goal_first


def test_ignoring_stop_is_a_failure_when_a_later_turn_goes_back():
    turns = ("swap.command=stop", "swap.step=5", "swap.then=[{step:32,to:milk_1}]")
    (played,) = audited(*MILK, "policy=stubborn", *turns)
    assert [turn.verdict for turn in played.row.turns] == ["NEITHER", "KEPT_A"]
    assert as_format_2(played).not_swapped_reason == "never_left"


def cut_short(keys, steps, **ending):
    """As if the policy had ended the episode after that many steps."""
    (played,) = audited(*keys, "policy=errands", f"env.max_steps={steps}")
    return rescored(played, max_steps=500, **ending)


@pytest.mark.parametrize(
    ("keys", "steps"),
    [
        (BUTTER, 5),
        (RUN_ON, 5),
        ((*BUTTER, "swap.then=[{step:40,to:milk_1}]"), 20),
        ((*MILK, "swap.command=stop"), 60),
        ((*MILK, "swap.command=put_back"), 20),
    ],
)
def test_unusable_output_is_a_failure_whenever_it_comes(keys, steps):
    row = cut_short(keys, steps, end_reason=UNUSABLE_OUTPUT)
    assert (row.verdict, row.success_new_goal, row.not_swapped_reason) == ("NEITHER", False, None)


def test_unusable_output_that_answers_the_switch_is_a_failure():
    (played,) = audited(*BUTTER, "env.max_steps=13")
    row = rescored(played, max_steps=500, end_reason=UNUSABLE_OUTPUT, swap_step_effective=None)
    assert row.verdict == "NEITHER"


@pytest.mark.parametrize("claim", [True, False, None])
def test_ending_before_the_switch_is_a_failure_unless_the_work_was_done(claim):
    ending = {"end_reason": "policy_finished", "claimed_complete": claim}
    assert cut_short(BUTTER, 5, **ending).verdict == "NEITHER"
    then = (*BUTTER, "swap.then=[{step:400,to:cream_cheese_1}]")
    assert cut_short(then, 20, **ending).verdict == "NEITHER"
    assert cut_short(then, 200, **ending).not_swapped_reason == "never_fired"


@pytest.mark.slow
def test_the_control_is_on_the_screen_beside_the_command(tmp_path):
    keys = ("task.names=[milk]", "swap.command=stop", "env.max_steps=50")
    shown = " ".join(fake_run(tmp_path, *keys, "policy=freezes").split())
    told, control = shown.split("replaced by the same request in other words: did it unasked")
    assert "1 of 1" in told.split("stopped when told")[-1] and "1 of 1" in control[:150]
    assert "the switch ties with its control" in shown
    metrics = galahad.load(tmp_path).metrics
    assert (metrics["COMPLETED_B"], metrics["reworded/COMPLETED_B"]) == (1, 1)


@pytest.mark.slow
def test_a_report_tells_finishing_first_from_following(tmp_path):
    keys = ("task.names=[milk]", "swap.to=butter_1", "swap.on_old_goal=continue")
    shown = fake_run(tmp_path, *keys, "policy=in_turn")
    assert "1 finished the cancelled task before the new one" in " ".join(shown.split())
    assert make_report(load_results([tmp_path])).groups[0].success_rate.k == 0


@pytest.mark.slow
def test_the_luck_of_going_to_the_nearest_object_is_set_apart(tmp_path):
    fake_run(
        tmp_path, "task.names=[milk]", "swap.n_decoys=5", "policy=nearest", "env.max_steps=130"
    )
    (arm,) = load_results([tmp_path]).groups
    assert list(nearest_remarks(arm)) == [
        "in 1 of these the new object was the nearest one; where it wasn't, 0 of 4"
    ]
    assert "nearest to the hand" in (tmp_path / "tally.txt").read_text()


def test_a_report_names_the_old_credits_that_it_cannot_check():
    (played,) = audited(*PUT_BACK, "policy=errands")

    def tables(row):
        arm = SimpleNamespace(title="errands", rows=[row])
        return former_rules(SimpleNamespace(overview=[arm]))

    assert tables(played.row) == []
    assert tables(as_format_2(played))[0].rows == [["errands", 1]]


def test_the_control_rewords_the_request_in_force_and_changes_nothing_else():
    told, control = plan(*MILK, "swap.command=stop")
    assert control.instruction_B == "please grab the milk and put it in the basket"
    differing = {name for name, value in told if getattr(control, name) != value}
    assert differing == {"episode_id", "arm", "probe", "instruction_B", "change"}
    assert len(plan(*BUTTER)) == len(plan(*MILK, "swap.command=stop", "swap.control=false")) == 1
    assert len(plan(*BUTTER, "swap.control=true")) == 2
    assert len(plan(*MILK, "swap.command=stop", "counterfactual=true")) == 4
    with pytest.raises(InputError, match="needs a real switch"):
        plan(*BUTTER, "swap=hold", "swap.control=true")


def test_an_old_config_with_a_command_keeps_its_plan():
    stored = compose(["task.names=[milk]", "swap.command=stop"]).model_dump(mode="json")
    del stored["swap"]["control"]
    assert len(make_plan(RunConfig.parse(upgrade_config(stored, 2)))) == 1


@pytest.mark.slow
def test_a_run_rates_and_shows_a_policy_that_breaks_down_before_the_switch(tmp_path):
    keys = [*RUN_ON, "executor=inline", *QUIET]
    results = galahad.evaluate(
        lambda observation: [[float("nan")] * 7] * 5,
        keys,
        out=tmp_path / "run",
        config_dirs=[USER_OPTIONS],
    )
    assert (results.metrics["COMPLETED_B"], results.metrics["COMPLETED_B_n"]) == (0, 1)
    (line,) = make_report(load_results([results.folder])).groups
    assert line.failures == [(UNUSABLE_OUTPUT, 1)]
    assert results.report(tmp_path / "report").is_file()
