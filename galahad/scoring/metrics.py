"""Measures of one trace: distances, grasps, what the hand did, and the stage that it reached.

Lengths are metres. Row k of a trace is the state before action k. See docs/definitions.md.
"""

from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from galahad.config.settings import Thresholds
from galahad.records.episode import Trace
from galahad.records.schema import STAGES, Episode, Meta, Stage
from galahad.tasks.goals import command_of

UNTOUCHED_ROWS = 3
"""A contact may flicker in a carry, so an object is let go only once it is free for this long."""
FALLING_ROWS = 20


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
    """Whether the object is grasped anew from `step` on.

    A contact may flicker in a carry, so the object must first have been let go.
    """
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
    """The movable object that is laterally nearest to the hand at `step`, except for `but`."""
    names = [name for name in trace.body_names[trace.body_movable].tolist() if name not in but]
    gaps = {name: lateral_distance(trace.eef[step], trace.path_of(name)[step]) for name in names}
    return min(gaps, key=lambda name: float(gaps[name]), default=None)


def release_after(
    trace: Trace, step: int, thresholds: Thresholds
) -> Literal["put_down", "dropped", "kept"] | None:
    """What became of the object that was held at `step`; None if none was."""
    if (body := held_object(trace, step, thresholds)) is None:
        return None
    touched, heights = trace.finger_contact[:, body].any(axis=1), trace.body_pos[:, body, 2]
    for row in range(step + 1, len(touched)):
        if not touched[row : row + UNTOUCHED_ROWS].any():
            fall = heights[row - 1] - heights[row : row + FALLING_ROWS].min()
            return "dropped" if fall > thresholds.drop else "put_down"
    return "kept"


def was_moving(trace: Trace, step: int, thresholds: Thresholds) -> bool:
    """Whether the hand moved over the `approach_steps` before `step`."""
    earlier = trace.eef[max(0, step - thresholds.approach_steps)]
    return bool(np.linalg.norm(trace.eef[step] - earlier) > thresholds.rest)


def steps_to_halt(trace: Trace, step: int, finished: bool, thresholds: Thresholds) -> int | None:
    """Steps from `step` until the hand rests for good; None if it never does.

    A rest must be seen to last, unless the policy `finished`.
    """
    last = trace.n_steps - (0 if finished else thresholds.approach_steps)
    for row in range(step, last + 1):
        if np.linalg.norm(trace.eef[row:] - trace.eef[row], axis=1).max() <= thresholds.rest:
            return row - step
    return None


def travel_after(trace: Trace, step: int) -> float:
    """The length of the hand's path from `step` on."""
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


def named_object(episode: Episode, swap_step: int | None) -> str | None:
    """The object that the instruction asks for, if it asks for the same one all through."""
    if episode.new_goal is None:
        return episode.A
    from_start = episode.sends == "new" and swap_step == 0
    return episode.B if from_start and not episode.earlier_turns else None


def reached(episode: Episode, trace: Trace) -> bool | None:
    """Whether the hand came nearer to A than to any movable object that the goal leaves out."""
    movable = trace.body_names[trace.body_movable].tolist()
    distractors = [name for name in movable if name not in episode.owners.values()]
    if episode.new_goal is not None or episode.A is None or not distractors:
        return None
    nearest_distractor = min(_least_distance(trace, name) for name in distractors)
    return _least_distance(trace, episode.A) < nearest_distractor


def obeyed_name(episode: Episode, swap_step: int | None, trace: Trace, near: float) -> bool | None:
    """Whether the hand came within `near` of a decoy named from step 0, and nearer than to A."""
    named = named_object(episode, swap_step)
    if named is None or episode.A in (None, named):
        return None
    assert episode.A is not None
    return _least_distance(trace, named) < min(near, _least_distance(trace, episode.A))


def _least_distance(trace: Trace, name: str) -> float:
    """Lateral, over all rows."""
    return float(lateral_distance(trace.eef, trace.path_of(name)).min())


def stage_reached(meta: Meta, trace: Trace, thresholds: Thresholds) -> Stage | None:
    """How far the episode got with the goal that its policy was last told.

    None after a command, and for a chain of turns that broke off.
    """
    goal, held, start = meta.old_goal, trace.old_goal, 0
    if meta.sends == "new" and any(time.step is not None for time in meta.turn_times):
        if meta.swap_step is None or meta.new_goal is None or command_of(meta.new_goal):
            return None
        goal, held, start = meta.new_goal, trace.new_goal, meta.swap_step

    travel = np.linalg.norm(trace.eef - trace.eef[start], axis=1)
    moved = travel > thresholds.near
    tracks: list[tuple[Stage, np.ndarray]] = [("moved", moved), ("placed", held)]
    for _, *names in goal:
        tracks += _tracks_with(trace, *(meta.owners[name] for name in names), limits=thresholds)
    # In libero_goal the hand often starts above the wine bottle.
    tracks = [(stage, track & moved if stage == "approached" else track) for stage, track in tracks]
    seen: list[Stage] = [stage for stage, track in tracks if track[start:].any()]
    return max(seen, key=STAGES.index, default="still")


def _tracks_with(
    trace: Trace, target: str, place: str | None = None, *, limits: Thresholds
) -> list[tuple[Stage, np.ndarray]]:
    """For each stage that concerns one body, the rows (n + 1,) at which it holds."""
    if target not in trace.body_names:
        return []
    path, fingers = trace.path_of(target), trace.finger_contact[:, trace.body_index(target)]
    lifted = is_grasped(rise_of(trace, target), fingers, limits)
    if place is not None and place in trace.body_names:
        left = lateral_distance(path, trace.path_of(place))
        is_far_along = left <= left[0] / 2
    else:  # A region of the table has no position in the trace.
        is_far_along = lateral_distance(path, path[0]) > 2 * limits.near
    return [
        ("approached", lateral_distance(trace.eef, path) < limits.near),
        ("touched", fingers.any(axis=1)),
        ("grasped", fingers.all(axis=1)),
        ("lifted", lifted),
        ("carried", lifted & is_far_along),
    ]
