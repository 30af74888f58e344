"""Measures of one trace: distances, grasps, and what the hand did.

Lengths are metres. Row k of a trace is the state before action k. See docs/records.md.
"""

from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from galahad.config.settings import Thresholds
from galahad.records.episode import Trace
from galahad.records.schema import Episode, Hand, Meta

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


def fresh_contact(trace: Trace, name: str, since: int) -> np.ndarray:
    """(n + 1 - since, 2) the fingers on a body, without a contact that was under way at `since`."""
    contact = trace.finger_contact[since:, trace.body_index(name)].copy()
    just_before = slice(max(0, since + 1 - UNTOUCHED_ROWS), since + 1)
    is_under_way = since > 0 and trace.finger_contact[just_before, trace.body_index(name)].any()
    for row in range(len(contact) if is_under_way else 0):
        if not contact[row : row + UNTOUCHED_ROWS].any():
            break
        contact[row] = False
    return contact


def took_up(trace: Trace, name: str, step: int) -> bool:
    """Whether, from `step` on, the hand grasped the new object anew or brought it to its goal."""
    return bool(
        fresh_contact(trace, name, step).all(axis=1).any() or trace.new_goal[step + 1 :].any()
    )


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


def steps_to_turn(
    trace: Trace, target: str, old: Collection[str], step: int, thresholds: Thresholds
) -> int | None:
    """Steps from `step` until the hand heads for `target`; None if it never does, or never arrives.

    `old` are the bodies that the goal before names. A step heads for the target if it gains on it,
    and gains less on each of those. `approach_steps` in a row must, not counting steps at rest.
    """
    gaps = {n: lateral_distance(trace.eef, trace.path_of(n))[step:] for n in (target, *old)}
    left = {n: np.flatnonzero(gap < thresholds.near).max(initial=-1) for n, gap in gaps.items()}
    # A hand that goes on with the old goal may pass over the target.
    stayed = left[target] > max((left[name] for name in old), default=-1)
    if not (stayed or took_up(trace, target, step)):
        return None
    gains = {name: -np.diff(gap) for name, gap in gaps.items()}
    own = gains.pop(target)
    heads = np.all([own > other for other in (thresholds.approach_gain, *gains.values())], axis=0)
    strides = lateral_distance(trace.eef[step + 1 :], trace.eef[step:-1])
    moves, count = np.flatnonzero(strides > thresholds.approach_gain), thresholds.approach_steps
    runs = (moves[first : first + count] for first in range(len(moves) + 1 - count))
    return next((int(run[0]) for run in runs if heads[run].all()), None)


def held_object(trace: Trace, row: int, thresholds: Thresholds) -> int | None:
    """The index of the body that is grasped at this row."""
    rise = trace.body_pos[row, :, 2] - trace.body_pos[0, :, 2]
    grasped = is_grasped(rise, trace.finger_contact[row], thresholds) & trace.body_movable
    return int(grasped.argmax()) if grasped.any() else None


def hand_at(trace: Trace, step: int, thresholds: Thresholds) -> Hand:
    if trace.old_goal[: step + 1].any():
        return "done"
    if held_object(trace, step, thresholds) is not None:
        return "carrying"
    if trace.finger_contact[step].all(axis=1).any():
        return "grasping"
    return "touching" if trace.finger_contact[step].any() else "reaching"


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


def other_object(meta: Meta, trace: Trace, thresholds: Thresholds) -> str | None:
    """The first object that was picked up, of those that no goal given to the policy names."""
    timed = zip(meta.planned_turns, meta.turn_times, strict=True)
    told = [turn.goal for turn, time in timed if time.step is not None and meta.sends == "new"]
    named = [meta.owners.get(n) for goal in (meta.old_goal, *told) for _, *ns in goal for n in ns]
    rise = trace.body_pos[..., 2] - trace.body_pos[0, :, 2]
    is_other = trace.body_movable & [name not in named for name in trace.body_names]
    _, bodies = np.nonzero(is_grasped(rise, trace.finger_contact, thresholds) & is_other)
    return str(trace.body_names[bodies[0]]) if len(bodies) else None
