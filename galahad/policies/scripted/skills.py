"""The skills: carry, put back, push, and work a drawer, a knob or a microwave.

Each is a generator of waypoints. Metres and radians, world frame.

A plate's rim is too flat to pinch, so a lifted plate often slips. A second large object in the
basket may rest on the first, above the region that counts. A mug whose handle faces the microwave
is turned round first, which makes that task take about 400 steps.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.arm import (
    GRIP_RATE,
    HALF_OPEN,
    IN_LINE,
    UP,
    ArmState,
    GiveUp,
    Waypoints,
    sidestep,
    travel,
)
from galahad.policies.scripted.grasping import (
    YAWS,
    HandPose,
    PlacementSearch,
    PlacementSite,
    foot_of,
    grasp_candidates,
    grasp_cost,
    middle_of,
    orientation_of,
    top_of,
    turning_cost,
)
from galahad.policies.scripted.language import DRAWER
from galahad.policies.scripted.motion import CLOSED, OPEN, Waypoint, corners_of
from galahad.sim.observation import Thing
from galahad.sim.world import Box

TRIES = 4
GRASPS_COMPARED = 24
AT_HOME = 0.015
NEAR_RELEASE = 0.03
SHUT_GAP = 0.003  # Fingers that are this near each other have closed on nothing.

SHUT_OFFSET = -0.0115  # Of a shut drawer's middle from its cabinet's, outwards.
WIDE_OPEN = 0.145  # LIBERO calls a drawer open from 0.14, and it stops at 0.16.
ROOM_TO_REACH_IN = 0.13
AJAR = 0.025
STANDOFF = 0.045
KNOB_ON = 0.8  # LIBERO calls a stove on from 0.5, and off below 0.

HINGE = np.array([-0.172, -0.088, 0])  # Metres, in the microwave's frame, where it faces -y.
CAVITY = np.array([-0.04, -0.008, 0.094])
LEAN = np.radians(60)
DOORSTEP = 0.17  # How far outside its place the mug is lined up with the opening.
PUSH_RADIUS = 0.19  # Short of the door's handle.


def carry(arm: ArmState, name: str, site: PlacementSite) -> Waypoints:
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


def put_back(arm: ArmState, name: str) -> Waypoints:
    """Stand the object where it began, which is also the surest place to be rid of it."""
    thing, at_start = arm.things[name], arm.start[name]
    near = np.linalg.norm(thing.position - at_start.position) < AT_HOME
    if not (near and top_of(thing, at_start)[2] > 0.95):
        yield from carry(arm, name, PlacementSite(middle_of(at_start)[None], exact=True))
    else:
        yield from let_go(arm)


def push(arm: ArmState, name: str, goal: np.ndarray) -> Waypoints:
    """Slide a dish to `goal` (3,), with the fingertips pressed into it."""
    for _ in range(TRIES):
        dish = arm.things[name]
        way = (goal - dish.position) * [1, 1, 0]
        if np.linalg.norm(way) < 0.02:
            yield Waypoint(arm.position + 0.05 * UP, HALF_OPEN, 0.02)
            return
        press = dish.position + 0.015 * way / np.linalg.norm(way)
        press[2] = corners_of(dish)[:, 2].min() + 0.012
        height_map = arm.height_map(without=name)
        ways_in = (HandPose(press, Rotation.from_euler("z", yaw), HALF_OPEN) for yaw in YAWS)
        turn = min(ways_in, key=partial(grasp_cost, arm=arm, height_map=height_map)).turn
        yield from travel(arm, press, turn, HALF_OPEN)
        yield Waypoint(press, HALF_OPEN, 0.01, turn=turn)
        for _ in range(30):
            way = (goal - arm.things[name].position) * [1, 1, 0]
            slipped = np.linalg.norm((arm.position - arm.things[name].position)[:2]) > 0.07
            if slipped or np.linalg.norm(way) < 0.015:
                break
            ahead = arm.position + way * 0.045 / np.linalg.norm(way)
            yield Waypoint(
                np.append(ahead[:2], arm.position[2] - 0.012), HALF_OPEN, steps=3, turn=turn
            )
    raise GiveUp("could_not_push")


def let_go(arm: ArmState, grip: float = HALF_OPEN) -> Waypoints:
    """Open the fingers until they are off whatever they are on, or are closing on."""
    position, turn = arm.position, arm.turn
    around = [name for name, thing in arm.things.items() if _is_at(thing, position)]
    grip = min([grip, *(_opening(arm, name) for name in around)])
    closing = bool(around) and arm.grip > grip
    for _ in range(5):
        if not (closing or any(thing.finger_contact.all() for thing in arm.things.values())):
            break
        yield Waypoint(
            position, grip, steps=max(2, round((arm.grip - grip) / GRIP_RATE)), turn=turn
        )
        grip, closing = max(OPEN, grip - GRIP_RATE), False


def _is_at(thing: Thing, hand: np.ndarray) -> bool:
    corners = corners_of(thing)
    within = (corners.min(axis=0) - 0.005 < hand) & (hand < corners.max(axis=0) + 0.005)
    return thing.movable and bool(within.all())


def _opening(arm: ArmState, name: str) -> float:
    return min(hold.grip for hold in grasp_candidates(arm.things[name]))


def _pick(arm: ArmState, name: str, site: PlacementSite) -> Waypoints:
    height_map, placing = arm.height_map(), PlacementSearch(arm, name, site)
    costs = [
        (grasp_cost(hold, arm, height_map), hold) for hold in grasp_candidates(arm.things[name])
    ]
    likely = sorted(costs, key=lambda each: each[0])[:GRASPS_COMPARED]
    _, hold = min(likely, key=lambda each: each[0] + placing.release(each[1]).cost)
    yield from grasp(arm, name, hold)


def grasp(arm: ArmState, name: str, hold: HandPose) -> Waypoints:
    planned_at = arm.things[name].position
    yield from travel(arm, hold.position, hold.turn, hold.grip)
    position = hold.position + arm.things[name].position - planned_at
    # The hand drifts on a long way down, and a finger that lands on the object upsets it.
    poised = np.append(position[:2], min(arm.position[2], position[2] + 0.04))
    yield Waypoint(poised, hold.grip, 0.007, confirmed=True, turn=hold.turn)
    yield Waypoint(position, hold.grip, 0.006, turn=hold.turn, speed=0.7)
    yield from _close_on(arm, name, position, hold.turn)


def finish_grasp(arm: ArmState, name: str) -> Waypoints:
    """Go on closing the fingers, if they have begun to at a place where they will grip."""
    if arm.held or arm.gap < SHUT_GAP:
        return
    begun = [
        hold
        for hold in grasp_candidates(arm.things[name])
        if arm.grip > hold.grip and arm.is_over(hold.position, hold.turn, IN_LINE)
    ]
    if begun:
        hold = min(begun, key=lambda hold: turning_cost(arm.turn, hold.turn))
        yield from _close_on(arm, name, hold.position, hold.turn)


def _close_on(arm: ArmState, name: str, position: np.ndarray, turn: Rotation) -> Waypoints:
    yield Waypoint(position, CLOSED, steps=6, turn=turn)
    if arm.held != name:
        yield Waypoint(position, CLOSED, steps=4, turn=turn)


def _set_down(arm: ArmState, name: str, site: PlacementSite) -> Waypoints:
    grip, is_there = _opening(arm, name), site.has(arm.things[name])
    if arm.resuming and arm.spot is not None:  # Many are about as good, and the best one flickers.
        nearest = np.argmin(np.linalg.norm((site.spots - arm.spot)[:, :2], axis=1))
        site = replace(site, spots=site.spots[[nearest]])

    def plan() -> HandPose:
        pose = PlacementSearch(arm, name, site).release(HandPose(arm.position, arm.turn, grip))
        in_hand = arm.turn.inv().apply(middle_of(arm.things[name]) - arm.position)
        arm.spot = pose.position + pose.turn.apply(in_hand)
        return pose

    release = plan()
    is_near = np.linalg.norm(arm.position - release.position) < NEAR_RELEASE
    if arm.resuming and arm.grip < CLOSED and is_near and is_there:
        return  # The fingers have begun to open, and in a place that will do.
    landed = release.position + release.turn.apply(arm.shape(grip, name))
    aside = sidestep(arm.height_map(without=name), landed) if site.exact else np.zeros(3)
    yield from travel(arm, release.position + aside, release.turn, CLOSED, name)
    release = plan()  # The object may have shifted in the fingers.
    if aside.any():
        yield Waypoint(release.position + aside + 0.015 * UP, CLOSED, 0.012, turn=release.turn)
    else:
        above = np.append(release.position[:2], arm.position[2])
        yield Waypoint(above, CLOSED, 0.008, confirmed=True, turn=release.turn)
    yield Waypoint(release.position, CLOSED, 0.005, turn=release.turn)


@dataclass(frozen=True)
class Drawer:
    inside: np.ndarray  # (3,)
    outward: np.ndarray  # (3,) unit
    handle: np.ndarray  # (3,)
    opened: float
    on_top: bool

    @classmethod
    def of(cls, region: str, things: dict[str, Thing]) -> "Drawer":
        match = DRAWER.fullmatch(region)
        assert match is not None
        cabinet, inside = things[match["cabinet"]], things[region].position
        outward = orientation_of(cabinet).apply([0, -1, 0])
        level = [box.center for box in cabinet.boxes if abs(box.center[2] - inside[2]) < 0.02]
        handle = max(level, key=lambda center: center @ outward)
        opened = (inside - cabinet.position) @ outward - SHUT_OFFSET
        return cls(inside, outward, handle, float(opened), match["level"] == "top")

    def overhangs(self, point: np.ndarray) -> bool:
        """Whether it is open, and keeps a hand from coming down on the point."""
        offset = point - self.handle
        sideways = abs(np.cross(self.outward, offset)[2])
        below = point[2] < self.inside[2] - 0.04
        return bool(
            self.opened > AJAR and below and sideways < 0.11 and offset @ self.outward < 0.1
        )

    def boxes_at(self, far: float) -> list[Box]:
        """Its body and its handle, were it open this far."""
        frame = np.stack([np.cross(self.outward, UP), self.outward, UP], axis=1)
        shift = (far - self.opened) * self.outward
        return [
            Box(self.inside + shift, frame, np.array([0.11, 0.09, 0.033])),
            Box(self.handle + shift, frame, np.array([0.045, 0.01, 0.01])),
        ]

    def facing(self, lean: float) -> Rotation:
        """The turn of a hand that leans this far from pointing down, towards the drawer."""
        yaw = np.arctan(-self.outward[0] / self.outward[1])
        return Rotation.from_rotvec(lean * np.cross(UP, self.outward)) * Rotation.from_euler(
            "z", yaw
        )


def open_drawer(arm: ArmState, region: str, far: float) -> Waypoints:
    for _ in range(TRIES):
        drawer = Drawer.of(region, arm.things)
        if drawer.opened > far - 0.003:
            return
        # Under another handle, the palm has room only if the hand is nearly level.
        turn = drawer.facing(np.radians(55 if drawer.on_top else 75))
        back = STANDOFF * turn.apply(UP)
        if np.linalg.norm(arm.position - drawer.handle) > 0.015:
            yield from let_go(arm)
            yield from travel(arm, drawer.handle + back, turn, HALF_OPEN)
            yield Waypoint(drawer.handle + back, HALF_OPEN, 0.012, confirmed=True, turn=turn)
            yield Waypoint(drawer.handle, HALF_OPEN, 0.006, turn=turn)
        yield Waypoint(drawer.handle, CLOSED, steps=4, turn=turn)
        pulled = drawer.handle + (far + 0.012 - drawer.opened) * drawer.outward
        yield Waypoint(pulled, CLOSED, 0.008, turn=turn)
        yield from let_go(arm)
        yield Waypoint(arm.position + back, HALF_OPEN, 0.02, turn=turn)
    raise GiveUp("could_not_work_fixture")


def close_drawer(arm: ArmState, region: str, gap: float = 0.0) -> Waypoints:
    """Push on a drawer's handle until it is open by no more than `gap`."""
    for _ in range(TRIES):
        drawer = Drawer.of(region, arm.things)
        if drawer.opened < gap:
            return
        low = drawer.handle[2] - arm.floor < 0.08
        turn = drawer.facing(np.radians(55 if drawer.on_top else 75))
        if low:  # An upright palm would strike the table.
            level = drawer.facing(np.radians(40)) * Rotation.from_euler("z", [[-90], [90]], True)
            turn = level[int(np.argmin((level * arm.turn.inv()).magnitude()))]
        back = STANDOFF * drawer.outward
        if np.linalg.norm(arm.position - drawer.handle) > STANDOFF:
            yield from travel(arm, drawer.handle + back, turn, CLOSED)
            yield Waypoint(drawer.handle + back, CLOSED, 0.012, confirmed=True, turn=turn)
        shut = drawer.handle - (drawer.opened + 0.005) * drawer.outward
        yield Waypoint(shut, CLOSED, 0.008, turn=turn)
        yield Waypoint(arm.position, HALF_OPEN, steps=4, turn=turn)  # They may be round the handle.
        yield Waypoint(arm.position + back, HALF_OPEN, 0.02, turn=turn)
    raise GiveUp("could_not_work_fixture")


def turn_knob(arm: ArmState, stove: str, on: bool) -> Waypoints:
    for _ in range(TRIES):
        thing = arm.things[stove]
        fin = max(thing.boxes, key=lambda box: box.corners[:, 2].max())
        x, y, _ = orientation_of(thing).inv().apply(thing.position - fin.center)
        angle = np.arctan2(y, x)
        if angle > 0.75 * KNOB_ON if on else angle < 0:
            return
        position = np.append(thing.position[:2], fin.corners[:, 2].max() - 0.018)
        yaw = (orientation_of(thing).as_rotvec()[2] + angle + np.pi / 2) % np.pi - np.pi / 2
        turn = Rotation.from_euler("z", yaw)
        yield from travel(arm, position, turn, OPEN)
        yield Waypoint(position, OPEN, 0.008, turn=turn)
        yield Waypoint(position, CLOSED, steps=6, turn=turn)
        turned = Rotation.from_euler("z", yaw - angle + (KNOB_ON + 0.1 if on else -0.3))
        yield Waypoint(position, CLOSED, 0.03, confirmed=True, turn=turned)
        yield from let_go(arm, OPEN)
    raise GiveUp("could_not_work_fixture")


def put_in_microwave(arm: ArmState, name: str, microwave: str) -> Waypoints:
    """Put a mug in by its handle, having first turned that to face away from the microwave."""
    heading = orientation_of(arm.things[microwave])
    inward = heading.apply([0, 1, 0])
    cavity = arm.things[microwave].position + heading.apply(CAVITY)

    def hand_for(turn: Rotation) -> np.ndarray:
        """Where the hand, so turned, has the mug in the middle of the cavity."""
        corners = (turn * arm.turn.inv()).apply(corners_of(arm.things[name]) - arm.position)
        return cavity - (corners.min(axis=0) + corners.max(axis=0)) / 2

    for _ in range(TRIES + 2):
        mug = arm.things[name]
        handle = _handle_of(mug)
        pointing = (foot_of(mug) - handle) * [1, 1, 0]
        spin = np.arctan2(np.cross(pointing, inward)[2], pointing @ inward)
        if abs(spin) > np.radians(45):
            quarter = np.clip(spin, -np.pi / 2, np.pi / 2)  # Two are quicker than the wrist's half.
            turned = Rotation.from_euler("z", quarter) * orientation_of(mug)
            yield from carry(arm, name, PlacementSite(middle_of(mug)[None], orientation=turned))
            continue
        along = Rotation.from_euler("z", np.arctan2(pointing[1], pointing[0]))
        turn = along * Rotation.from_euler("y", -LEAN)
        yield from let_go(arm)
        yield from grasp(arm, name, HandPose(handle, turn, HALF_OPEN))
        if arm.held != name:
            continue
        turn = Rotation.from_euler("z", spin) * turn
        yield from travel(arm, hand_for(turn) - DOORSTEP * inward, turn, CLOSED, name)
        inside = hand_for(turn)  # The mug may have drooped in the fingers.
        outside = inside - DOORSTEP * inward
        yield Waypoint(outside, CLOSED, 0.008, confirmed=True, turn=turn)
        yield Waypoint(inside, CLOSED, 0.008, turn=turn, speed=0.7)
        yield Waypoint(inside - 0.018 * UP, CLOSED, 0.005, turn=turn)
        yield from let_go(arm)
        yield Waypoint(outside + 0.05 * inward, HALF_OPEN, 0.02, turn=turn)
        return
    raise GiveUp("could_not_carry")


def shut_door(arm: ArmState, microwave: str) -> Waypoints:
    """Sweep a microwave's door shut with the fingertips, the palm passing over its top."""
    heading = orientation_of(arm.things[microwave])
    hinge = arm.things[microwave].position + heading.apply(HINGE)
    hinge[2] = corners_of(arm.things[microwave])[:, 2].max() - 0.015

    def opening() -> float:
        door = max(arm.things[microwave].boxes, key=lambda box: box.half_size.max())
        x, y, _ = heading.inv().apply(door.center - hinge)
        return float(np.arctan2(-y, x)) - 0.095  # The door's middle stands proud of its hinge.

    def at(angle: float) -> np.ndarray:
        return hinge + heading.apply(PUSH_RADIUS * np.array([np.cos(angle), -np.sin(angle), 0]))

    for _ in range(TRIES):
        if opening() < 0.004:
            return
        start = opening() + 0.4
        yield from travel(arm, at(start), heading, CLOSED)
        for angle in np.linspace(start, 0.2, 8):
            yield Waypoint(at(angle), CLOSED, 0.02, turn=heading)
        yield Waypoint(at(0), CLOSED, 0.005, turn=heading)
    raise GiveUp("could_not_work_fixture")


def _handle_of(mug: Thing) -> np.ndarray:
    """(3,) the middle of the part that stands farthest out from its axis."""
    centers = np.array([box.center for box in mug.boxes])
    reach = np.linalg.norm((centers - foot_of(mug))[:, :2], axis=1)
    return centers[reach > reach.max() - 0.008].mean(axis=0)
