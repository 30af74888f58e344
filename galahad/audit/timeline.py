"""Whether an episode swapped and ended when its plan says that it must have."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from galahad.audit.measures import Rules, fingers_on, first_step, gaps, rises
from galahad.audit.turns import Aim, aims_of
from galahad.records.episode import Trace
from galahad.records.schema import UNUSABLE_OUTPUT, Meta

LOOP_REASONS = ("new_goal", "old_goal", "task_goal", "max_steps")
"""Any other reason for an end is the policy's own."""


def ending(meta: Meta, trace: Trace) -> Iterator[str]:
    if any(aim.held[0] for aim in aims_of(meta, trace)):
        yield "a goal held before the first action"
    steps, reason = _end_by_goals(meta, trace)
    if steps > _step_limit(meta):
        steps, reason = _step_limit(meta), "max_steps"
    finished_early = meta.end_reason not in LOOP_REASONS and trace.n_steps < steps
    was_to_run_on = meta.on_old_goal == "continue" and meta.end_reason != UNUSABLE_OUTPUT
    if finished_early and was_to_run_on and meta.swap_step is None:
        yield "it ended before its last turn, though it was to run on"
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


def swap(meta: Meta, trace: Trace, rules: Rules) -> Iterator[str]:
    """A schedule is asked before each action or finish, once the turn before it has fired."""
    asked = trace.n_steps + (meta.end_reason not in LOOP_REASONS)
    times, aims, queries = meta.turn_times, aims_of(meta, trace), trace.query_steps.tolist()
    triggers = [(rules.schedule_name, rules.swap), *map(_trigger, rules.swap.get("then", []))]
    if not times and (meta.swap_step, meta.swap_step_effective) != (None, None):
        yield f"swap_step is {meta.swap_step}, but the episode has no turn"
    if times and len(times) != len(triggers):
        yield f"it has {len(times)} turn(s), and the config {len(triggers)}"
        return
    for index, (turn, time) in enumerate(zip(meta.planned_turns, times, strict=True)):
        is_last = index == len(times) - 1
        field = "swap_step" if is_last else f"the step of turn {index + 1}"
        since = times[index - 1].step if index else 0
        rows = range(0) if since is None else range(since + bool(index), asked)
        due = _due(*triggers[index], turn.planned_step, aims[index], since or 0, trace, rules)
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
        if time.heard is not None and (meta.sends != "new" or time.heard not in fresh):
            field = "swap_step_effective" if is_last else f"the step that heard turn {index + 1}"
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
    before: Aim,
    since: int,
    trace: Trace,
    rules: Rules,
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
        yield f"before the swap, its actions aren't those of its parent {meta.parent_id}"
