"""How far an episode got with the goal that its policy was last told. See docs/definitions.md."""

import numpy as np

from galahad.config.thresholds import Thresholds
from galahad.records.episode import Trace
from galahad.records.schema import STAGES, Meta, Stage
from galahad.records.turns import command_of
from galahad.scoring.metrics import is_grasped, lateral_distance, rise_of


def stage_reached(meta: Meta, trace: Trace, thresholds: Thresholds) -> Stage | None:
    """The furthest stage. None after a command, and for a chain of turns that broke off."""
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
