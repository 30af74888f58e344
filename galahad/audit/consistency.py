"""Whether the parts of a record agree, and its turns and end came when its plan says.

Each check yields what it finds wrong.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from galahad.audit.measures import ScoringRules, fingers_on, first_step, gaps, rises
from galahad.audit.turns import TrackedGoal, tracked_goals
from galahad.records.bundle import REMOVED
from galahad.records.episode import STATE_INTERVAL, Trace
from galahad.records.hashing import entry_hash, hash_value
from galahad.records.migration import as_row_fields
from galahad.records.schema import (
    UNUSABLE_OUTPUT,
    Episode,
    Identity,
    Manifest,
    Meta,
    RolloutOutcome,
    Row,
    Scores,
)

OPTIONAL_VALUES = ("belief_position",)
"""Arrays in which NaN stands for no value."""

LOOP_REASONS = ("new_goal", "old_goal", "task_goal", "max_steps")
"""Any other reason for an end is the policy's own."""


def differences(
    names: tuple[str, str], first: Mapping[str, Any], second: Mapping[str, Any], within: float = 0
) -> Iterator[str]:
    """Each key whose values differ. Floats may be `within` of each other."""
    for key in {**first, **second}:
        one, other = first.get(key), second.get(key)
        if isinstance(one, float) and isinstance(other, float):
            same = abs(one - other) <= within
        else:
            same = one == other and isinstance(one, bool) == isinstance(other, bool)
        if not same:
            yield f"{key} is {one!r} in {names[0]}, and {other!r} in {names[1]}"


def manifest_hashes(manifest: Manifest, planned: Episode) -> Iterator[str]:
    """An id ends in the hash of its entry in the plan, unless a bundle blanked part of that."""
    if manifest.config_hash != hash_value(manifest.config):
        yield "the manifest's config has changed since the run began"
    if not planned.episode_id.endswith(entry_hash(planned)) and REMOVED not in str(planned):
        yield "its entry in the plan has changed since its id was made"


def against_plan(record: Identity, name: str, planned: Episode) -> Iterator[str]:
    shared = Episode.model_fields.keys() & type(record).model_fields.keys()
    one, other = (each.model_dump(include=shared) for each in (record, planned))
    yield from differences((name, "the plan"), one, other)


def row_against_meta(row: Row, meta: Meta) -> Iterator[str]:
    outcome = set(RolloutOutcome.model_fields)
    yield from differences(
        ("the row", "meta.json"),
        row.model_dump(include=outcome) | (row.model_extra or {}),
        meta.model_dump(include=outcome) | as_row_fields(meta.reported),
    )


def row_alone(row: Row, rules: ScoringRules) -> Iterator[str]:
    if rules.detector_name not in (None, row.detector):
        yield f"detector is {row.detector!r} in the row, and {rules.detector_name!r} in the config"
    failed = row.status == "error"
    if failed != (row.error is not None) or failed != (row.end_reason == "error"):
        yield f"status {row.status!r} doesn't fit error {row.error!r} and end {row.end_reason!r}"
    scores = row.model_dump(include=set(Scores.model_fields) - {"detector"}, exclude_none=True)
    if failed:
        yield from (f"an error has no scores, yet {name} is {scores[name]!r}" for name in scores)
    elif not row.has_trace:
        reported = {"verdict": "SUCCESS" if row.reported_success else "FAILURE"}
        yield from differences(("the row", "what was imported"), scores, reported)


def arrays(trace: Trace) -> Iterator[str]:
    """Only arrays that pass can be replayed and scored."""
    steps = len(np.atleast_1d(trace.actions))
    rows, bodies = steps + 1, trace.body_names.size
    number, flag, text, whole = "float64", "bool", "str", "int"
    layouts = {
        "actions": (number, steps, 7),
        "eef": (number, rows, 3),
        "eef_quat": (number, rows, 4),
        "gripper_qpos": (number, rows, 2),
        "body_names": (text, bodies),
        "body_movable": (flag, bodies),
        "body_pos": (number, rows, bodies, 3),
        "body_quat": (number, rows, bodies, 4),
        "finger_contact": (flag, rows, bodies, 2),
        "old_goal": (flag, rows),
        "new_goal": (flag, rows),
        "query_steps": (whole, trace.query_steps.size),
        "belief_phrase": (text, rows),
        "belief_position": (number, rows, 3),
        "belief_measured": (flag, rows),
        "belief_overruled": (flag, rows),
        "final_state": (number, trace.final_state.size),
    }
    if trace.states is not None or trace.target_rotations is not None:
        kept = steps // STATE_INTERVAL + 1
        layouts["states"] = (number, kept, trace.final_state.size)
        layouts["target_rotations"] = (number, kept, 3, 3)
    for name, (kind, *shape) in layouts.items():
        array = getattr(trace, name)
        if array is None:
            yield f"{name} is missing from traj.npz"
        elif array.shape != tuple(shape) or not array.dtype.name.startswith(kind):
            yield (
                f"{name} is {array.dtype.name} {array.shape}, "
                f"where {steps} actions call for {kind} {tuple(shape)}"
            )
        elif kind == number and name not in OPTIONAL_VALUES and not np.isfinite(array).all():
            yield f"{name} holds a value that is not finite"


def turns(meta: Meta, trace: Trace) -> Iterator[str]:
    """Only turns that pass can be judged."""
    rows, earlier = len(trace.eef), len(meta.earlier_turns)
    if len(meta.earlier_times) != earlier:
        yield f"meta.json has times for {len(meta.earlier_times)} of {earlier} earlier switch(es)"
    for name, columns in (("earlier_goals", earlier), ("wide_goals", 2 if meta.wide_on else 0)):
        array = vars(trace)[name]
        found = None if array is None else (array.dtype.name, array.shape)
        if found != (("bool", (rows, columns)) if columns else None):
            yield f"{name} is {found}, where the plan calls for {columns} column(s) of bool"
    steps = [*(time.step for time in meta.earlier_times), meta.swap_step]
    for step in steps:
        if not 0 <= (step or 0) <= trace.n_steps:
            yield f"swap_step is {step}, outside its {trace.n_steps} steps"
    in_order = sorted(steps, key=lambda step: rows if step is None else step)
    if steps != in_order:
        yield f"its switches fired out of order, at {steps}"


def ending(meta: Meta, trace: Trace) -> Iterator[str]:
    if any(goal_track.held[0] for goal_track in tracked_goals(meta, trace)):
        yield "a goal held before the first action"
    steps, reason = _end_by_goals(meta, trace)
    if steps > _step_limit(meta):
        steps, reason = _step_limit(meta), "max_steps"
    finished_early = meta.end_reason not in LOOP_REASONS and trace.n_steps < steps
    was_to_run_on = meta.on_old_goal == "continue" and meta.end_reason != UNUSABLE_OUTPUT
    if finished_early and was_to_run_on and meta.swap_step is None:
        yield "it ended before its last switch, though it was to run on"
    if not finished_early and (trace.n_steps, meta.end_reason) != (steps, reason):
        yield (
            f"it ended after {trace.n_steps} steps by {meta.end_reason}, but by the replay it "
            f"ends after {steps} by {reason}"
        )


def _step_limit(meta: Meta) -> int:
    """A turn that came too late for the budget of the one before can't renew it."""
    limit = meta.max_steps
    for time in meta.turn_times if meta.fresh_budget else ():
        if time.step is not None and time.step < limit:
            limit = time.step + meta.max_steps
    return limit


def _end_by_goals(meta: Meta, trace: Trace) -> tuple[int, str]:
    old = first_step(trace.old_goal) if meta.on_old_goal == "end" or not meta.new_goal else None
    new = first_step(trace.new_goal) if meta.on_new_goal == "end" else None
    if new is not None and (old is None or new <= old):
        return new + 1 + meta.post_done, "new_goal"
    if old is None:
        return _step_limit(meta), "max_steps"
    return (old + 1, "old_goal") if meta.new_goal else (old + 1 + meta.post_done, "task_goal")


def swap(meta: Meta, trace: Trace, rules: ScoringRules) -> Iterator[str]:
    """A schedule is asked before each action or finish, once the turn before it has fired."""
    asked = trace.n_steps + (meta.end_reason not in LOOP_REASONS)
    times, tracked, queries = (
        meta.turn_times,
        tracked_goals(meta, trace),
        trace.query_steps.tolist(),
    )
    triggers = [(rules.schedule_name, rules.swap), *map(_trigger, rules.swap.get("then", []))]
    if not times and (meta.swap_step, meta.swap_step_effective) != (None, None):
        yield f"swap_step is {meta.swap_step}, but the episode has no switch"
    if times and len(times) != len(triggers):
        yield f"it has {len(times)} switch(es), and the config {len(triggers)}"
        return
    for index, (turn, time) in enumerate(zip(meta.planned_turns, times, strict=True)):
        is_last = index == len(times) - 1
        field = "swap_step" if is_last else f"the step of switch {index + 1}"
        since = times[index - 1].step if index else 0
        rows = range(0) if since is None else range(since + bool(index), asked)
        due = _due(*triggers[index], turn.planned_step, tracked[index], since or 0, trace, rules)
        expected = time.step if due is None else next((k for k in rows if due[k]), None)
        if time.step != expected:
            yield f"{field} is {time.step}, but by the replay the schedule fires at {expected}"
        if time.step is None:
            fresh = []
        else:
            if meta.sends != "nothing" and meta.queue == "flush" and time.step not in queries:
                yield f"the queue was flushed at step {time.step}, yet the policy wasn't asked then"
            until = None if is_last else times[index + 1].step
            fresh = [k for k in queries if k >= time.step and (until is None or k < until)]
        is_false = time.heard is not None and (meta.sends != "new" or time.heard not in fresh)
        if is_false and not meta.latency:  # `delays.py` checks the others.
            field = "swap_step_effective" if is_last else f"the step that heard switch {index + 1}"
            yield f"{field} is {time.heard}, where no query had the new text"


def _trigger(turn: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """An entry of `swap.then`, as a schedule's name and settings."""
    names = {"step": "at_step", "distance": "on_distance", "on_grasp": "on_grasp"}
    given = (name for key, name in names.items() if turn.get(key) is not None)
    return next(given, "after_goal"), turn


def _due(
    schedule: str | None,
    settings: dict[str, Any],
    planned_step: int | None,
    before: TrackedGoal,
    since: int,
    trace: Trace,
    rules: ScoringRules,
) -> list[bool] | None:
    """Whether the schedule would fire at each row; None for a user's own schedule.

    `before` has been in force since the row `since`.
    """
    rows = range(len(trace.eef))
    match schedule, before.subject:
        case None, _:
            return None
        case "at_step" | "at_steps" | "hold" | "placebo" | "from_start", _:
            return [planned_step is not None and row >= planned_step for row in rows]
        case "on_distance", str(name):
            return [gap < settings["distance"] for gap in gaps(trace, name)]
        case "on_grasp", str(name):
            states = zip(rises(trace, name), fingers_on(trace, name), strict=True)
            return [rise >= rules.lift and fingers == 2 for rise, fingers in states]
        case "after_goal", _:
            reached = next((row for row in rows[since:] if before.held[row]), len(rows))
            return [row >= reached + (settings["delay"] or 0) for row in rows]
    return [False for _ in rows]


def shared_prefix(meta: Meta, trace: Trace, parent: Trace) -> Iterator[str]:
    """An arm of a counterfactual takes its hold episode's actions until the schedule fires."""
    first = meta.turn_times[0].step if meta.turn_times else None
    if not np.array_equal(trace.actions[:first], parent.actions[:first]):
        yield f"before the switch, its actions aren't those of its parent {meta.parent_id}"
