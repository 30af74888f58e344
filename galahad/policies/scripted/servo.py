"""A proportional controller with a model of the hand, so that it can fill a chunk ahead."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.moves import Move, Stage

ACTION_SCALE = np.array([0.05] * 3 + [0.5] * 3)  # Metres and radians for an action of 1.
GAIN = 2.0
FASTEST_TURN = 0.5  # A faster one throws the hand off its course.
TURN_TOLERANCE = 0.15
# Under LIBERO's controller, a step moves the hand by about this share of what was asked for now,
# and this share of what was asked for a step earlier.
RESPONSE, LAG = 0.15, 0.10
PATIENCE = 60  # Steps.
POINTING_DOWN = Rotation.from_quat([1, 0, 0, 0])


@dataclass(frozen=True)
class Progress:
    stage: Stage
    steps_in_stage: int = 0
    last_request: np.ndarray = field(default_factory=lambda: np.zeros(6))


def plan_chunk(
    hand: np.ndarray,
    hand_quat: np.ndarray,
    yaw: float,
    moves: dict[Stage, Move],
    last_stage: Stage,
    progress: Progress,
    length: int,
) -> tuple[np.ndarray, list[Progress]]:
    """`length` actions, and the progress that each of them leaves."""
    pose = pose_towards(Rotation.from_euler("z", yaw), hand, hand_quat)
    actions, forecast = np.empty((length, 7)), []
    for index in range(length):
        stage, steps = progress.stage, progress.steps_in_stage
        while stage < last_stage and _is_done(moves[stage], pose, steps, observed=index == 0):
            stage, steps = Stage(stage + 1), 0
        command, pose = steer(pose, moves[stage], progress.last_request)
        actions[index] = [*command, moves[stage].grip]
        progress = Progress(stage, steps + 1, command * ACTION_SCALE)
        forecast.append(progress)
    return actions, forecast


def pose_towards(turn: Rotation, hand: np.ndarray, hand_quat: np.ndarray) -> np.ndarray:
    """(6,): the hand's position, and its rotation vector from `turn` after pointing down."""
    wanted = turn * POINTING_DOWN
    return np.concatenate([hand, -(wanted * Rotation.from_quat(hand_quat).inv()).as_rotvec()])


def steer(
    pose: np.ndarray, move: Move, last_request: np.ndarray, gain: float | np.ndarray = GAIN
) -> tuple[np.ndarray, np.ndarray]:
    """The arm's six numbers of the next action, and the pose that they should lead to."""
    command = gain * (np.concatenate([move.position, np.zeros(3)]) - pose) / ACTION_SCALE
    for part, limit in ((command[:3], move.speed), (command[3:], FASTEST_TURN)):
        part /= max(1.0, np.abs(part).max() / limit)  # Not clipped, so that it goes straight.
    return command, pose + RESPONSE * (command * ACTION_SCALE) + LAG * last_request


def has_arrived(move: Move, pose: np.ndarray, steps: int) -> bool:
    near = steps >= move.steps and np.linalg.norm(move.position - pose[:3]) < move.tolerance
    return bool(near and (not move.confirmed or np.linalg.norm(pose[3:]) < TURN_TOLERANCE))


def _is_done(move: Move, pose: np.ndarray, steps: int, observed: bool) -> bool:
    if not move.confirmed:
        return has_arrived(move, pose, steps)
    # A finger that has met the floor or a neighbour won't arrive, however long it is given.
    return observed and (has_arrived(move, pose, steps) or steps >= PATIENCE)
