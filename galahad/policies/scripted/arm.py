"""The arm as a skill sees it: its pose, what it holds, and a way over what stands around it.

Metres and radians, world frame.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter, maximum_filter1d
from scipy.spatial.transform import Rotation, Slerp

from galahad.policies.scripted.motion import (
    ACTION_SCALE,
    CLOSED,
    GAIN,
    OPEN,
    PATIENCE,
    POINTING_DOWN,
    Waypoint,
    corners_of,
    has_arrived,
    pose_towards,
    steer,
)
from galahad.sim.observation import Observation
from galahad.sim.world import Box

CELL = 0.004  # Metres, as are all lengths here.
REACH = 0.7  # The map runs this far each way from the world's origin.
SWELL = 0.002  # Added to each box, so that no thin wall falls between two cells.
MARGIN = 0.012
SPACING = 0.012  # Of the points that stand for a shape.

Waypoints = Iterator[Waypoint]
"""A skill. Each move is made before it goes on, so it always reads the scene as it now is."""

UP = np.array([0.0, 0.0, 1.0])
HALF_OPEN = 0.0
FINGER_TRAVEL = 0.04  # Metres, each finger.
GRIP_RATE = 0.25  # A step moves the gripper's own target this far between OPEN and CLOSED.
STALLED = 0.0006  # Metres, or tenths of a radian, a step.
# On a fine move the hand drifts sideways, so it corrects that harder, and looks more often.
FINE_GAINS = np.array([4.5, 3.5, 2.5, 2, 2, 2])
FINE_CHUNK = 2
LONGEST_TURN = 2.5  # Radians. The short way round a longer one may run into the wrist's limit.
SHOULDER_FROM_HOME = np.array([-0.453, 0, 0.07])  # Every episode begins with the hand at home.
HAND_LENGTH, WRIST_OFFSET = 0.21, 0.088
EASY_REACH = 0.67  # From shoulder to wrist. At 0.72 the elbow locks, and the hand strays after.
WRIST_LIMIT, STEEPEST_LEAN = np.radians([105, 70])

HEADROOM = 0.03  # Metres, as are all lengths here.
STRIDE = 0.01
COVERED = 0.035  # A shape this deep in the height map is under an overhang, not just resting.
IN_LINE, IN_TURN = 0.015, 0.3  # Metres and radians from a pose, within which the hand is over it.
SIDESTEPS = np.array(
    [
        [distance * np.cos(angle), distance * np.sin(angle), 0]
        for distance in np.arange(0.02, 0.17, 0.02)
        for angle in np.radians(range(0, 360, 30))
    ]
)


class HeightMap:
    """The height of the scene's top surface on a grid. What lies under an overhang counts as
    covered.
    """

    def __init__(self, boxes: Iterable[Box], floor: float) -> None:
        self._heights = np.full((round(2 * REACH / CELL) + 1,) * 2, floor)
        for box in boxes:
            self._add(box)

    def depth(self, points: np.ndarray, wary: bool = False) -> np.ndarray:
        """How far each shape (..., n, 3) must rise to be clear; negative if it could sink.

        `wary` also keeps a margin to the sides.
        """
        heights = self._widened if wary else self._heights
        cells = self._cells(points[..., :2])
        return np.max(heights[cells[..., 0], cells[..., 1]] - points[..., 2], axis=-1)

    @cached_property
    def _widened(self) -> np.ndarray:
        return maximum_filter(self._heights, 2 * round(MARGIN / CELL) + 1)

    def _cells(self, xy: np.ndarray) -> np.ndarray:
        return np.clip(((xy + REACH) / CELL + 0.5).astype(int), 0, len(self._heights) - 1)

    def _add(self, box: Box) -> None:
        """Cast a vertical ray through each cell, against the box's three pairs of faces."""
        half = box.half_size + SWELL
        extent = (np.abs(box.rotation) @ half)[:2]
        low, high = self._cells(box.center[:2] - extent), self._cells(box.center[:2] + extent) + 1
        window = np.s_[low[0] : high[0], low[1] : high[1]]
        xy = np.moveaxis(np.mgrid[window], 0, -1) * CELL - REACH - box.center[:2]
        up = np.where(np.abs(box.rotation[2]) < 1e-9, 1e-9, box.rotation[2])
        middle, span = -(xy @ box.rotation[:2]) / up, half / np.abs(up)
        top, bottom = (middle + span).min(axis=-1), (middle - span).max(axis=-1)
        height = np.where(top >= bottom, box.center[2] + top - SWELL, -np.inf)
        self._heights[window] = np.maximum(self._heights[window], height)


def points_of(boxes: Iterable[Box]) -> np.ndarray:
    """(n, 3) points that fill the boxes, about SPACING apart, the lowest among them."""
    clouds = []
    for box in boxes:
        axes = [np.linspace(-half, half, 2 + int(2 * half / SPACING)) for half in box.half_size]
        clouds.append(box.center + np.stack(np.meshgrid(*axes), -1).reshape(-1, 3) @ box.rotation.T)
    points = np.concatenate(clouds)
    points = points[np.argsort(points[:, 2], kind="stable")]
    voxels = np.floor(points / (0.75 * SPACING)) @ [1, 1e3, 1e6]
    return points[np.unique(voxels, return_index=True)[1]]


class GiveUp(Exception):
    """A skill has failed for good. The message becomes the row's `end_reason`.

    That is `could_not_carry`, `could_not_push` or `could_not_work_fixture` after four tries, or
    `no_such_skill` for a request that was understood, such as opening the microwave.
    """


class ArmState:
    """The arm and the scene at the last query, and the actions that take the hand to a waypoint.

    A `turn` is a rotation of the hand, as in `Waypoint.turn`.
    """

    def __init__(self, observation: Observation) -> None:
        self.start = observation.things
        """The scene as it was first seen."""
        movable = (thing for thing in self.start.values() if thing.movable)
        self.floor = float(min(corners_of(thing)[:, 2].min() for thing in movable))
        gap = observation.robot.gripper_qpos[0] / FINGER_TRAVEL
        self.grip = round((1 - 2 * gap) / GRIP_RATE) * GRIP_RATE
        """Where the fingers have been told to be, from OPEN to CLOSED."""
        self.held: str | None = None
        self.last_held: str | None = None
        self.spot: np.ndarray | None = None
        """(3,) where the object in the hand is to be set down."""
        self.resuming = False
        """Whether another policy has moved the arm, so that a skill may be half done already."""
        self.step = observation.step
        self._sent = np.zeros((0, 7))
        self._last_request = np.zeros(6)
        self._look(observation)
        self._speed = np.inf
        self._shoulder = self.position + SHOULDER_FROM_HOME

    def see(self, observation: Observation) -> None:
        """Catch up with as much of the last chunk as was executed."""
        steps, position, turn = observation.step - self.step, self.position, self.turn
        for action in self._sent[:steps]:
            self.grip = float(np.clip(self.grip + GRIP_RATE * np.sign(action[6]), OPEN, CLOSED))
            self._last_request = action[:6] * ACTION_SCALE
        self._look(observation)
        if steps:
            turned = (self.turn * turn.inv()).magnitude()
            self._speed = max(np.linalg.norm(self.position - position), turned / 10) / steps

    def sent(self, actions: np.ndarray) -> None:
        self._sent = actions

    def forget_speed(self) -> None:
        """A hand that was not told to move isn't stuck, however slow it has been."""
        self._speed = np.inf

    def has_made(self, move: Waypoint, steps: int) -> bool:
        """Whether the hand has reached the waypoint, `steps` after it set out, or never will."""
        stuck = steps >= max(move.steps, 6) and self._speed < STALLED
        return has_arrived(move, self._pose(move), steps) or stuck or steps >= PATIENCE

    def is_over(self, position: np.ndarray, turn: Rotation, height: float = np.inf) -> bool:
        """Whether the hand is so turned, and at the position or up to `height` above it."""
        offset = self.position - position
        in_line = np.linalg.norm(offset[:2]) < IN_LINE and -IN_LINE < offset[2] < height
        return bool(in_line and (turn * self.turn.inv()).magnitude() < IN_TURN)

    def chunk(self, move: Waypoint, steps: int, length: int) -> np.ndarray:
        """Up to `length` actions. It stops where the move should end, to be asked again there."""
        pose, request, grip = self._pose(move), self._last_request, self.grip
        actions: list[list[float]] = []
        fine = move.tolerance < 0.01
        while len(actions) < (min(length, FINE_CHUNK) if fine else length):
            command, pose = steer(pose, move, request, FINE_GAINS if fine else GAIN)
            squeeze = move.grip if move.grip in (OPEN, CLOSED) else np.sign(move.grip - grip)
            request, grip = command * ACTION_SCALE, grip + GRIP_RATE * squeeze
            actions.append([*command, squeeze])
            if has_arrived(move, pose, steps + len(actions)):
                break
        self.sent(np.array(actions))
        return self._sent

    def rest(self, length: int) -> np.ndarray:
        """Zeros, which halt the hand sooner than steering does, and keep what it holds."""
        self.sent(np.tile([0, 0, 0, 0, 0, 0, CLOSED if self.held else 0.0], (length, 1)))
        return self._sent

    def strain(self, hands: np.ndarray, turn: Rotation) -> np.ndarray:
        """The cost, in steps, of hovering over each position (..., 3) with this turn.

        The arm's control goes astray near a straight elbow, a straight wrist, or a joint's limit.
        """
        back = turn.apply(UP)
        flange = hands + HAND_LENGTH * back + 0.05 * UP - self._shoulder
        outwards = np.linalg.norm(flange[..., :2], axis=-1)
        reach = np.hypot(outwards - WRIST_OFFSET, flange[..., 2])
        pointing_out = -(flange[..., :2] @ back[:2]) / outwards
        straight_wrist = np.maximum(pointing_out - np.maximum(2 * (reach - 0.35), 0.1), 0)
        _, _, z, w = turn.as_quat(canonical=True)
        lean = np.arccos(np.clip(back[2], -1, 1))
        beyond = abs(2 * np.arctan2(z, w)) > WRIST_LIMIT or lean > STEEPEST_LEAN
        return 800 * np.maximum(reach - EASY_REACH, 0) + 200 * straight_wrist + 500 * beyond

    def wrist_shape(self, hand: np.ndarray, turn: Rotation) -> np.ndarray:
        """(n, 3) points of the wrist's underside, which trails towards the shoulder at any yaw."""
        x, y, _ = hand - self._shoulder
        underside = [[a, b, 0] for a in np.linspace(-0.11, 0.04, 6) for b in (-0.045, 0, 0.045)]
        heading = Rotation.from_euler("z", np.arctan2(y, x))
        return hand + turn.apply(0.16 * UP) + heading.apply(underside)

    def load(self, name: str | None) -> list[str]:
        """An object, and those that stand on or in it."""
        if name is None:
            return []
        base = self.things[name]
        corners = corners_of(base)
        radius = np.ptp(corners[:, :2], axis=0).min() / 2
        return [name] + [
            other
            for other, thing in self.things.items()
            if thing.movable
            and other != name
            and np.linalg.norm((thing.position - base.position)[:2]) < radius
            and corners[:, 2].min() < corners_of(thing)[:, 2].min() < corners[:, 2].max() + 0.01
        ]

    def height_map(self, without: str | None = None, extra: Sequence[Box] = ()) -> HeightMap:
        """Of the scene with `extra` boxes, and without one object and what stands on it."""
        left_out = self.load(without)
        solid = (
            thing
            for name, thing in self.things.items()
            if thing.category != "region" and name not in left_out
        )
        return HeightMap([*extra, *(box for thing in solid for box in thing.boxes)], self.floor)

    def shape(self, grip: float, held: str | None) -> np.ndarray:
        """(n, 3) points of the hand and the object `held`, in the frame of `hand_shape`."""
        if held is None:
            return hand_shape(grip)
        carried = points_of(self.things[held].boxes) - self.position
        return np.concatenate([hand_shape(HALF_OPEN), self.turn.inv().apply(carried)])

    def _look(self, observation: Observation) -> None:
        self.step, self.things = observation.step, observation.things
        self.position, self._quat = observation.robot.eef_pos, observation.robot.eef_quat
        self.gap = float(np.ptp(observation.robot.gripper_qpos))
        self.turn = Rotation.from_quat(self._quat) * POINTING_DOWN.inv()
        # One finger's contact may flicker on a thing that is being carried.
        between = (
            name
            for name, thing in self.things.items()
            if thing.movable and thing.finger_contact.sum() >= (1 if name == self.held else 2)
        )
        self.held = next(between, None) if self.grip > HALF_OPEN else None
        self.last_held = self.held or self.last_held
        self.spot = self.spot if self.held else None

    def _pose(self, move: Waypoint) -> np.ndarray:
        turn = self.turn if move.turn is None else move.turn
        if (turn * self.turn.inv()).magnitude() > LONGEST_TURN:
            turn = Rotation.identity()
        return pose_towards(turn, self.position, self._quat)


@functools.cache
def hand_shape(grip: float) -> np.ndarray:
    """(n, 3) points of the Panda's hand, about the point between its fingertips, unturned."""
    gap = FINGER_TRAVEL * (1 - grip) / 2

    def layer(xs: np.ndarray, ys: np.ndarray, z: float) -> np.ndarray:
        return np.array([[x, side * y, z] for x in xs for y in ys for side in (-1, 1)])

    finger, palm = np.linspace(-0.008, 0.008, 3), np.linspace(-0.028, 0.028, 5)
    return np.concatenate(
        [
            layer(finger, gap + np.array([0.002, 0.008]), -0.009),
            layer(finger, gap + np.array([0.016]), 0.012),
            layer(finger, gap + np.array([0.025]), 0.03),
            layer(palm[1:-1], np.linspace(0.006, 0.096, 8), 0.032),
            layer(palm, np.linspace(0.006, 0.102, 8), 0.05),
            layer(palm, np.linspace(0.03, 0.1, 3), 0.1),
            layer(np.linspace(-0.045, 0.045, 4), np.array([0.015, 0.045]), 0.13),
            layer(np.linspace(-0.06, 0.06, 4), np.array([0.02, 0.06]), 0.22),
        ]
    )


def travel(
    arm: ArmState, position: np.ndarray, turn: Rotation, grip: float, held: str | None = None
) -> Waypoints:
    """Waypoints over all obstacles to a point straight above `position`, with the hand turned."""
    if arm.resuming and arm.is_over(position, turn) and arm.grip <= grip + GRIP_RATE:
        return
    height_map, shape = arm.height_map(without=held), arm.shape(grip, held)
    first_turn = arm.turn
    aside = sidestep(height_map, arm.position + first_turn.apply(arm.shape(arm.grip, held)))
    if aside.any():
        lifted = arm.position + aside + 0.015 * UP
        yield Waypoint(lifted, grip if held else arm.grip, 0.012, turn=first_turn)

    start = arm.position
    count = 2 + int(np.linalg.norm((position - start)[:2]) / STRIDE)
    path = np.linspace(start, position, count) * [1, 1, 0]
    turns = Slerp([0, 1], Rotation.concatenate([first_turn, turn]))(np.linspace(0, 1, 4))
    swept = np.concatenate([each.apply(shape) for each in turns])
    heights = maximum_filter1d(height_map.depth(path[:, None] + swept, wary=True), 3) + HEADROOM
    heights[-1] = max(heights[-1], position[2] + HEADROOM / 2)
    if heights[0] > start[2]:
        yield Waypoint(
            path[0] + heights[0] * UP, grip if held else arm.grip, 0.022, turn=first_turn
        )
    heights[0] = max(heights[0], start[2])
    for index in _summits(heights):
        yield Waypoint(path[index] + heights[index] * UP, grip, 0.022, turn=turn)
    yield Waypoint(path[-1] + heights[-1] * UP, grip, 0.012, confirmed=True, turn=turn)


def sidestep(height_map: HeightMap, points: np.ndarray) -> np.ndarray:
    """(3,) the least step sideways that leaves a shape free to rise; zeros if it is already."""
    if height_map.depth(points) < COVERED:
        return np.zeros(3)
    free = height_map.depth(points + SIDESTEPS[:, None], wary=True) < COVERED
    return SIDESTEPS[np.argmax(free)] if free.any() else np.zeros(3)


def _summits(heights: np.ndarray) -> list[int]:
    """Where a string pulled tight over the heights would bend, without its two ends."""
    bends = [0]
    while bends[-1] < len(heights) - 1:
        ahead = np.arange(len(heights) - 1, bends[-1], -1)
        slopes = (heights[ahead] - heights[bends[-1]]) / (ahead - bends[-1])
        bends.append(int(ahead[np.argmax(slopes)]))
    return bends[1:-1]
