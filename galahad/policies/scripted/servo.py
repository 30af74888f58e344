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
    wanted = Rotation.from_euler("z", yaw) * POINTING_DOWN
    pose = np.concatenate([hand, -(wanted * Rotation.from_quat(hand_quat).inv()).as_rotvec()])
    actions, forecast = np.empty((length, 7)), []
    for index in range(length):
        stage, steps = progress.stage, progress.steps_in_stage
        while stage < last_stage and _is_done(moves[stage], pose, steps, observed=index == 0):
            stage, steps = Stage(stage + 1), 0
        move = moves[stage]
        command = GAIN * (np.concatenate([move.position, np.zeros(3)]) - pose) / ACTION_SCALE
        for part, limit in ((command[:3], 1.0), (command[3:], FASTEST_TURN)):
            part /= max(1.0, np.abs(part).max() / limit)  # Not clipped, so that it goes straight.
        actions[index] = [*command, move.grip]
        request = command * ACTION_SCALE
        pose = pose + RESPONSE * request + LAG * progress.last_request
        progress = Progress(stage, steps + 1, request)
        forecast.append(progress)
    return actions, forecast


def _is_done(move: Move, pose: np.ndarray, steps: int, observed: bool) -> bool:
    """`pose` is the hand's position, and its rotation vector from the wanted orientation."""
    arrived = steps >= move.steps and np.linalg.norm(move.position - pose[:3]) < move.tolerance
    if not move.confirmed:
        return bool(arrived)
    turned = np.linalg.norm(pose[3:]) < TURN_TOLERANCE
    # A finger that has met the floor or a neighbour won't arrive, however long it is given.
    return observed and bool((arrived and turned) or steps >= PATIENCE)
