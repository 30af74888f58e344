"""The stages, by the scoring and by the audit, on traces that can be worked out by hand."""

import pytest

from galahad.audit.measures import ScoringRules
from galahad.audit.outcomes import furthest_stage
from galahad.records.schema import STAGES, Meta
from galahad.scoring.metrics import stage_reached
from galahad.tasks.goals import STOP
from tests.scoring.test_score import EPISODE, SWAP, THRESHOLDS, A, B, hold, still_trace, visit

RULES = ScoringRules({}, {}, **THRESHOLDS.model_dump())


def stage(trace, **changes):
    labels = {"scripted": True, "privileged": True, "reproducible": True}
    outcome = {"status": "ok", "end_reason": "max_steps", "swap_step": SWAP, **labels}
    meta = Meta(**dict(EPISODE) | outcome | changes)
    found = stage_reached(meta, trace, THRESHOLDS)
    assert found == furthest_stage(meta, trace, RULES)
    return found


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
    assert (*found, stage(trace)) == STAGES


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


def test_a_place_on_the_table_and_a_fixture():
    trace = still_trace()
    hold(trace, A, 15)
    plain = {"new_goal": None, "swap_step": None}
    onto_table = plain | {
        "old_goal": (("on", "milk_1", "front"),),
        "owners": {"milk_1": "milk_1", "front": "main_table"},
    }
    assert stage(trace, **onto_table) == "lifted"
    trace.body_pos[15, A, 0] += 0.11
    assert stage(trace, **onto_table) == "carried"
    trace.finger_contact[3, 2, 0] = True
    opening = {"old_goal": (("open", "top"),), "owners": {"top": "basket_1"}}
    assert stage(trace, **plain, **opening) == "touched"
