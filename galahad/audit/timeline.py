"""Whether an episode swapped and ended when its plan says that it must have."""

from collections.abc import Iterator

from galahad.audit.outcomes import first_step
from galahad.records.episode import Trace
from galahad.records.schema import Meta

LOOP_REASONS = ("new_goal", "old_goal", "task_goal", "max_steps")
"""Any other reason for an end is the policy's own."""


def ending(meta: Meta, trace: Trace) -> Iterator[str]:
    if trace.old_goal[0] or trace.new_goal[0]:
        yield "a goal held before the first action"
    steps, reason = _end_by_goals(meta, trace)
    reasons = {reason} if steps <= meta.max_steps else {"max_steps"}
    if steps >= meta.max_steps:
        steps, reasons = meta.max_steps, {reason, "max_steps"}
    finished_early = meta.end_reason not in LOOP_REASONS and trace.n_steps <= steps
    if not finished_early and (trace.n_steps != steps or meta.end_reason not in reasons):
        yield (
            f"it ended after {trace.n_steps} steps by {meta.end_reason}, but by the replay it "
            f"ends after {steps} by {' or '.join(sorted(reasons))}"
        )


def _end_by_goals(meta: Meta, trace: Trace) -> tuple[int, str]:
    old, new = first_step(trace.old_goal), first_step(trace.new_goal)
    if new is not None and (old is None or new <= old):
        return new + 1 + meta.post_done, "new_goal"
    if old is None:
        return meta.max_steps, "max_steps"
    return (old + 1, "old_goal") if meta.new_goal else (old + 1 + meta.post_done, "task_goal")


def swap(meta: Meta, trace: Trace) -> Iterator[str]:
    step, planned = meta.swap_step, meta.planned_step
    if planned is not None and step != planned and (step is not None or trace.n_steps > planned):
        yield f"swap_step is {step}, but the plan swaps at {planned}"
