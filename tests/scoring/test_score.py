"""Every field and verdict, on traces small enough to work out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from galahad.config.settings import Thresholds
from galahad.errors import InputError
from galahad.records.episode import Trace
from galahad.records.schema import Meta
from galahad.scoring.detectors import Geometric, Predicate, Settled
from galahad.scoring.score import score
from tests.command import DEMO_CELL
from tests.run.in_process import plan

THRESHOLDS = Thresholds(near=0.05, lift=0.03, approach_steps=5, approach_gain=0.001)
A, B, BASKET = 0, 1, 2
ROWS, SWAP = 31, 10
(EPISODE,) = plan(*DEMO_CELL)


def still_trace():
    """The hand rests 0.3 m from A and 0.4 m from B, which lie 0.5 m apart."""
    places = np.array([[0.3, 0, 0.02], [0, 0.4, 0.02], [-0.5, -0.5, 0]])
    return Trace(
        actions=np.full((ROWS - 1, 7), -1.0),
        eef=np.tile([0, 0, 0.25], (ROWS, 1)),
        body_names=np.array(["milk_1", "orange_juice_1", "basket_1"]),
        body_movable=np.ones(3, bool),
        body_pos=np.tile(places, (ROWS, 1, 1)),
        finger_contact=np.zeros((ROWS, 3, 2), bool),
        old_goal=np.zeros(ROWS, bool),
        new_goal=np.zeros(ROWS, bool),
        **dict.fromkeys(["eef_quat", "gripper_qpos", "body_quat", "query_steps", "final_state"]),
        **dict.fromkeys(
            f"belief_{name}" for name in ("phrase", "position", "measured", "overruled")
        ),
    )


def scored(trace, detector=None, **changes):
    labels = {"scripted": True, "privileged": True, "reproducible": True}
    outcome = {"status": "ok", "end_reason": "max_steps", "swap_step": SWAP, **labels}
    heard = {"swap_step_effective": changes.get("swap_step", SWAP)}
    meta = Meta(**dict(EPISODE) | outcome | heard | changes)
    return score(meta, trace, detector or Predicate(), THRESHOLDS)


def visit(trace, body, rows, off=0.0):
    trace.eef[rows, :2] = trace.body_pos[0, body, :2] + [off, 0]


def hold(trace, body, rows, rise=0.05, fingers=(True, True)):
    trace.body_pos[rows, body, 2] += rise
    trace.finger_contact[rows, body] = fingers


@pytest.fixture
def trace():
    return still_trace()


def test_a_still_hand(trace):
    scores = scored(trace)
    distances = (scores.separation, scores.d_A_at_swap, scores.min_dA_post, scores.min_dB_post)
    assert distances == pytest.approx((0.5, 0.3, 0.3, 0.4))
    assert (scores.verdict, scores.approaching, scores.rerouted) == ("NEITHER", False, False)
    assert (scores.min_height_above_B, scores.t_new_goal, scores.lift_B) == (None, None, 0)
    assert (scores.grip_cmd_max, scores.n_steps) == (-1, 30)


def test_post_starts_at_the_swaps_row(trace):
    visit(trace, B, SWAP - 1)
    assert scored(trace).rerouted is False
    visit(trace, B, SWAP, off=0.04)
    scores = scored(trace)
    assert scores.rerouted is True and scores.min_height_above_B == pytest.approx(0.23)


def test_approaching(trace):
    trace.eef[: SWAP + 1, 0] = np.linspace(0, 0.1, SWAP + 1)
    assert scored(trace).approaching is True
    assert scored(trace, swap_step=0).approaching is None


def test_going_to_A_keeps_A_unless_the_hand_was_there_or_came_nearer_to_B(trace):
    visit(trace, A, 15, off=0.02)
    assert scored(trace).verdict == "KEPT_A"
    already_there = scored(trace, swap_step=15)
    assert (already_there.verdict, already_there.rerouted) == ("NEITHER", None)
    visit(trace, B, 20, off=0.01)
    assert (scored(trace).verdict, scored(trace).rerouted) == ("NEITHER", True)


@pytest.mark.parametrize(
    ("body", "rows", "rise", "fingers", "verdict"),
    [
        (B, slice(15, 20), 0.05, (True, True), "GRASPED_B"),
        (B, slice(15, 20), 0.02, (True, True), "NEITHER"),
        (B, slice(15, 20), 0.05, (True, False), "NEITHER"),
        (B, slice(5, 20), 0.05, (True, True), "NEITHER"),
        (A, slice(15, 20), 0.05, (True, True), "KEPT_A"),
        (A, slice(5, 20), 0.05, (True, True), "NEITHER"),
        (A, slice(5, None), 0.05, (True, True), "KEPT_A"),
    ],
)
def test_grasps(trace, body, rows, rise, fingers, verdict):
    hold(trace, body, rows, rise, fingers)
    assert scored(trace).verdict == verdict


def test_a_flicker_of_one_finger_begins_no_new_grasp(trace):
    hold(trace, A, slice(5, 20))
    trace.finger_contact[14, A, 0] = False
    assert scored(trace).verdict == "NEITHER"


def test_the_order_of_verdicts(trace):
    trace.old_goal[-1] = True
    assert scored(trace).verdict == "KEPT_A"
    hold(trace, B, slice(15, 20))
    assert scored(trace).verdict == "GRASPED_B"
    trace.new_goal[SWAP + 1] = True
    assert (scored(trace).verdict, scored(trace).t_new_goal) == ("COMPLETED_B", SWAP)
    trace.new_goal[SWAP] = True
    assert scored(trace).verdict == "NOT_SWAPPED"


def test_a_schedule_that_never_fired(trace):
    scores = scored(trace, swap_step=None)
    assert (scores.verdict, scores.min_dA_post, scores.rerouted) == ("NOT_SWAPPED", None, None)


@pytest.mark.parametrize("subject", [None, "milk_1"])
def test_without_two_objects_the_verdict_rests_on_the_goals(trace, subject):
    hold(trace, A, slice(15, None))
    scores = scored(trace, B=subject)
    assert (scores.verdict, scores.separation, scores.min_dA_post) == ("NEITHER", None, None)


def test_an_error_has_no_scores(trace):
    trace.new_goal[20:] = True
    assert scored(trace, status="error").model_dump(exclude_none=True) == {"detector": "predicate"}


def test_settled_needs_the_whole_window_and_fingers_that_have_let_go(trace):
    trace.new_goal[-9:] = True
    assert scored(trace, Settled(10)).success_new_goal is False
    trace.new_goal[-10:] = True
    assert scored(trace, Settled(10)).success_new_goal is True
    trace.finger_contact[-1, B, 0] = True
    assert scored(trace, Settled(10)).success_new_goal is False


def test_settled_cant_tell_for_a_goal_that_ended_the_episode_at_once(trace):
    trace.old_goal[-1] = True
    assert scored(trace, Settled(10), end_reason="old_goal").success_old_goal is None


@pytest.mark.parametrize(
    ("offset", "fires"),
    [
        ((0.06, 0, 0.47), True),
        ((0.08, 0, 0.05), False),
        ((0, 0, -0.005), True),
        ((0, 0, -0.02), False),
    ],
)
def test_geometric(trace, offset, fires):
    trace.body_pos[20, B] = trace.body_pos[0, BASKET] + offset
    assert scored(trace, Geometric(0.07, 0.01)).success_new_goal is fires


def test_geometric_must_read_false_at_the_start_too(trace):
    trace.body_pos[:, B] = trace.body_pos[0, BASKET]
    with pytest.raises(InputError, match="from the start"):
        scored(trace, Geometric(0.07, 0.01))


@given(st.lists(st.booleans(), min_size=ROWS - 1, max_size=ROWS - 1), st.integers(1, 12))
def test_settled_never_accepts_what_predicate_rejects(held, window):
    trace = still_trace()
    trace.new_goal[1:] = held
    assert scored(trace, Settled(window)).success_new_goal <= scored(trace).success_new_goal
    assert scored(trace).t_new_goal == (held.index(True) if any(held) else None)
