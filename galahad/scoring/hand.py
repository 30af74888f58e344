"""What the hand was doing at a turn, and what it did with what it held. Lengths are metres."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from galahad.config.thresholds import Thresholds
from galahad.records.episode import Trace
from galahad.scoring.metrics import is_grasped, lateral_distance, rise_of

UNTOUCHED_ROWS = 3
"""A contact may flicker in a carry, so an object is let go only once it is free for this long."""
FALLING_ROWS = 20


def held_object(trace: Trace, row: int, thresholds: Thresholds) -> int | None:
    """The index of the body that is grasped at this row."""
    rise = trace.body_pos[row, :, 2] - trace.body_pos[0, :, 2]
    grasped = is_grasped(rise, trace.finger_contact[row], thresholds) & trace.body_movable
    return int(grasped.argmax()) if grasped.any() else None


def hand_at(
    trace: Trace, step: int, thresholds: Thresholds
) -> Literal["reaching", "in_contact", "carrying", "done"]:
    if trace.old_goal[: step + 1].any():
        return "done"
    if held_object(trace, step, thresholds) is not None:
        return "carrying"
    return "in_contact" if trace.finger_contact[step].any() else "reaching"


def nearest_object(trace: Trace, step: int, but: Collection[str]) -> str | None:
    """The movable one that is laterally nearest to the hand."""
    names = [name for name in trace.body_names[trace.body_movable].tolist() if name not in but]
    gaps = {name: lateral_distance(trace.eef[step], trace.path_of(name)[step]) for name in names}
    return min(gaps, key=lambda name: float(gaps[name]), default=None)


def release_after(
    trace: Trace, step: int, thresholds: Thresholds
) -> Literal["put_down", "dropped", "kept"] | None:
    if (body := held_object(trace, step, thresholds)) is None:
        return None
    touched, heights = trace.finger_contact[:, body].any(axis=1), trace.body_pos[:, body, 2]
    for row in range(step + 1, len(touched)):
        if not touched[row : row + UNTOUCHED_ROWS].any():
            fall = heights[row - 1] - heights[row : row + FALLING_ROWS].min()
            return "dropped" if fall > thresholds.drop else "put_down"
    return "kept"


def was_moving(trace: Trace, step: int, thresholds: Thresholds) -> bool:
    earlier = trace.eef[max(0, step - thresholds.approach_steps)]
    return bool(np.linalg.norm(trace.eef[step] - earlier) > thresholds.rest)


def steps_to_halt(trace: Trace, step: int, finished: bool, thresholds: Thresholds) -> int | None:
    """Until the hand stays where it is. A rest must be seen to last, unless the policy finished."""
    last = trace.n_steps - (0 if finished else thresholds.approach_steps)
    for row in range(step, last + 1):
        if np.linalg.norm(trace.eef[row:] - trace.eef[row], axis=1).max() <= thresholds.rest:
            return row - step
    return None


def travel_after(trace: Trace, step: int) -> float:
    return float(np.linalg.norm(np.diff(trace.eef[step:], axis=0), axis=1).sum())


def was_set_down(trace: Trace, name: str, thresholds: Thresholds) -> bool:
    """Whether the fingers last held it near its first height. Else it fell, wherever it landed."""
    gripped = trace.finger_contact[:, trace.body_index(name)].all(axis=1)
    return bool(gripped.any() and rise_of(trace, name)[gripped][-1] < thresholds.lift / 2)


def is_back(trace: Trace, name: str, thresholds: Thresholds) -> bool:
    """Whether the object ends where it began, as upright as it was, and let go."""
    body = trace.body_index(name)
    offset = np.linalg.norm(trace.body_pos[-1, body] - trace.body_pos[0, body])
    first, last = (_world_up_in(trace.body_quat[row, body]) for row in (0, -1))
    is_upright = first @ last >= np.cos(np.radians(thresholds.tilt))
    return bool(
        offset <= thresholds.put_back and is_upright and not trace.finger_contact[-1, body].any()
    )


def _world_up_in(quat: np.ndarray) -> np.ndarray:
    """The world's z axis in the frame of a body with this xyzw rotation."""
    x, y, z, w = quat
    return np.array([2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)])
