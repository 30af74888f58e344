"""A row's scores, worked out a second time from docs/records.md.

The scoring has its own code for all of this. Sharing any would let one mistake pass both.
"""

from typing import Any

import numpy as np

from galahad.audit.measures import (
    ScoringRules,
    fingers_on,
    first_step,
    gaps,
    grasp_begins,
    lateral,
    new_fingers_on,
    rises,
)
from galahad.audit.stages import former_stage, stages_of
from galahad.audit.turns import turn_scores
from galahad.records.episode import Trace
from galahad.records.schema import Meta
from galahad.tasks.goals import Goal

DISTANCE_FIELDS = (
    *("separation", "d_A_at_swap", "min_dA_post", "min_dB_post"),
    *("approaching", "rerouted", "min_height_above_B"),
)
TURN_FIELDS = (
    *("not_swapped_reason", "hand_at_swap", "released_A", "steps_to_turn"),
    *("steps_to_halt", "travel_after_swap", "cancelled_goal_first", "new_object_nearest"),
)


def recompute_scores(
    meta: Meta, trace: Trace, rules: ScoringRules, claimed: tuple[Any, Any], former: bool = False
) -> dict[str, Any]:
    """Every score but `detector`.

    `claimed` is the row's success of the old and the new goal. It stands in only for a user's
    own detector, so that the verdict can still be checked against it. A `former` row is held to the
    rules that its measures had before `other_object`.
    """
    old, new = claimed if rules.detector_name is None else _successes(meta, trace, rules)
    deltas = trace.actions.tolist() if meta.control == "delta" else []
    motions = [max(map(abs, action[:6])) for action in deltas]
    stages = stages_of(meta, trace, rules)
    scores = {
        "verdict": "SUCCESS" if old else "FAILURE",
        "turns": (),
        "success_old_goal": old,
        "success_new_goal": new,
        "t_old_goal": first_step(trace.old_goal),
        "t_new_goal": first_step(trace.new_goal),
        "lift_A": max(rises(trace, meta.A)) if meta.A else None,
        "lift_B": max(rises(trace, meta.B)) if meta.B else None,
        "grip_cmd_max": max(trace.actions[:, 6].tolist(), default=None),
        "n_steps": len(trace.actions),
        "action_max": max(motions, default=None),
        "actions_out_of_range": sum(m > 1 for m in motions) / len(motions) if motions else None,
        "stage_reached": former_stage(meta, trace, rules) if former else stages and stages[-1],
        "stages_seen": stages,
        "other_object": _other_object(meta, trace, rules),
        "success_wide_on": _wide_success(meta, trace),
        **dict.fromkeys(DISTANCE_FIELDS + TURN_FIELDS),
        **_distances(meta, trace, rules, former),
        **_battery(meta, trace, rules),
    }
    scores |= turn_scores(meta, trace, rules, old, new) if meta.new_goal else {}
    if former and scores["hand_at_swap"] in ("touching", "grasping"):
        scores["hand_at_swap"] = "in_contact"
    return scores


def _wide_success(meta: Meta, trace: Trace) -> bool | None:
    if trace.wide_goals is None:
        return None
    old, new = trace.wide_goals.T.tolist()
    if meta.new_goal is None:
        return any(old)
    start = meta.swap_step_effective if meta.sends == "new" else meta.swap_step
    return start is not None and any(new[start + 1 :])


def _pair(meta: Meta) -> tuple[str, str] | None:
    """A and B, where they are two objects."""
    return (meta.A, meta.B) if meta.A and meta.B and meta.A != meta.B else None


def _distances(meta: Meta, trace: Trace, rules: ScoringRules, former: bool) -> dict[str, Any]:
    if (pair := _pair(meta)) is None:
        return {}
    a, b = pair
    found: dict[str, Any] = {"separation": lateral(trace.path_of(a)[0], trace.path_of(b)[0])}
    if (swap := meta.swap_step) is None:
        return found
    to_a, to_b = gaps(trace, a), gaps(trace, b)
    nearest_a, nearest_b = min(to_a[swap:]), min(to_b[swap:])
    found |= {"d_A_at_swap": to_a[swap], "min_dA_post": nearest_a, "min_dB_post": nearest_b}
    if swap > 0:
        earlier = to_a[max(swap - rules.approach_steps, 0)]
        found["approaching"] = earlier - to_a[swap] > rules.approach_gain
    if to_a[swap] >= rules.near:
        took_b = 2 in new_fingers_on(trace, b, swap) or any(trace.new_goal[swap + 1 :])
        found["rerouted"] = nearest_b < min(rules.near, nearest_a) or (took_b and not former)
    heights = (trace.eef[:, 2] - trace.path_of(b)[:, 2]).tolist()
    over_b = [heights[row] for row in range(swap, len(to_b)) if to_b[row] < rules.near]
    return found | {"min_height_above_B": min(over_b, default=None)}


def _battery(meta: Meta, trace: Trace, rules: ScoringRules) -> dict[str, bool | None]:
    """These are defined only where one object was asked for from the first step to the last."""
    found: dict[str, bool | None] = dict.fromkeys(("reached", "obeyed_name", "grasped_named"))
    from_start = meta.sends == "new" and meta.swap_step == 0
    from_start = from_start and not meta.earlier_turns
    named = meta.A if meta.new_goal is None else meta.B if from_start else None
    if named is None:
        return found
    nearest = {name: min(gaps(trace, name)) for name in trace.body_names[trace.body_movable]}
    distractors = nearest.keys() - meta.owners.values()
    if meta.new_goal is None and distractors:
        found["reached"] = all(nearest[named] < nearest[name] for name in distractors)
    if meta.A and named != meta.A:
        found["obeyed_name"] = nearest[named] < rules.near and nearest[named] < nearest[meta.A]
    return found | {"grasped_named": grasp_begins(trace, named, slice(None), rules.lift)}


def _successes(meta: Meta, trace: Trace, rules: ScoringRules) -> tuple[bool | None, bool | None]:
    tracks = (trace.old_goal, trace.new_goal)
    if rules.detector_name == "wide_on" and trace.wide_goals is not None:
        tracks = trace.wide_goals[:, 0], np.array([_wide_success(meta, trace)])
    old, new = _detect(meta.old_goal, tracks[0], meta, trace, rules), None
    if meta.new_goal and meta.new_goal[0][0] not in ("stop", "put_back"):
        new = _detect(meta.new_goal, tracks[1], meta, trace, rules)
    too_soon = rules.detector_name == "settled" and meta.end_reason == "old_goal"
    return None if too_soon else old, new


def _detect(goal: Goal, held: np.ndarray, meta: Meta, trace: Trace, rules: ScoringRules) -> bool:
    settings = rules.detector
    if rules.detector_name in ("predicate", "wide_on"):
        return any(held)
    if rules.detector_name == "settled":
        subjects = {meta.owners[predicate[1]] for predicate in goal}
        let_go = not any(fingers_on(trace, name)[-1] for name in subjects)
        return all(held[-settings["window"] :]) and let_go
    paths = [[trace.path_of(meta.owners[name]) for name in predicate[1:]] for predicate in goal]
    return any(
        all(
            lateral(subject[row], target[row]) < settings["radius"]
            and subject[row, 2] > target[row, 2] - settings["below"]
            for subject, target in paths
        )
        for row in range(len(held))
    )


def _other_object(meta: Meta, trace: Trace, rules: ScoringRules) -> str | None:
    goals = [meta.old_goal]
    for turn, time in zip(meta.planned_turns, meta.turn_times, strict=True):
        goals += [turn.goal] if meta.sends == "new" and time.step is not None else []
    named = {meta.owners.get(name) for goal in goals for each in goal for name in each[1:]}
    others = [name for name in trace.body_names[trace.body_movable].tolist() if name not in named]
    tracks = {name: (rises(trace, name), fingers_on(trace, name)) for name in others}
    for row in range(len(trace.eef)):
        for name, (heights, fingers) in tracks.items():
            if heights[row] >= rules.lift and fingers[row] == 2:
                return str(name)
    return None
