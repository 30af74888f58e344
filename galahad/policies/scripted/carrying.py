"""The skills that move an object: carry it, put it back, push it. Metres, world frame."""

from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.arm import GRIP_RATE, HALF_OPEN, UP, Arm, GiveUp, Moves
from galahad.policies.scripted.holds import YAWS, Hold, cost_of, holds_of
from galahad.policies.scripted.moves import CLOSED, OPEN, Move, corners_of
from galahad.policies.scripted.placing import Placing, Site, middle_of, top_of
from galahad.policies.scripted.travel import travel, way_out
from galahad.sim.observation import Thing

TRIES = 4
HOLDS_WEIGHED = 24
AT_HOME = 0.015


def carry(arm: Arm, name: str, site: Site) -> Moves:
    """Pick the object up, unless the hand has it already, and set it down at the site."""
    for _ in range(TRIES):
        if arm.held != name:
            yield from let_go(arm)
            yield from _pick(arm, name, site)
        for move in _set_down(arm, name, site):
            if not arm.things[name].finger_contact.any():
                break
            yield move
        else:
            yield from let_go(arm)
            if site.has(arm.things[name]):
                return
    raise GiveUp("could_not_carry")


def put_back(arm: Arm, name: str) -> Moves:
    """Stand the object where it began, which is also the surest place to be rid of it."""
    thing, at_start = arm.things[name], arm.start[name]
    near = np.linalg.norm(thing.position - at_start.position) < AT_HOME
    if not (near and top_of(thing, at_start)[2] > 0.95):
        yield from carry(arm, name, Site(middle_of(at_start)[None], exact=True))
    else:
        yield from let_go(arm)


def push(arm: Arm, name: str, goal: np.ndarray) -> Moves:
    """Slide a dish to `goal` (3,), with the fingertips pressed into it."""
    for _ in range(TRIES):
        dish = arm.things[name]
        way = (goal - dish.position) * [1, 1, 0]
        if np.linalg.norm(way) < 0.02:
            yield Move(arm.position + 0.05 * UP, HALF_OPEN, 0.02)
            return
        press = dish.position + 0.015 * way / np.linalg.norm(way)
        press[2] = corners_of(dish)[:, 2].min() + 0.012
        relief = arm.relief(without=name)
        ways_in = (Hold(press, Rotation.from_euler("z", yaw), HALF_OPEN) for yaw in YAWS)
        turn = min(ways_in, key=partial(cost_of, arm=arm, relief=relief)).turn
        yield from travel(arm, press, turn, HALF_OPEN)
        yield Move(press, HALF_OPEN, 0.01, turn=turn)
        for _ in range(30):
            way = (goal - arm.things[name].position) * [1, 1, 0]
            slipped = np.linalg.norm((arm.position - arm.things[name].position)[:2]) > 0.07
            if slipped or np.linalg.norm(way) < 0.015:
                break
            ahead = arm.position + way * 0.045 / np.linalg.norm(way)
            yield Move(np.append(ahead[:2], arm.position[2] - 0.012), HALF_OPEN, steps=3, turn=turn)
    raise GiveUp("could_not_push")


def let_go(arm: Arm, grip: float = HALF_OPEN) -> Moves:
    """Open the fingers until they are off whatever they are on, or are closing on."""
    position, turn = arm.position, arm.turn
    around = [name for name, thing in arm.things.items() if _is_at(thing, position)]
    grip = min([grip, *(_opening(arm, name) for name in around)])
    closing = bool(around) and arm.grip > grip
    for _ in range(5):
        if not (closing or any(thing.finger_contact.all() for thing in arm.things.values())):
            break
        yield Move(position, grip, steps=max(2, round((arm.grip - grip) / GRIP_RATE)), turn=turn)
        grip, closing = max(OPEN, grip - GRIP_RATE), False


def _is_at(thing: Thing, hand: np.ndarray) -> bool:
    corners = corners_of(thing)
    within = (corners.min(axis=0) - 0.005 < hand) & (hand < corners.max(axis=0) + 0.005)
    return thing.movable and bool(within.all())


def _opening(arm: Arm, name: str) -> float:
    return min(hold.grip for hold in holds_of(arm.things[name]))


def _pick(arm: Arm, name: str, site: Site) -> Moves:
    relief, placing = arm.relief(), Placing(arm, name, site)
    costs = [(cost_of(hold, arm, relief), hold) for hold in holds_of(arm.things[name])]
    likely = sorted(costs, key=lambda each: each[0])[:HOLDS_WEIGHED]
    _, hold = min(likely, key=lambda each: each[0] + placing.release(each[1]).cost)
    yield from grasp(arm, name, hold)


def grasp(arm: Arm, name: str, hold: Hold) -> Moves:
    planned_at = arm.things[name].position
    yield from travel(arm, hold.position, hold.turn, hold.grip)
    position = hold.position + arm.things[name].position - planned_at
    # The hand drifts on a long way down, and a finger that lands on the object upsets it.
    poised = np.append(position[:2], min(arm.position[2], position[2] + 0.04))
    yield Move(poised, hold.grip, 0.007, confirmed=True, turn=hold.turn)
    yield Move(position, hold.grip, 0.006, turn=hold.turn, speed=0.7)
    yield Move(position, CLOSED, steps=6, turn=hold.turn)
    if arm.held != name:
        yield Move(position, CLOSED, steps=4, turn=hold.turn)


def _set_down(arm: Arm, name: str, site: Site) -> Moves:
    grip = _opening(arm, name)

    def plan() -> Hold:
        return Placing(arm, name, site).release(Hold(arm.position, arm.turn, grip))

    release = plan()
    landed = release.position + release.turn.apply(arm.shape(grip, name))
    aside = way_out(arm.relief(without=name), landed) if site.exact else np.zeros(3)
    yield from travel(arm, release.position + aside, release.turn, CLOSED, name)
    release = plan()  # The object may have shifted in the fingers.
    if aside.any():
        yield Move(release.position + aside + 0.015 * UP, CLOSED, 0.012, turn=release.turn)
    else:
        above = np.append(release.position[:2], arm.position[2])
        yield Move(above, CLOSED, 0.008, confirmed=True, turn=release.turn)
    yield Move(release.position, CLOSED, 0.005, turn=release.turn)
