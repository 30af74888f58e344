"""The layout of an init state, and whether a file's rows have it. LIBERO takes any row as it is.

A row holds the time, then positions, then velocities. Both go through the robot's nine joints,
each movable object's free joint, and the fixtures' hinges and slides, in that order.
"""

from pathlib import Path

import numpy as np

from galahad.errors import InputError
from galahad.tasks.bddl import Problem
from galahad.tasks.furniture import JOINTS

FIRST_OBJECT_COLUMN = 10  # After the time, seven arm joints and two fingers.
FREE_JOINT_SIZE = 7
ROBOT_JOINTS = 9
FREE_JOINT_VELOCITIES = 6


def pose_columns(problem: Problem, name: str) -> slice:
    """Where a row holds a movable object's position in metres, and its wxyz quaternion."""
    start = FIRST_OBJECT_COLUMN
    for other, category in problem.objects.items():
        if other == name:
            return slice(start, start + FREE_JOINT_SIZE)
        start += FREE_JOINT_SIZE + JOINTS.get(category, 0)
    raise KeyError(name)


def state_width(problem: Problem) -> int | None:
    """How many numbers a row must have. None if only the simulator knows a body's joints."""
    if problem.extended or not JOINTS.keys() >= set(problem.fixtures.values()):
        return None
    categories = [*problem.objects.values(), *problem.fixtures.values()]
    joints = ROBOT_JOINTS + sum(JOINTS.get(category, 0) for category in categories)
    return 1 + 2 * joints + (FREE_JOINT_SIZE + FREE_JOINT_VELOCITIES) * len(problem.objects)


def check_init_states(states: np.ndarray, problem: Problem, path: Path) -> None:
    """Refuse rows that aren't states of this scene, naming the file that they came from."""
    if states.ndim != 2 or states.dtype.kind not in "fiu":
        raise InputError(
            f"{path} must hold one row of real numbers for each init state, but holds "
            f"{states.dtype} of shape {states.shape}."
        )
    if not np.isfinite(states).all():
        row, column = np.argwhere(~np.isfinite(states))[0]
        raise InputError(f"{path}: row {row} has {states[row, column]} in column {column}.")
    if (width := state_width(problem)) is not None:
        check_width(states, width, path)
    for name in problem.objects:
        lengths = np.linalg.norm(states[:, pose_columns(problem, name)][:, 3:], axis=1)
        if len(rows := np.flatnonzero(abs(lengths - 1) > 0.01)):
            raise InputError(
                f"{path}: row {rows[0]} has no unit quaternion where {name}'s orientation belongs. "
                "The file is damaged, or was made for another scene."
            )


def check_width(states: np.ndarray, width: int, path: Path) -> None:
    if states.shape[1] != width:
        raise InputError(
            f"{path} has rows of {states.shape[1]} numbers, but a state of its task's scene has "
            f"{width}. The file was made for a scene with other objects or fixtures."
        )
