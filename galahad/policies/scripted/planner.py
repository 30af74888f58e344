"""Which skills a sentence's subgoals need, in what order, from whatever state the scene is in."""

from dataclasses import replace

import numpy as np

from galahad.policies.base import Finish
from galahad.policies.scripted.arm import UP, ArmState, GiveUp, Waypoints
from galahad.policies.scripted.grasping import (
    PlacementSite,
    grasp_candidates,
    grasp_cost,
    is_dish,
    site_at,
    site_near,
)
from galahad.policies.scripted.language import (
    DRAWER,
    Open,
    Push,
    Put,
    PutBack,
    Stop,
    Subgoal,
    Switch,
    parse_subgoals,
)
from galahad.policies.scripted.motion import Waypoint, corners_of
from galahad.policies.scripted.skills import (
    AJAR,
    ROOM_TO_REACH_IN,
    WIDE_OPEN,
    Drawer,
    carry,
    close_drawer,
    finish_grasp,
    let_go,
    open_drawer,
    push,
    put_back,
    put_in_microwave,
    shut_door,
    turn_knob,
)
from galahad.sim.observation import Observation

OVEN = "_heating_region"
AWKWARD = 30  # The cost of a hold from which something will be struck.
TOPPLING = np.array([-0.8, 0, 0.6])  # Let go at this slant, a bottle falls towards the robot.


def plan_subgoals(arm: ArmState, subgoals: list[Subgoal]) -> Waypoints:
    """The waypoints that carry out the subgoals. Raises `GiveUp` if one can't be done."""
    if not subgoals:
        raise GiveUp("sentence_not_understood")
    if subgoals == [Stop()]:
        return
    if all(isinstance(subgoal, Put) for subgoal in subgoals):  # What is in the hand goes first.
        subgoals = sorted(
            subgoals,
            key=lambda subgoal: not (isinstance(subgoal, Put) and subgoal.thing == arm.held),
        )
    for subgoal, following in zip(subgoals, [*subgoals[1:], None], strict=True):
        # Putting a thing in a drawer opens it, and no wider than is needed.
        if not (isinstance(following, Put) and subgoal == Open(following.place, True)):
            yield from _do(arm, subgoal, subgoals)
    yield Waypoint(arm.position + 0.06 * arm.turn.apply(UP), arm.grip, 0.01, turn=arm.turn)


def _do(arm: ArmState, subgoal: Subgoal, subgoals: list[Subgoal]) -> Waypoints:
    match subgoal:
        case Put(name, place) if place.endswith(OVEN):
            yield from _free_hand(arm)
            yield from put_in_microwave(arm, name, place.removesuffix(OVEN))
        case Put(name, place):
            yield from _put(arm, name, place, subgoals)
        case Push(name, place) if not is_dish(arm.things[name]):  # It would topple or slip away.
            yield from _put(arm, name, place, subgoals)
        case Push(name, place):
            yield from _free_hand(arm)
            yield from _shut_drawers_over(arm, name, place)
            yield from _unload(arm, name)
            yield from push(arm, name, arm.things[place].position)
        case PutBack(name):
            yield from _free_hand(arm, unless=name)
            yield from _resumable(put_back(arm, name))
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


def _put(arm: ArmState, name: str, place: str, subgoals: list[Subgoal]) -> Waypoints:
    if DRAWER.fullmatch(place) and Drawer.of(place, arm.things).opened < ROOM_TO_REACH_IN - 0.01:
        yield from _shut_other_drawers(arm, place)
        yield from _keep_within_reach(arm, name, Drawer.of(place, arm.things))
        yield from _open(arm, place, ROOM_TO_REACH_IN)
    yield from _shut_drawers_over(arm, name, place)
    if arm.things[place].movable:
        yield from _unload(arm, place, but=name)
    if not arm.things[name].category.endswith("bowl"):  # Only there does a load ride safely.
        yield from _unload(arm, name)
    is_delivered = arm.last_held == name and site_at(arm.things[place]).has(arm.things[name])
    if arm.resuming and not is_delivered:  # Else the fingers are half open from letting go.
        yield from _resumable(finish_grasp(arm, name))
    yield from _free_hand(arm, unless=name)
    sharing = [
        subgoal.thing for subgoal in subgoals if isinstance(subgoal, Put) and subgoal.place == place
    ]
    # A later sentence may send another object after the first that goes into a basket.
    basket = place.removesuffix("_contain_region")
    empty = "basket" in place and not set(arm.load(basket)) - {basket, name}
    site = site_at(arm.things[place], leave_room=empty or name in sharing[:-1])
    height, room = (np.ptp(corners_of(arm.start[each])[:, 2]) for each in (name, place))
    if Open(place, False) in subgoals and height > room:  # It must lie down for the drawer to shut.
        site = PlacementSite(arm.things[place].position[None] - 0.015 * TOPPLING, axis=TOPPLING)
    yield from _resumable(carry(arm, name, site))


def _resumable(moves: Waypoints) -> Waypoints:
    """Not for setting an object aside: a new plan would find it in the hand, and put it back."""
    return (replace(move, resumable=True) for move in moves)


def _keep_within_reach(arm: ArmState, name: str, drawer: Drawer) -> Waypoints:
    """Move an object out first, if the hand couldn't get at it once the drawer is open."""
    if arm.held != name:
        yield from _free_hand(arm)
        height_map = arm.height_map(extra=drawer.boxes_at(ROOM_TO_REACH_IN + 0.01))
        if (
            min(grasp_cost(hold, arm, height_map) for hold in grasp_candidates(arm.things[name]))
            < AWKWARD
        ):
            return
    yield from carry(arm, name, site_near(arm.start[name].position, drawer.outward))


def _open(arm: ArmState, region: str, far: float) -> Waypoints:
    if arm.held:
        yield from _free_hand(arm)
    yield from _shut_other_drawers(arm, region)
    yield from open_drawer(arm, region, far)


def _shut_other_drawers(arm: ArmState, region: str) -> Waypoints:
    for other, drawer in _drawers(arm).items():
        if other != region and drawer.opened > AJAR:
            yield from _shut(arm, other)


def _shut(arm: ArmState, region: str) -> Waypoints:
    if arm.held:
        yield from _free_hand(arm)
    yield from close_drawer(arm, region, AJAR)


def _free_hand(arm: ArmState, unless: str | None = None) -> Waypoints:
    if arm.held is None:
        yield from _resumable(let_go(arm))
    elif arm.held != unless:
        yield from _resumable(put_back(arm, arm.held))


def _shut_drawers_over(arm: ArmState, name: str, place: str) -> Waypoints:
    for region, drawer in _drawers(arm).items():
        ends = (arm.things[each].position for each in (name, place))
        if region != place and any(map(drawer.overhangs, ends)):
            yield from _shut(arm, region)


def _unload(arm: ArmState, base: str, but: str | None = None) -> Waypoints:
    """Set aside whatever stands on an object."""
    for other in arm.load(base)[1:]:
        if other != but:
            yield from _free_hand(arm, unless=other)
            yield from carry(arm, other, site_near(arm.things[base].position))


def _drawers(arm: ArmState) -> dict[str, Drawer]:
    return {name: Drawer.of(name, arm.things) for name in arm.things if DRAWER.fullmatch(name)}


class SkillPlanner:
    """Carries out one episode's instructions, each from the state that the last one left.

    With `claim_after`, it claims completion that many steps after its last subgoal.
    """

    def __init__(self, claim_after: int | None) -> None:
        self._claim_after = claim_after
        self._sentence: str | None = None
        self.sentences_heard = 0
        self.done = False
        self.arm: ArmState

    def hear(self, sentence: str, observation: Observation) -> bool:
        """Take in a query, and plan anew if the sentence has changed. Returns whether it has."""
        if self._sentence is None:
            self.arm = ArmState(observation)
        self.arm.see(observation)
        if sentence == self._sentence:
            return False
        self._sentence = sentence
        self.sentences_heard += 1
        # "The bowl on the stove" is the one that began there, wherever it has been carried since.
        self.begin(parse_subgoals(sentence, self.arm.start, self.arm.last_held))
        return True

    def begin(self, subgoals: list[Subgoal]) -> None:
        """Leave the present subgoals for these."""
        self.subgoals, self._moves = subgoals, plan_subgoals(self.arm, subgoals)
        self._move: Waypoint | None = None
        self._since, self.done = self.arm.step, False

    def act(self, length: int) -> np.ndarray | Finish:
        arm = self.arm
        while not self.done:
            if self._move and not arm.has_made(self._move, arm.step - self._since):
                return arm.chunk(self._move, arm.step - self._since, length)
            try:
                self._move = next(self._moves, None)
            except GiveUp as reason:
                return Finish(False, str(reason))
            self._since, self.done = arm.step, self._move is None
        if self._claim_after is not None and arm.step - self._since >= self._claim_after:
            return Finish(True)
        return arm.rest(length)
