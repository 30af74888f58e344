"""The ways to take hold of an object. Metres and radians, world frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.arm import HALF_OPEN, Arm, hand_shape
from galahad.policies.scripted.moves import OPEN, WIDEST_GRASP, corners_of
from galahad.policies.scripted.relief import Relief
from galahad.sim.observation import Thing

YAWS = np.radians(range(-90, 91, 15))
LEAN = np.radians(30)
KNOB = 0.015  # The height of what is pinched on top of an object that is too wide.
WIDEST_RIM = 0.115  # From the middle. Beyond it is a pan's handle.
RIM_DEPTH = 0.018
RIM_GRIP = -0.25


@dataclass(frozen=True)
class Hold:
    position: np.ndarray  # (3,) of the hand
    turn: Rotation
    grip: float
    """How far the fingers open on either side of it."""
    cost: float = 0.0
    """Like every cost of a plan, it counts steps, and a risk as the steps that it is worth."""


def holds_of(thing: Thing) -> list[Hold]:
    """Across the object; or, if it is too wide, by the knob on its lid or else by its rim."""
    corners = corners_of(thing)
    bottom, top = corners[:, 2].min(), corners[:, 2].max()
    crown = corners[corners[:, 2] > top - KNOB]
    if across := list(_across(corners, max(top - 0.025, bottom + 0.011))):
        return across
    center = foot_of(thing)
    if np.linalg.norm((crown - center)[:, :2], axis=1).max() < WIDEST_GRASP / 2:
        return list(_across(crown, top - KNOB * 0.7))
    wall = corners[np.linalg.norm((corners - center)[:, :2], axis=1) < WIDEST_RIM]
    top = wall[:, 2].max()
    rim = wall[wall[:, 2] > top - KNOB]
    return list(_by_rim(center, rim, max(top - RIM_DEPTH, bottom + 0.011)))


def foot_of(thing: Thing) -> np.ndarray:
    """(3,) the middle of what it stands on. A handle draws a mug's own origin to one side."""
    corners = corners_of(thing)
    if thing.category.endswith(("mug", "frypan")):
        foot = corners[corners[:, 2] < corners[:, 2].min() + 0.006]
        return (foot.min(axis=0) + foot.max(axis=0)) / 2
    return thing.position


def is_dish(thing: Thing) -> bool:
    """Whether it is open at the top, so that things ride in it and fingers fit inside."""
    return thing.category.endswith(("plate", "bowl", "ramekin", "frypan", "basket", "tray"))


def cost_of(hold: Hold, arm: Arm, relief: Relief) -> float:
    """Of getting there, and of what the hand would strike or pass close by on its way down."""
    hand = hold.position + hold.turn.apply(hand_shape(hold.grip))
    points = np.concatenate([hand, arm.wrist_shape(hold.position, hold.turn)])
    struck, grazed = (max(0.0, float(relief.depth(points, wary))) for wary in (False, True))
    risk = 3000 * min(struck, 0.03) + 500 * struck + 300 * min(grazed, 0.05)
    strain = float(arm.strain(hold.position, hold.turn))
    return hold.cost + risk + strain + turning_cost(arm.turn, hold.turn)


def turning_cost(start: Rotation, end: Rotation) -> float:
    return 8 * float((end * start.inv()).magnitude())


def _across(corners: np.ndarray, height: float) -> Iterator[Hold]:
    local = [Rotation.from_euler("z", -yaw).apply(corners) for yaw in YAWS]
    widths = [np.ptp(each[:, 1]) for each in local]
    for yaw, each, width in zip(YAWS, local, widths, strict=True):
        if width > min(WIDEST_GRASP, min(widths) + 0.012):
            continue
        heading = Rotation.from_euler("z", yaw)
        position = heading.apply((each.min(axis=0) + each.max(axis=0)) / 2)
        position[2] = height
        for lean in (0, -LEAN, LEAN):
            cost = 1500 * (width - min(widths)) + 20 * abs(lean)
            grip = OPEN if width > 0.02 else HALF_OPEN
            yield Hold(position, heading * Rotation.from_euler("y", lean), grip, cost)


def _by_rim(center: np.ndarray, rim: np.ndarray, height: float) -> Iterator[Hold]:
    outwards = [Rotation.from_euler("z", yaw).apply([0, 1, 0]) for yaw in YAWS]
    reaches = (rim - center) @ np.transpose(outwards)
    radius = np.quantile([reaches.max(axis=0), -reaches.min(axis=0)], 0.25) - 0.007  # No handle.
    for yaw, outward in zip(YAWS, outwards, strict=True):
        for side in (-1, 1):
            position = center + side * radius * outward
            position[2] = height
            for lean in (0, LEAN / 2):
                turn = Rotation.from_euler("xz", [-side * lean, yaw])
                yield Hold(position, turn, RIM_GRIP, 10 * lean)
