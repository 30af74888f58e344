"""The stages that an episode was seen to pass with its last goal. See docs/records.md."""

import numpy as np

from galahad.config.settings import Thresholds
from galahad.records.episode import Trace
from galahad.records.schema import STAGES, Meta, Stage
from galahad.scoring.metrics import fresh_contact, is_grasped, lateral_distance, rise_of
from galahad.scoring.verdicts import turn_segments
from galahad.tasks.goals import command_of, moves_of

LEVEL = 0.005
"""Metres. An object whose height changes by more is not sliding on its support."""


def stages_seen(meta: Meta, trace: Trace, limits: Thresholds) -> tuple[Stage, ...] | None:
    """In order, and beginning with `still`, so the last is the furthest.

    None after a command, and for a chain of turns that broke off.
    """
    goal, held, start, turn = meta.old_goal, trace.old_goal, 0, None
    if meta.sends == "new" and any(time.step is not None for time in meta.turn_times):
        if meta.swap_step is None or meta.new_goal is None or command_of(meta.new_goal):
            return None
        goal, held, start = meta.new_goal, trace.new_goal, meta.swap_step
        *_, turn = turn_segments(meta, trace)

    by_target: list[set[Stage]] = []
    for predicate in moves_of(goal) or goal:
        target, *place = (meta.owners[name] for name in predicate[1:])
        since = start
        if turn and predicate in turn.old_goal:
            since = 0  # What was done for it before the switch serves both goals.
        elif turn and target in (meta.owners.get(n) for each in turn.old_goal for n in each[1:]):
            since = max(start, int(turn.trace.old_goal.argmax()))
        if target in trace.body_names:
            by_target.append(_with_target(trace, target, place, since, limits))
    seen = set.intersection(*by_target) if by_target else set()
    if not moves_of(goal):
        seen &= {"touched"}  # A fixture's position is not that of its handle or knob.
    if np.linalg.norm(trace.eef[start:] - trace.eef[start], axis=1).max() > limits.near:
        seen.add("moved")
    if held[start:].any():
        seen.add("placed" if moves_of(goal) else "operated")
    return tuple(stage for stage in STAGES if stage in seen or stage == "still")


def _with_target(
    trace: Trace, target: str, place: list[str], since: int, limits: Thresholds
) -> set[Stage]:
    """The stages that concern one body, from row `since` on. `place` is where it goes."""
    path, rise = trace.path_of(target)[since:], rise_of(trace, target)[since:]
    fingers = fresh_contact(trace, target, since)
    touched, lifted = fingers.any(axis=1), is_grasped(rise, fingers, limits)

    # A hand that starts above the target has approached it only once it comes down.
    is_over = lateral_distance(trace.eef[since:], path) < limits.near
    above = trace.eef[since:, 2] - path[:, 2]
    came_down = np.maximum.accumulate(above) - above > limits.near
    came = is_over & (np.logical_or.accumulate(~is_over) | came_down)

    shift = lateral_distance(path, path[0])
    stayed_level = np.logical_and.accumulate(abs(rise - rise[0]) < LEVEL)
    contact = trace.finger_contact[since:, trace.body_index(target)]
    # Its place may lie lower than where it began.
    is_held_up = np.logical_or.accumulate(is_grasped(rise, contact, limits)) & contact.all(axis=1)
    carried = np.zeros_like(touched)
    if place and place[0] in trace.body_names:
        # A grasp from before the switch will do here, since the direction shows the goal.
        left = lateral_distance(path, trace.path_of(place[0])[since:])
        carried = is_held_up & (left <= left[0] / 2)
    if not (place and place[0] in trace.body_names[trace.body_movable]):
        # A region of the table or of a fixture has no position of its own in the trace.
        carried |= is_held_up & touched & (shift > 2 * limits.near)
    tracks: dict[Stage, np.ndarray] = {
        "approached": came | touched,
        "touched": touched,
        "grasped": fingers.all(axis=1),
        "pushed": touched & stayed_level & (shift > limits.near),
        "lifted": lifted,
        "carried": carried,
    }
    return {stage for stage, track in tracks.items() if track.any()}
