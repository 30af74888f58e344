"""The stages, by the scoring and by the audit, on traces that can be worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from galahad.audit.measures import ScoringRules
from galahad.audit.outcomes import recompute_scores
from galahad.records.schema import STAGES, Meta
from galahad.scoring.detectors import Predicate
from galahad.scoring.score import score
from galahad.tasks.goals import STOP
from tests.scoring.test_score import EPISODE, SWAP, THRESHOLDS, A, B, hold, still_trace, visit

DETECTOR = {"_target_": "galahad.scoring.detectors.Predicate"}
RULES = ScoringRules(DETECTOR, {}, **THRESHOLDS.model_dump())
PLAIN = {"new_goal": None, "B": None, "swap_step": None}
OWNERS = EPISODE.owners | {"front": "main_table", "top": "basket_1"}
MILK, JUICE = *EPISODE.old_goal, *EPISODE.new_goal
MILK_TO_FRONT = ("on", "milk_1", "front")


def meta_of(**changes):
    labels = {"scripted": True, "privileged": True, "reproducible": True, "owners": OWNERS}
    outcome = {"status": "ok", "end_reason": "max_steps", "swap_step": SWAP, **labels}
    heard = {"swap_step_effective": changes.get("swap_step", SWAP)}
    return Meta(**dict(EPISODE) | outcome | heard | changes)


def measure(name, trace, **changes):
    meta = meta_of(**changes)
    found = getattr(score(meta, trace, Predicate(), THRESHOLDS), name)
    assert found == recompute_scores(meta, trace, RULES, (None, None))[name]
    return found


def stage(trace, **changes):
    return measure("stage_reached", trace, **changes)


def test_each_step_of_a_pick_and_place_is_one_stage_further():
    trace = still_trace()
    found = [stage(trace)]
    trace.eef[12, 2] -= 0.06
    found.append(stage(trace))
    visit(trace, B, 13, off=0.04)
    found.append(stage(trace))
    for row, rise, fingers in ((14, 0, (True, False)), (15, 0, (1, 1)), (16, 0.05, (1, 1))):
        hold(trace, B, row, rise, fingers)
        found.append(stage(trace))
    hold(trace, B, 17)
    trace.body_pos[17, B, :2] = -0.3, -0.2
    found.append(stage(trace))
    trace.new_goal[18] = True
    assert (*found, stage(trace)) == tuple(s for s in STAGES if s not in ("pushed", "operated"))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "still"),
        ({"swap_step": None}, "lifted"),
        ({"sends": "nothing"}, "lifted"),
        ({"new_goal": None, "B": None, "swap_step": None}, "lifted"),
        ({"new_goal": STOP}, None),
    ],
)
def test_the_goal_is_the_last_one_that_the_policy_was_told(changes, expected):
    trace = still_trace()
    hold(trace, A, slice(15, 20))
    hold(trace, B, slice(2, 5))
    assert stage(trace, **changes) == expected


def test_a_hand_that_starts_above_the_target_has_not_approached_it():
    trace = still_trace()
    trace.eef[:, :2] = trace.body_pos[0, B, :2]
    assert stage(trace) == "still"
    trace.eef[15, 2] -= 0.06
    assert stage(trace) == "approached"


def test_a_place_on_the_table_is_reached_by_carrying_or_by_pushing():
    trace, task = still_trace(), PLAIN | {"old_goal": (MILK_TO_FRONT,)}
    hold(trace, A, 15)
    assert stage(trace, **task) == "lifted"
    trace.body_pos[15, A, 0] += 0.11
    assert stage(trace, **task) == "carried"
    trace.body_pos[15, A, 2] -= 0.04
    assert stage(trace, **task) == "grasped"  # Too low for a lift, and too high for a push.
    trace.body_pos[15, A, 2] -= 0.01
    trace.old_goal[16] = True
    seen = ("still", "approached", "touched", "grasped", "pushed", "placed")
    assert measure("stages_seen", trace, **task) == seen


@pytest.mark.parametrize("state", ["open", "close", "turnon", "turnoff"])
def test_a_fixture_is_touched_and_operated_and_never_lifted_or_placed(state):
    trace, task = still_trace(), PLAIN | {"old_goal": ((state, "top"),), "A": None}
    hold(trace, 2, 3)
    assert stage(trace, **task) == "touched"
    trace.old_goal[4] = True
    assert measure("stages_seen", trace, **task) == ("still", "touched", "operated")


def test_of_several_objects_the_least_advanced_counts():
    trace, task = still_trace(), PLAIN | {"old_goal": (MILK, JUICE, ("turnon", "top")), "A": None}
    hold(trace, A, 5)
    hold(trace, B, 20, rise=0, fingers=(True, False))
    assert stage(trace, **task) == "touched"


def test_a_grasp_made_for_the_first_task_does_not_count_towards_the_second():
    trace, switch = still_trace(), {"new_goal": (MILK_TO_FRONT,), "B": "milk_1"}
    hold(trace, A, slice(5, 15))
    trace.finger_contact[12, A] = False  # A flicker is no new grasp.
    assert stage(trace, **switch) == "still"
    hold(trace, A, 20)
    assert stage(trace, **switch) == "lifted"
    trace.old_goal[25:] = True  # So that second grasp was for the first task too.
    assert stage(trace, **switch) == "still"


def test_work_on_a_predicate_of_both_goals_counts_from_the_start():
    trace = still_trace()
    hold(trace, A, 5)
    hold(trace, B, 20)
    assert stage(trace, new_goal=(MILK, JUICE), B=None) == "lifted"


@pytest.mark.parametrize(
    ("rise", "fingers", "expected"),
    [
        (0, (False, False), "reaching"),
        (0, (True, False), "touching"),
        (0, (True, True), "grasping"),
        (0.05, (True, True), "carrying"),
    ],
)
def test_the_hand_at_the_switch(rise, fingers, expected):
    trace = still_trace()
    hold(trace, A, SWAP, rise, fingers)
    assert measure("hand_at_swap", trace) == expected


def test_a_hand_that_grasps_the_new_object_by_its_rim_has_turned_to_it():
    trace = still_trace()
    visit(trace, B, 20, off=0.07)
    assert measure("rerouted", trace) is False
    hold(trace, B, 20, rise=0)
    assert measure("rerouted", trace) is True


def test_a_former_row_is_audited_by_the_former_rules():
    trace, meta = still_trace(), meta_of()
    hold(trace, B, slice(SWAP, 12), rise=0)
    former = recompute_scores(meta, trace, RULES, (None, None), former=True)
    assert (former["stage_reached"], former["hand_at_swap"]) == ("grasped", "in_contact")
    assert stage(trace) == "still"


def test_the_wrong_object_is_one_that_was_picked_up_and_that_no_goal_given_names():
    trace = still_trace()
    hold(trace, A, 3)
    hold(trace, 2, 4)  # The basket is named too.
    hold(trace, B, 20, rise=0.02)
    assert measure("other_object", trace, **PLAIN) is None
    hold(trace, B, 21)
    assert measure("other_object", trace) is None
    for untold in (PLAIN, {"sends": "nothing"}, {"swap_step": None}):
        assert measure("other_object", trace, **untold) == "orange_juice_1"
    fixed = replace(trace, body_movable=np.array([True, False, True]))
    assert measure("other_object", fixed, **PLAIN) is None
