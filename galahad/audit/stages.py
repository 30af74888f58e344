"""An episode's stages, worked out a second time from docs/records.md."""

import math
from collections.abc import Iterator

from galahad.audit.measures import ScoringRules, fingers_on, gaps, lateral, new_fingers_on, rises
from galahad.audit.turns import STATES, TrackedGoal, tracked_goals
from galahad.records.episode import Trace
from galahad.records.schema import STAGES, Meta


def _last_told(meta: Meta, trace: Trace) -> tuple[list[TrackedGoal], int] | None:
    """The goals up to the last that the policy was told, and its step. None if it has no stages."""
    goals = tracked_goals(meta, trace)
    if meta.sends != "new" or all(time.step is None for time in meta.turn_times):
        return goals[:1], 0
    return None if meta.swap_step is None or goals[-1].is_command else (goals, meta.swap_step)


def _has_moved(trace: Trace, first: int, row: int, rules: ScoringRules) -> bool:
    return math.dist(trace.eef[row], trace.eef[first]) > rules.near


def stages_of(meta: Meta, trace: Trace, rules: ScoringRules) -> tuple[str, ...] | None:
    if (told := _last_told(meta, trace)) is None:
        return None
    (*earlier, last), first = told
    is_fixture = all(each[0] in STATES for each in last.goal)
    found = []
    for predicate in last.goal:
        bodies, since = [meta.owners[name] for name in predicate[1:]], first
        if (predicate[0] in STATES and not is_fixture) or bodies[0] not in trace.body_names:
            continue
        for before in earlier[-1:]:
            named = [meta.owners.get(name) for each in before.goal for name in each[1:]]
            if predicate in before.goal:
                since = 0
            elif any(before.held) and bodies[0] in named:
                since = max(first, before.held.index(True))
        found.append(set(_stages_with(bodies, trace, since, rules)))
    possible = ["touched"] if is_fixture else STAGES
    seen = {stage for stage in possible if found and all(stage in each for each in found)}
    if any(_has_moved(trace, first, row, rules) for row in range(first, len(trace.eef))):
        seen.add("moved")
    if any(last.held[first:]):
        seen.add("operated" if is_fixture else "placed")
    return "still", *sorted(seen, key=STAGES.index)


def _stages_with(bodies: list[str], trace: Trace, since: int, rules: ScoringRules) -> Iterator[str]:
    """`bodies` are the target and, if it has one, its place."""
    target, *place = bodies
    path, heights, gap = trace.path_of(target), rises(trace, target), gaps(trace, target)
    fingers, new_fingers = fingers_on(trace, target), new_fingers_on(trace, target, since)
    goal = trace.path_of(place[0]) if place and place[0] in trace.body_names else None
    is_region = goal is None or not trace.body_movable[trace.body_index(place[0])]
    was_away, was_up, is_level, highest = False, False, True, -math.inf
    for row in range(since, len(path)):
        above, shift = trace.eef[row, 2] - path[row, 2], lateral(path[row], path[since])
        highest, was_away = max(highest, above), was_away or gap[row] >= rules.near
        is_level = is_level and abs(heights[row] - heights[since]) < 0.005
        is_up = heights[row] >= rules.lift
        if gap[row] < rules.near and (was_away or highest - above > rules.near):
            yield "approached"
        if new_fingers[row]:
            yield from ("approached", "touched")
            if is_level and shift > rules.near:
                yield "pushed"
        if new_fingers[row] == 2:
            yield from ("grasped", "lifted") if is_up else ("grasped",)
        was_up = was_up or (is_up and fingers[row] == 2)
        is_far = is_region and new_fingers[row] == 2 and shift > 2 * rules.near
        if goal is not None:
            is_far |= 2 * lateral(path[row], goal[row]) <= lateral(path[since], goal[since])
        if was_up and fingers[row] == 2 and is_far:
            yield "carried"


def former_stage(meta: Meta, trace: Trace, rules: ScoringRules) -> str | None:
    """`stage_reached` in a row that has no `stages_seen`, which took every goal for a placing."""
    if (told := _last_told(meta, trace)) is None:
        return None
    (*_, last), first = told
    rows = range(first, len(trace.eef))
    moved = [row for row in rows if _has_moved(trace, first, row, rules)]
    seen = {"placed" if any(last.held[first:]) else "moved" if moved else "still"}
    for _, *names in last.goal:
        target, *place = (meta.owners[name] for name in names)
        if target not in trace.body_names:
            continue
        path, heights, gap = trace.path_of(target), rises(trace, target), gaps(trace, target)
        fingers = fingers_on(trace, target)
        goal = trace.path_of(place[0]) if place and place[0] in trace.body_names else None
        seen.update("approached" for row in moved if gap[row] < rules.near)
        seen.update(("touched", "grasped")[fingers[row] - 1] for row in rows if fingers[row])
        for row in (row for row in rows if fingers[row] == 2 and heights[row] >= rules.lift):
            if goal is None:
                far = lateral(path[row], path[0]) > 2 * rules.near
            else:
                far = 2 * lateral(path[row], goal[row]) <= lateral(path[0], goal[0])
            seen.add("carried" if far else "lifted")
    return max(seen, key=STAGES.index)
