"""Waypoints, the plain pick and place, and the controller that follows them.

The controller is proportional, with a model of the hand so that it can fill a chunk ahead.
Metres and radians, world frame.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.sim.observation import Thing

OPEN, CLOSED = -1.0, 1.0
WIDEST_GRASP = 0.075  # The fingers open to 0.08.
CLEARANCE = 0.05
CLUTCH_HEIGHT = 0.25

ACTION_SCALE = np.array([0.05] * 3 + [0.5] * 3)  # Metres and radians for an action of 1.
GAIN = 2.0
FASTEST_TURN = 0.5  # A faster one throws the hand off its course.
TURN_TOLERANCE = 0.15
# Under LIBERO's controller, a step moves the hand by about this share of what was asked for now,
# and this share of what was asked for a step earlier.
RESPONSE, LAG = 0.15, 0.10
PATIENCE = 60  # Steps.
POINTING_DOWN = Rotation.from_quat([1, 0, 0, 0])


class PickPhase(IntEnum):
    """The phases of the plain pick and place, in order."""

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
class Waypoint:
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
    resumable: bool = False
    """Whether a new plan, made on the way here, would go on with the same work."""


@dataclass(frozen=True)
class TopDownGrasp:
    position: np.ndarray  # (3,) of the hand
    yaw: float
    depth: float
    """How far the object reaches below the hand."""


def corners_of(thing: Thing) -> np.ndarray:
    return np.concatenate([box.corners for box in thing.boxes])


def choose_grasp(thing: Thing) -> TopDownGrasp:
    """From above, across the object's narrow side, or on the rim of one that is too wide."""
    corners = corners_of(thing)
    low, high = corners.min(axis=0), corners.max(axis=0)
    yaws = np.radians(sorted(range(-90, 91, 10), key=abs))
    widths = np.ptp(corners[:, :2] @ np.array([-np.sin(yaws), np.cos(yaws)]), axis=0)
    position = (low + high) / 2
    position[2] = max(high[2] - 0.03, low[2] + 0.012)
    if widths.min() > WIDEST_GRASP:
        position[1] = low[1] + 0.008
        return TopDownGrasp(position, 0.0, position[2] - low[2])
    least_turn = np.argmax(widths <= widths.min() + 0.008)
    return TopDownGrasp(position, float(yaws[least_turn]), position[2] - low[2])


def pick_and_place(
    hand: np.ndarray,
    held: Thing,
    grasp: TopDownGrasp,
    place: Thing,
    skyline: float,
    keep_high: bool,
) -> dict[PickPhase, Waypoint]:
    """The waypoint of each phase. `skyline` is the top of the tallest object to pass over."""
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
        PickPhase.LET_GO: Waypoint(hand, OPEN, steps=8),
        PickPhase.RISE: Waypoint(at(hand, max(hand[2], travel)), OPEN, CLEARANCE),
        PickPhase.ABOVE: Waypoint(at(grasp.position, travel), OPEN, 0.015, confirmed=True),
        PickPhase.DOWN: Waypoint(grasp.position, OPEN, 0.01, confirmed=True),
        PickPhase.CLOSE: Waypoint(grasp.position, CLOSED, steps=12),
        PickPhase.LIFT: Waypoint(at(grasp.position, carry), CLOSED, 0.04),
        PickPhase.ACROSS: Waypoint(at(over_place, carry), CLOSED, 0.015),
        PickPhase.LOWER: Waypoint(at(over_place, release), CLOSED, 0.012),
        PickPhase.RELEASE: Waypoint(at(over_place, release), OPEN, steps=8),
        PickPhase.RETREAT: Waypoint(at(hand, carry), OPEN, 0.02),
    }


@dataclass(frozen=True)
class PickProgress:
    """Where the plain pick and place stands, and the offset (6,) that was last commanded."""

    stage: PickPhase
    steps_in_stage: int = 0
    last_request: np.ndarray = field(default_factory=lambda: np.zeros(6))


def plan_chunk(
    hand: np.ndarray,
    hand_quat: np.ndarray,
    yaw: float,
    moves: dict[PickPhase, Waypoint],
    last_stage: PickPhase,
    progress: PickProgress,
    length: int,
) -> tuple[np.ndarray, list[PickProgress]]:
    """`length` actions, and the progress that each of them leaves."""
    pose = pose_towards(Rotation.from_euler("z", yaw), hand, hand_quat)
    actions, forecast = np.empty((length, 7)), []
    for index in range(length):
        stage, steps = progress.stage, progress.steps_in_stage
        while stage < last_stage and _is_done(moves[stage], pose, steps, observed=index == 0):
            stage, steps = PickPhase(stage + 1), 0
        command, pose = steer(pose, moves[stage], progress.last_request)
        actions[index] = [*command, moves[stage].grip]
        progress = PickProgress(stage, steps + 1, command * ACTION_SCALE)
        forecast.append(progress)
    return actions, forecast


def pose_towards(turn: Rotation, hand: np.ndarray, hand_quat: np.ndarray) -> np.ndarray:
    """(6,): the hand's position, and its rotation vector from `turn` after pointing down."""
    wanted = turn * POINTING_DOWN
    return np.concatenate([hand, -(wanted * Rotation.from_quat(hand_quat).inv()).as_rotvec()])


def steer(
    pose: np.ndarray, move: Waypoint, last_request: np.ndarray, gain: float | np.ndarray = GAIN
) -> tuple[np.ndarray, np.ndarray]:
    """The arm's six numbers of the next action, and the pose that they should lead to."""
    command = gain * (np.concatenate([move.position, np.zeros(3)]) - pose) / ACTION_SCALE
    for part, limit in ((command[:3], move.speed), (command[3:], FASTEST_TURN)):
        part /= max(1.0, np.abs(part).max() / limit)  # Not clipped, so that it goes straight.
    return command, pose + RESPONSE * (command * ACTION_SCALE) + LAG * last_request


def has_arrived(move: Waypoint, pose: np.ndarray, steps: int) -> bool:
    near = steps >= move.steps and np.linalg.norm(move.position - pose[:3]) < move.tolerance
    return bool(near and (not move.confirmed or np.linalg.norm(pose[3:]) < TURN_TOLERANCE))


def _is_done(move: Waypoint, pose: np.ndarray, steps: int, observed: bool) -> bool:
    if not move.confirmed:
        return has_arrived(move, pose, steps)
    # A finger that has met the floor or a neighbour won't arrive, however long it is given.
    return observed and (has_arrived(move, pose, steps) or steps >= PATIENCE)
