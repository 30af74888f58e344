"""Whether an episode swapped and ended when its plan says that it must have."""

from collections.abc import Iterator

import numpy as np

from galahad.audit.outcomes import Rules, fingers_on, first_step, gaps, rises
from galahad.records.episode import Trace
from galahad.records.schema import Meta

LOOP_REASONS = ("new_goal", "old_goal", "task_goal", "max_steps")
"""Any other reason for an end is the policy's own."""


def ending(meta: Meta, trace: Trace) -> Iterator[str]:
    if trace.old_goal[0] or trace.new_goal[0]:
        yield "a goal held before the first action"
    steps, reason = _end_by_goals(meta, trace)
    if steps > meta.max_steps:
        steps, reason = meta.max_steps, "max_steps"
    finished_early = meta.end_reason not in LOOP_REASONS and trace.n_steps < steps
    if not finished_early and (trace.n_steps, meta.end_reason) != (steps, reason):
        yield (
            f"it ended after {trace.n_steps} steps by {meta.end_reason}, but by the replay it "
            f"ends after {steps} by {reason}"
        )


def _end_by_goals(meta: Meta, trace: Trace) -> tuple[int, str]:
    old, new = first_step(trace.old_goal), first_step(trace.new_goal)
    if new is not None and (old is None or new <= old):
        return new + 1 + meta.post_done, "new_goal"
    if old is None:
        return meta.max_steps, "max_steps"
    return (old + 1, "old_goal") if meta.new_goal else (old + 1 + meta.post_done, "task_goal")


def swap(meta: Meta, trace: Trace, rules: Rules) -> Iterator[str]:
    """A schedule is asked before each action, and before a policy's finish."""
    asked = trace.n_steps + (meta.end_reason not in LOOP_REASONS)
    step, due = meta.swap_step, _due(meta, trace, rules)
    if due is not None and step != (expected := next((k for k in range(asked) if due[k]), None)):
        yield f"swap_step is {step}, but by the replay the schedule fires at {expected}"
    queries, effective = trace.query_steps.tolist(), meta.swap_step_effective
    if (
        step is not None
        and meta.sends != "nothing"
        and meta.queue == "flush"
        and step not in queries
    ):
        yield f"the queue was flushed at step {step}, yet the policy wasn't asked then"
    under_new_text = [k for k in queries if step is not None and k >= step and meta.sends == "new"]
    if effective is not None and effective not in under_new_text:
        yield f"swap_step_effective is {effective}, where no query had the new text"


def _due(meta: Meta, trace: Trace, rules: Rules) -> list[bool] | None:
    """Whether the schedule would fire at each row; None for a user's own schedule."""
    rows = range(len(trace.eef))
    match rules.swap["_target_"].removeprefix("galahad.experiment.schedules."), meta.A:
        case "AtStep" | "Hold" | "Placebo" | "FromStart", _:
            return [row == meta.planned_step for row in rows]
        case "OnDistance", str(name):
            return [gap < rules.swap["distance"] for gap in gaps(trace, name)]
        case "OnGrasp", str(name):
            states = zip(rises(trace, name), fingers_on(trace, name), strict=True)
            return [rise >= rules.lift and fingers == 2 for rise, fingers in states]
        case "NoSwap", _:
            return [False for _ in rows]
    return None


def shared_prefix(meta: Meta, trace: Trace, parent: Trace) -> Iterator[str]:
    """An arm of a counterfactual takes its hold episode's actions until the schedule fires."""
    if not np.array_equal(trace.actions[: meta.swap_step], parent.actions[: meta.swap_step]):
        yield f"before the swap, its actions aren't those of its parent {meta.parent_id}"
