"""The rules that tell rounding from an edit, in a toy world with one contact that splits."""

from types import SimpleNamespace

import numpy as np
import pytest

from galahad.audit.comparison import TRACKED, RecordedTrace, ReplaySegment, replay_and_check
from galahad.records.episode import STATE_INTERVAL

STEPS, SPLIT, JUMP = 22, 12, 1e-3
GOAL = (("on", "held", "resting"),)


class Toy:
    """A held and a resting body. At row SPLIT, an error of any size moves the held one by JUMP."""

    def __init__(self, error=0.0, steady_trials=0):
        self.steady_trials = steady_trials
        self.error, self.state, self.steps = error, np.array([0.0, 0.5]), 0
        self.random = np.random.default_rng(0)

    def play(self, rows, noise=None):
        path = []
        for row in rows:
            error = self.random.normal(0, noise[0]) if noise else self.error
            jump = JUMP if row == SPLIT and error > 0 and self.steady_trials <= 0 else 0
            self.state = self.state + np.array([0.01 + error + jump, 0])
            self.steps += 1
            path.append(self.state)
        self.steady_trials -= bool(noise)
        path = np.array(path)
        arrays = dict.fromkeys(TRACKED, path[:, :1]) | {"body_pos": path}
        arrays["finger_contact"] = np.zeros((len(rows), 2), bool)
        return ReplaySegment(arrays, {GOAL: path[:, 0] > 0.2}, self.state, np.zeros(1), np.eye(3))

    def save(self):
        return self.state

    def restore(self, saved):
        self.state = saved

    def set_state(self, state, target_rotation):
        self.state = state[:2]


def record(error):
    segments, _ = replay_and_check(Toy(error), STEPS, [])
    kept = segments[: STEPS // STATE_INTERVAL + 1]
    return SimpleNamespace(
        **{name: np.concatenate([each.arrays[name] for each in segments]) for name in TRACKED},
        old_goal=np.concatenate([each.held[GOAL] for each in segments]),
        n_steps=STEPS,
        final_state=segments[-1].state,
        states=np.array([each.state for each in kept]),
        target_rotations=np.array([each.target_rotation for each in kept]),
    )


def check_of(trace, toy=None):
    (check,) = replay_and_check(toy or Toy(), STEPS, [RecordedTrace(trace, {"old_goal": [GOAL]})])[
        1
    ]
    return check


@pytest.fixture
def trace():
    """As another processor would record it."""
    return record(1e-16)


def test_an_exact_replay_takes_no_further_step():
    check = check_of(record(0), toy := Toy())
    assert (check.faults, check.undecided, toy.steps) == ([], None, STEPS + 1)


@pytest.mark.parametrize("steady_trials", [0, 100])
def test_a_millimetre_that_rounding_can_cause_agrees_however_seldom_it_does(trace, steady_trials):
    assert trace.eef[-1] - record(0).eef[-1] == pytest.approx(JUMP)
    check = check_of(trace, Toy(steady_trials=steady_trials))
    assert (check.faults, check.undecided, check.diverged_at) == ([], None, None)


@pytest.mark.parametrize(
    ("name", "index", "change", "row"),
    [
        ("states", (2, 0), 1e-6, 10),  # The held body, where nothing splits.
        ("states", (3, 1), 1e-6, 15),  # The resting body, in the segment that splits.
        ("states", (3, 0), 0.1, 15),  # The held body there, but far.
        ("states", (4, 2), 1e-6, 20),  # A velocity.
        ("eef", (SPLIT - 1, 0), 1e-6, SPLIT - 1),
        ("body_pos", (17, 0), 1e-6, 17),
        ("target_rotations", (1, 0, 0), 1e-6, 5),
        ("old_goal", 17, True, 17),
        ("finger_contact", (3, 0), True, 3),
    ],
)
def test_an_edit_is_false_before_in_and_after_the_split(trace, name, index, change, row):
    vars(trace)[name][index] += change
    (fault,) = check_of(trace).faults
    assert f"row {row}" in fault and (name in fault or name == "eef")


@pytest.mark.parametrize(
    ("name", "index", "change"), [("body_pos", (14, 0), 10 * JUMP), ("old_goal", 14, True)]
)
def test_what_no_trial_gives_where_rounding_acts_is_undecided(trace, name, index, change):
    vars(trace)[name][index] += change
    check = check_of(trace)
    assert not check.faults and "rows 11 to 15" in check.undecided and name in check.undecided


def test_a_record_without_states_is_followed_until_rounding_takes_over(trace):
    trace.states = trace.target_rotations = None
    check = check_of(trace)
    assert (check.faults, check.diverged_at) == ([], 11)
    trace.body_pos[7, 1] += 1e-6
    assert "body_pos" in check_of(trace).faults[0]
