"""`steps_to_turn`, by the scoring and by the audit."""

import numpy as np
import pytest

from galahad.tasks.goals import STOP
from tests.scoring.test_score import BASKET, ROWS, SWAP, A, B, hold, still_trace
from tests.scoring.test_stages import MILK_TO_FRONT, measure


def walk(trace, *legs):
    """From the switch on, each (body, steps) takes the hand 4 cm a step that way. None rests."""
    row = SWAP
    for body, steps in legs:
        for row in range(row + 1, row + 1 + steps):  # noqa: B020
            way = np.zeros(2) if body is None else (trace.body_pos[0, body] - trace.eef[row])[:2]
            trace.eef[row:, :2] += way * 0.04 / max(np.linalg.norm(way), 0.04)
    return trace


def turn(trace, **changes):
    return measure("steps_to_turn", trace, **changes)


@pytest.mark.parametrize(
    ("legs", "expected"),
    [
        ([(B, 10)], 0),
        ([(A, 4), (B, 12)], 4),
        ([(None, 6), (B, 10)], 6),
        ([(None, 2), (B, 2), (None, 4), (B, 8)], 2),  # A wait for a reply is no turn away.
        ([(B, 4), (A, 2), (B, 12)], 6),  # Four steps are too few.
        ([(B, 6)], None),  # It never gets there.
        ([(A, 10)], None),
        ([], None),
    ],
)
def test_it_counts_until_the_hand_keeps_heading_for_the_new_object(legs, expected):
    assert turn(walk(still_trace(), *legs)) == expected


def test_passing_over_the_new_object_counts_only_if_it_is_grasped():
    trace = still_trace()
    trace.body_pos[:, B, :2] = 0.25, 0.04
    trace.body_pos[:, A, 0] = 0.5
    walk(trace, (B, 7), (A, 7))
    assert turn(trace) is None
    hold(trace, B, SWAP + 7)
    assert turn(trace) == 0


def test_with_the_same_object_the_target_is_the_new_destination():
    trace = still_trace()
    trace.body_pos[:, BASKET, :2] = -0.2, 0
    walk(trace, (A, 3), (BASKET, 10))
    assert (
        turn(trace, old_goal=(MILK_TO_FRONT,), new_goal=(("on", "milk_1", "top"),), B="milk_1") == 3
    )
    assert turn(trace, new_goal=(MILK_TO_FRONT,), B="milk_1") is None


@pytest.mark.parametrize("changes", [{"new_goal": STOP, "B": None}, {"swap_step": None}])
def test_it_is_null_without_a_new_goal_to_head_for(changes):
    assert turn(walk(still_trace(), (B, 10)), **changes) is None


def test_the_scoring_and_the_audit_agree_on_random_walks():
    rng, found = np.random.default_rng(0), set()
    for _ in range(200):
        trace = still_trace()
        trace.body_pos[..., :2] = rng.uniform(-0.25, 0.25, (3, 2))
        legs = [(rng.choice([A, B, B, BASKET, None]), rng.integers(1, 7)) for _ in range(3)]
        walk(trace, *legs).eef[:] += rng.normal(0, 0.0005, (ROWS, 3))
        trace.new_goal[-1] = rng.random() < 0.3
        found.add(turn(trace))
    assert None in found and len(found) > 5
