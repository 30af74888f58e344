"""A row's `stage_reached`, worked out a second time from docs/definitions.md."""

import math
from collections.abc import Iterator

from galahad.audit.measures import Rules, fingers_on, gaps, lateral, rises
from galahad.records.episode import Trace
from galahad.records.schema import STAGES, Meta


def furthest_stage(meta: Meta, trace: Trace, rules: Rules) -> str | None:
    steps = [*(time.step for time in meta.earlier_times), meta.swap_step]
    if meta.sends != "new" or not meta.new_goal or steps.count(None) == len(steps):
        goal, held, first = meta.old_goal, trace.old_goal, 0
    elif meta.swap_step is not None:
        goal, held, first = meta.new_goal, trace.new_goal, meta.swap_step
    else:
        return None
    if goal[0][0] in ("stop", "put_back"):
        return None
    if any(held[first:]):
        return "placed"
    seen = {"still"}
    if any(math.dist(hand, trace.eef[first]) > rules.near for hand in trace.eef[first:]):
        seen.add("moved")
    for predicate in goal:
        bodies = [meta.owners[name] for name in predicate[1:]]
        if bodies[0] in trace.body_names:
            seen.update(_stages_with(bodies, trace, first, rules))
    return next(stage for stage in reversed(STAGES) if stage in seen)


def _stages_with(bodies: list[str], trace: Trace, first: int, rules: Rules) -> Iterator[str]:
    """`bodies` are the target and, if it has one, its place."""
    target, *place = bodies
    for hand, gap in zip(trace.eef[first:], gaps(trace, target)[first:], strict=True):
        if gap < rules.near < math.dist(hand, trace.eef[first]):
            yield "approached"
    path, fingers, heights = trace.path_of(target), fingers_on(trace, target), rises(trace, target)
    goal = trace.path_of(place[0]) if place and place[0] in trace.body_names else None
    for row in range(first, len(path)):
        if fingers[row]:
            yield "grasped" if fingers[row] == 2 else "touched"
        if fingers[row] == 2 and heights[row] >= rules.lift:
            if goal is None:
                far = lateral(path[row], path[0]) > 2 * rules.near
            else:
                far = 2 * lateral(path[row], goal[row]) <= lateral(path[0], goal[0])
            yield "carried" if far else "lifted"
