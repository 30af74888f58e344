import numpy as np
import pytest

from galahad.policies.base import Belief
from galahad.tasks.catalog import find_task
from galahad.verifiers.gates import GateInput, GateTracker
from tests.verifiers.defaults import GATES

BODIES = {"milk_1": (0.3, 0, 0), "butter_1": (0, 0.3, 0), "basket_1": (-0.3, 0, 0)}
MILK_IN_BASKET = (("in", "milk_1", "basket_1_contain_region"),)
OPEN, CLOSE, FINISH = np.full(7, -1.0), np.full(7, 1.0), None


def believing(x=0.3, phrase="milk", **flags):
    return Belief(phrase, np.array([x, 0.0, 0.0]), **flags)


def step(belief=None, action=OPEN, hand=(0, 0, 0.3), holding=None, goal=MILK_IN_BASKET):
    contact = np.array([[name == holding] * 2 for name in BODIES])
    return action, belief, goal, np.array(hand, float), np.array([*BODIES.values()], float), contact


def firings(steps, gates=GATES):
    keeper = GateTracker(gates, find_task("libero_object", "milk").problem, list(BODIES))
    return [
        found
        for index, each in enumerate(steps)
        if (found := keeper.watch(GateInput(index, *each)))
    ]


def fired(steps, **changes):
    return {each.step: each.gates for each in firings(steps, GATES.model_copy(update=changes))}


def test_carried_fires_once_after_steps_in_a_row_that_nothing_measured():
    blind, seeing = step(believing()), step(believing(measured=True))
    assert fired([blind] * 40) == {9: ["carried"]}
    assert fired(([blind] * 9 + [seeing]) * 4) == {}
    assert fired([seeing] + [blind] * 10) == {10: ["carried"]}


def test_rejected_fires_on_an_overruled_reading():
    overruling = step(believing(overruled=True))
    assert fired([step(believing()), overruling, overruling]) == {1: ["rejected"]}


@pytest.mark.parametrize("action", [CLOSE, FINISH])
def test_arriving_fires_on_a_grasp_or_a_finish_unless_the_binding_was_confirmed(action):
    arrival = step(believing(), action)
    assert fired([step(believing()), arrival]) == {1: ["arriving"]}
    assert fired([step(believing(measured=True)), step(believing()), arrival]) == {}
    assert fired([step(believing(0.1, measured=True)), arrival]) == {1: ["arriving"]}


def test_gates_that_fire_together_make_one_check_and_unused_ones_none():
    steps = [step(believing())] * 9 + [step(believing(overruled=True), CLOSE)]
    assert fired(steps) == {9: ["carried", "rejected", "arriving"]}
    assert fired(steps, use=["rejected"]) == {9: ["rejected"]}


@pytest.mark.parametrize("other", [believing(0.1), believing(phrase="butter")])
def test_another_place_or_phrase_is_another_binding(other):
    assert fired([step(believing())] * 10 + [step(other)] * 10) == {9: ["carried"], 19: ["carried"]}


def test_an_object_that_is_carried_off_stays_one_binding_though_its_belief_moves_once_a_chunk():
    def chunk(x, action):
        return [step(believing(x), action, hand=(x, 0, 0.1))] * 10

    steps = [*chunk(0.3, OPEN), *chunk(0.3, CLOSE), *chunk(0.1, CLOSE), *chunk(-0.1, OPEN)]
    assert fired(steps) == {9: ["carried"], 10: ["arriving"]}


def heading(x, y, **more):
    return [step(hand=(x * n / 100, y * n / 100, 0.3), **more) for n in range(15)]


@pytest.mark.parametrize(
    ("steps", "body"),
    [
        (heading(1, 0), "milk_1"),
        (heading(0, 1), "butter_1"),
        (heading(1, 0, holding="butter_1"), "butter_1"),
        ([step(hand=(0.01, 0.3, 0.2))] * 15, "butter_1"),
    ],
)
def test_without_a_belief_the_binding_is_the_goals_subject_at_what_the_hand_is_after(steps, body):
    [firing] = firings(steps)
    assert (firing.binding.phrase, tuple(firing.binding.position)) == ("milk", BODIES[body])
    assert not firing.declared


@pytest.mark.parametrize(
    "steps",
    [
        heading(0, 0),
        heading(1, 1),
        heading(0, -1),
        heading(-1, 0),  # To the basket, which is where the milk should go.
        heading(1, 0, goal=(*MILK_IN_BASKET, ("in", "butter_1", "basket_1_contain_region"))),
        [step(believing(measured=True)), *heading(1, 0)],
        [step(believing(np.nan), CLOSE)],
    ],
)
def test_no_binding_is_made_up(steps):
    assert firings(steps) == []
