"""The waypoints of a pick and place, from true poses. Metres and radians, world frame."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.sim.observation import Thing

OPEN, CLOSED = -1.0, 1.0
WIDEST_GRASP = 0.075  # The fingers open to 0.08.
CLEARANCE = 0.05
CLUTCH_HEIGHT = 0.25


class Stage(IntEnum):
    LET_GO = 0
    RISE = 1
    ABOVE = 2
    DOWN = 3
    CLOSE = 4
    LIFT = 5
    ACROSS = 6
    LOWER = 7
    RELEASE = 8
    RETREAT = 9


@dataclass(frozen=True)
class Move:
    position: np.ndarray  # (3,) of the hand
    grip: float
    tolerance: float = np.inf
    """How near the hand must come before the next move begins."""
    steps: int = 0
    """The least number of steps that it takes."""
    confirmed: bool = False
    """Whether the hand must also have turned, and be seen to arrive rather than forecast to."""
    turn: Rotation | None = None
    """Of the hand, from pointing down with its fingers along y. None leaves it as it is."""
    speed: float = 1.0
    """As a share of the fastest."""


@dataclass(frozen=True)
class Grasp:
    position: np.ndarray  # (3,) of the hand
    yaw: float
    depth: float
    """How far the object reaches below the hand."""


def corners_of(thing: Thing) -> np.ndarray:
    return np.concatenate([box.corners for box in thing.boxes])


def choose_grasp(thing: Thing) -> Grasp:
    """From above, across the object's narrow side, or on the rim of one that is too wide."""
    corners = corners_of(thing)
    low, high = corners.min(axis=0), corners.max(axis=0)
    yaws = np.radians(sorted(range(-90, 91, 10), key=abs))
    widths = np.ptp(corners[:, :2] @ np.array([-np.sin(yaws), np.cos(yaws)]), axis=0)
    position = (low + high) / 2
    position[2] = max(high[2] - 0.03, low[2] + 0.012)
    if widths.min() > WIDEST_GRASP:
        position[1] = low[1] + 0.008
        return Grasp(position, 0.0, position[2] - low[2])
    least_turn = np.argmax(widths <= widths.min() + 0.008)
    return Grasp(position, float(yaws[least_turn]), position[2] - low[2])


def pick_and_place(
    hand: np.ndarray, held: Thing, grasp: Grasp, place: Thing, skyline: float, keep_high: bool
) -> dict[Stage, Move]:
    """`skyline` is the top of the tallest object that the hand must pass over."""
    place_corners = corners_of(place)
    bottom, top = place_corners[:, 2].min(), place_corners[:, 2].max()
    travel = max(skyline, grasp.position[2]) + 2 * CLEARANCE
    carry = max(skyline, top) + (CLUTCH_HEIGHT if keep_high else CLEARANCE) + grasp.depth
    # The palm is wider than a basket, so the hand stays above the rim and the object drops.
    into = max(top + 0.02, bottom + grasp.depth + 0.02)
    release = into if place.category == "region" else top + grasp.depth + 0.005
    carried = held.finger_contact.all()
    over_place = place.position + (hand if carried else grasp.position) - held.position

    def at(point: np.ndarray, height: float) -> np.ndarray:
        return np.array([point[0], point[1], height])

    return {
        Stage.LET_GO: Move(hand, OPEN, steps=8),
        Stage.RISE: Move(at(hand, max(hand[2], travel)), OPEN, CLEARANCE),
        Stage.ABOVE: Move(at(grasp.position, travel), OPEN, 0.015, confirmed=True),
        Stage.DOWN: Move(grasp.position, OPEN, 0.01, confirmed=True),
        Stage.CLOSE: Move(grasp.position, CLOSED, steps=12),
        Stage.LIFT: Move(at(grasp.position, carry), CLOSED, 0.04),
        Stage.ACROSS: Move(at(over_place, carry), CLOSED, 0.015),
        Stage.LOWER: Move(at(over_place, release), CLOSED, 0.012),
        Stage.RELEASE: Move(at(over_place, release), OPEN, steps=8),
        Stage.RETREAT: Move(at(hand, carry), OPEN, 0.02),
    }
