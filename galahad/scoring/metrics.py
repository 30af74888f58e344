"""Distances, lifts and grasps in a trace. Lengths are metres."""

from typing import Any

import numpy as np

from galahad.config.thresholds import Thresholds
from galahad.records.episode import Trace


def lateral_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The xy distance between positions (..., 3)."""
    return np.linalg.norm(first[..., :2] - second[..., :2], axis=-1)


def is_grasped(rise: np.ndarray, finger_contact: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """Raised, with both fingers on it. `rise` is (...) and `finger_contact` (..., 2)."""
    return (rise >= thresholds.lift) & finger_contact.all(axis=-1)


def rise_of(trace: Trace, name: str) -> np.ndarray:
    """(n + 1,) an object's height above its height at row 0."""
    heights = trace.path_of(name)[:, 2]
    return heights - heights[0]


def first_step(held: np.ndarray) -> int | None:
    """The index of the first action after which a goal held."""
    return int(np.argmax(held[1:])) if held[1:].any() else None


def grasp_begun_after(trace: Trace, name: str, step: int, thresholds: Thresholds) -> bool:
    """A contact may flicker in a carry, so only an object that was let go is grasped anew."""
    rise = rise_of(trace, name)[step:]
    contact = trace.finger_contact[step:, trace.body_index(name)]
    was_free = np.logical_or.accumulate((rise < thresholds.lift) | ~contact.any(axis=-1))
    return bool((was_free & is_grasped(rise, contact, thresholds)).any())


def distance_fields(
    trace: Trace, A: str, B: str, swap_step: int | None, thresholds: Thresholds
) -> dict[str, Any]:
    """The fields of a row that need two different objects."""
    path_A, path_B = trace.path_of(A), trace.path_of(B)
    separation = float(lateral_distance(path_A[0], path_B[0]))
    if swap_step is None:
        return {"separation": separation}

    to_A, to_B = lateral_distance(trace.eef, path_A), lateral_distance(trace.eef, path_B)
    nearest_A, nearest_B = float(to_A[swap_step:].min()), float(to_B[swap_step:].min())
    gain = to_A[max(0, swap_step - thresholds.approach_steps)] - to_A[swap_step]
    heights = (trace.eef - path_B)[swap_step:, 2][to_B[swap_step:] < thresholds.near]
    already_at_A = to_A[swap_step] < thresholds.near
    return {
        "separation": separation,
        "d_A_at_swap": float(to_A[swap_step]),
        "min_dA_post": nearest_A,
        "min_dB_post": nearest_B,
        "approaching": bool(gain > thresholds.approach_gain) if swap_step > 0 else None,
        "rerouted": None if already_at_A else nearest_B < min(thresholds.near, nearest_A),
        "min_height_above_B": float(heights.min()) if len(heights) else None,
    }
