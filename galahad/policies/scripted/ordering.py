"""Which skills a sentence's jobs need, and in what order, given what is in the way."""

import numpy as np

from galahad.policies.scripted.arm import UP, Arm, GiveUp, Moves
from galahad.policies.scripted.carrying import carry, let_go, push, put_back
from galahad.policies.scripted.fixtures import (
    AJAR,
    ROOM_TO_REACH_IN,
    WIDE_OPEN,
    Drawer,
    close_drawer,
    open_drawer,
    turn_knob,
)
from galahad.policies.scripted.holds import cost_of, holds_of, is_dish
from galahad.policies.scripted.jobs import Job, Open, Push, Put, PutBack, Stop, Switch
from galahad.policies.scripted.microwave import put_in_microwave, shut_door
from galahad.policies.scripted.moves import Move, corners_of
from galahad.policies.scripted.naming import DRAWER
from galahad.policies.scripted.placing import Site, site_at, site_near

OVEN = "_heating_region"
AWKWARD = 30  # The cost of a hold from which something will be struck.
TOPPLING = np.array([-0.8, 0, 0.6])  # Let go at this slant, a bottle falls towards the robot.


def do_all(arm: Arm, jobs: list[Job]) -> Moves:
    if not jobs:
        raise GiveUp("sentence_not_understood")
    if jobs == [Stop()]:
        return
    if all(isinstance(job, Put) for job in jobs):  # What is in the hand goes first.
        jobs = sorted(jobs, key=lambda job: not (isinstance(job, Put) and job.thing == arm.held))
    for job, following in zip(jobs, [*jobs[1:], None], strict=True):
        # Putting a thing in a drawer opens it, and no wider than is needed.
        if not (isinstance(following, Put) and job == Open(following.place, True)):
            yield from _do(arm, job, jobs)
    yield Move(arm.position + 0.06 * arm.turn.apply(UP), arm.grip, 0.01, turn=arm.turn)


def _do(arm: Arm, job: Job, jobs: list[Job]) -> Moves:
    match job:
        case Put(name, place) if place.endswith(OVEN):
            yield from _free_hand(arm)
            yield from put_in_microwave(arm, name, place.removesuffix(OVEN))
        case Put(name, place):
            yield from _put(arm, name, place, jobs)
        case Push(name, place) if not is_dish(arm.things[name]):  # It would topple or slip away.
            yield from _put(arm, name, place, jobs)
        case Push(name, place):
            yield from _free_hand(arm)
            yield from _shut_drawers_over(arm, name, place)
            yield from _unload(arm, name)
            yield from push(arm, name, arm.things[place].position)
        case PutBack(name):
            yield from _free_hand(arm, unless=name)
            yield from put_back(arm, name)
        case Open(part, True) if DRAWER.fullmatch(part):
            yield from _open(arm, part, WIDE_OPEN)
        case Open(part, False) if DRAWER.fullmatch(part):
            yield from _free_hand(arm)
            yield from close_drawer(arm, part)
        case Open(part, False) if part.endswith(OVEN):
            yield from _free_hand(arm)
            yield from shut_door(arm, part.removesuffix(OVEN))
        case Switch(stove, on):
            yield from _free_hand(arm)
            yield from turn_knob(arm, stove, on)
        case _:
            raise GiveUp("no_such_skill")


def _put(arm: Arm, name: str, place: str, jobs: list[Job]) -> Moves:
    if DRAWER.fullmatch(place) and Drawer.of(place, arm.things).opened < ROOM_TO_REACH_IN - 0.01:
        yield from _shut_other_drawers(arm, place)
        yield from _keep_within_reach(arm, name, Drawer.of(place, arm.things))
        yield from _open(arm, place, ROOM_TO_REACH_IN)
    yield from _shut_drawers_over(arm, name, place)
    if arm.things[place].movable:
        yield from _unload(arm, place, but=name)
    if not arm.things[name].category.endswith("bowl"):  # Only there does a load ride safely.
        yield from _unload(arm, name)
    yield from _free_hand(arm, unless=name)
    sharing = [job.thing for job in jobs if isinstance(job, Put) and job.place == place]
    # A later sentence may send another object after the first that goes into a basket.
    basket = place.removesuffix("_contain_region")
    empty = "basket" in place and not set(arm.load(basket)) - {basket, name}
    site = site_at(arm.things[place], leave_room=empty or name in sharing[:-1])
    height, room = (np.ptp(corners_of(arm.start[each])[:, 2]) for each in (name, place))
    if Open(place, False) in jobs and height > room:  # It must lie down for the drawer to shut.
        site = Site(arm.things[place].position[None] - 0.015 * TOPPLING, axis=TOPPLING)
    yield from carry(arm, name, site)


def _keep_within_reach(arm: Arm, name: str, drawer: Drawer) -> Moves:
    """Move an object out first, if the hand couldn't get at it once the drawer is open."""
    if arm.held != name:
        yield from _free_hand(arm)
        relief = arm.relief(extra=drawer.boxes_at(ROOM_TO_REACH_IN + 0.01))
        if min(cost_of(hold, arm, relief) for hold in holds_of(arm.things[name])) < AWKWARD:
            return
    yield from carry(arm, name, site_near(arm.start[name].position, drawer.outward))


def _open(arm: Arm, region: str, far: float) -> Moves:
    if arm.held:
        yield from _free_hand(arm)
    yield from _shut_other_drawers(arm, region)
    yield from open_drawer(arm, region, far)


def _shut_other_drawers(arm: Arm, region: str) -> Moves:
    for other, drawer in _drawers(arm).items():
        if other != region and drawer.opened > AJAR:
            yield from _shut(arm, other)


def _shut(arm: Arm, region: str) -> Moves:
    if arm.held:
        yield from _free_hand(arm)
    yield from close_drawer(arm, region, AJAR)


def _free_hand(arm: Arm, unless: str | None = None) -> Moves:
    if arm.held is None:
        yield from let_go(arm)
    elif arm.held != unless:
        yield from put_back(arm, arm.held)


def _shut_drawers_over(arm: Arm, name: str, place: str) -> Moves:
    for region, drawer in _drawers(arm).items():
        ends = (arm.things[each].position for each in (name, place))
        if region != place and any(map(drawer.overhangs, ends)):
            yield from _shut(arm, region)


def _unload(arm: Arm, base: str, but: str | None = None) -> Moves:
    """Set aside whatever stands on an object."""
    for other in arm.load(base)[1:]:
        if other != but:
            yield from _free_hand(arm, unless=other)
            yield from carry(arm, other, site_near(arm.things[base].position))


def _drawers(arm: Arm) -> dict[str, Drawer]:
    return {name: Drawer.of(name, arm.things) for name in arm.things if DRAWER.fullmatch(name)}
