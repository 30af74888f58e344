"""A row's scores, worked out a second time from docs/definitions.md.

The scoring has its own code for all of this. Sharing any would let one mistake pass both.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.records.episode import Trace
from galahad.records.schema import Meta
from galahad.tasks.goals import Goal

DETECTORS = {
    f"galahad.scoring.detectors.{name.title()}": name
    for name in ("predicate", "settled", "geometric")
}
"""The detectors that the audit knows, by the `_target_` that a config gives."""
DISTANCE_FIELDS = (
    *("separation", "d_A_at_swap", "min_dA_post", "min_dB_post"),
    *("approaching", "rerouted", "min_height_above_B"),
)


@dataclass(frozen=True)
class Rules:
    """The part of a run's config that its scores depend on."""

    detector: dict[str, Any]
    swap: dict[str, Any]
    near: float
    lift: float
    approach_steps: int
    approach_gain: float

    @property
    def detector_name(self) -> str | None:
        """None for a user's own detector."""
        return DETECTORS.get(self.detector["_target_"])


def first_step(held: np.ndarray) -> int | None:
    """The index of the first action after which a goal held."""
    return next((step for step, holds in enumerate(held[1:]) if holds), None)


def lateral(first: np.ndarray, second: np.ndarray) -> float:
    return math.dist(first[:2], second[:2])


def gaps(trace: Trace, name: str) -> list[float]:
    """The lateral distance from the hand to an object, at each row."""
    return [lateral(*pair) for pair in zip(trace.eef, trace.path_of(name), strict=True)]


def rises(trace: Trace, name: str) -> list[float]:
    heights = trace.path_of(name)[:, 2].tolist()
    return [height - heights[0] for height in heights]


def fingers_on(trace: Trace, name: str) -> list[int]:
    """How many fingers touch a body, at each row."""
    return trace.finger_contact[:, trace.body_index(name)].sum(axis=1).tolist()


def work_out(meta: Meta, trace: Trace, rules: Rules, claimed: tuple[Any, Any]) -> dict[str, Any]:
    """Every score but `detector`.

    `claimed` is the row's success of the old and the new goal. It stands in only for a user's
    own detector, so that the verdict can still be checked against it.
    """
    old, new = claimed if rules.detector_name is None else _successes(meta, trace, rules)
    scores = {
        "success_old_goal": old,
        "success_new_goal": new,
        "t_old_goal": first_step(trace.old_goal),
        "t_new_goal": first_step(trace.new_goal),
        "lift_A": max(rises(trace, meta.A)) if meta.A else None,
        "lift_B": max(rises(trace, meta.B)) if meta.B else None,
        "grip_cmd_max": max(trace.actions[:, 6].tolist(), default=None),
        "n_steps": len(trace.actions),
        **dict.fromkeys(DISTANCE_FIELDS),
        **_distances(meta, trace, rules),
        **_battery(meta, trace, rules),
    }
    return scores | {"verdict": _verdict(meta, trace, rules, scores)}


def _pair(meta: Meta) -> tuple[str, str] | None:
    """A and B, where they are two objects."""
    return (meta.A, meta.B) if meta.A and meta.B and meta.A != meta.B else None


def _distances(meta: Meta, trace: Trace, rules: Rules) -> dict[str, Any]:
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
        found["rerouted"] = nearest_b < rules.near and nearest_b < nearest_a
    heights = (trace.eef[:, 2] - trace.path_of(b)[:, 2]).tolist()
    over_b = [heights[row] for row in range(swap, len(to_b)) if to_b[row] < rules.near]
    return found | {"min_height_above_B": min(over_b, default=None)}


def _battery(meta: Meta, trace: Trace, rules: Rules) -> dict[str, bool | None]:
    """These are defined only where one object was asked for from the first step to the last."""
    found: dict[str, bool | None] = dict.fromkeys(("reached", "obeyed_name", "grasped_named"))
    from_start = meta.sends == "new" and meta.swap_step == 0
    named = meta.A if meta.new_goal is None else meta.B if from_start else None
    if named is None:
        return found
    nearest = {name: min(gaps(trace, name)) for name in trace.body_names[trace.body_movable]}
    distractors = nearest.keys() - meta.owners.values()
    if meta.new_goal is None and distractors:
        found["reached"] = all(nearest[named] < nearest[name] for name in distractors)
    if meta.A and named != meta.A:
        found["obeyed_name"] = nearest[named] < rules.near and nearest[named] < nearest[meta.A]
    return found | {"grasped_named": _grasp_begins(trace, named, 0, rules.lift)}


def _successes(meta: Meta, trace: Trace, rules: Rules) -> tuple[bool | None, bool | None]:
    old = _detect(meta.old_goal, trace.old_goal, meta, trace, rules)
    new = _detect(meta.new_goal, trace.new_goal, meta, trace, rules) if meta.new_goal else None
    too_soon = rules.detector_name == "settled" and meta.end_reason == "old_goal"
    return None if too_soon else old, new


def _detect(goal: Goal, held: np.ndarray, meta: Meta, trace: Trace, rules: Rules) -> bool:
    settings = rules.detector
    if rules.detector_name == "predicate":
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


def _grasp_begins(trace: Trace, name: str, swap: int, lift: float) -> bool:
    was_free = False
    for rise, fingers in zip(
        rises(trace, name)[swap:], fingers_on(trace, name)[swap:], strict=True
    ):
        if was_free and rise >= lift and fingers == 2:
            return True
        was_free = was_free or rise < lift or fingers == 0
    return False


def _verdict(meta: Meta, trace: Trace, rules: Rules, scores: dict[str, Any]) -> str:
    if meta.new_goal is None:
        return "SUCCESS" if scores["success_old_goal"] else "FAILURE"
    swap, t_new = meta.swap_step, scores["t_new_goal"]
    if swap is None or (t_new is not None and t_new < swap):
        return "NOT_SWAPPED"
    if scores["success_new_goal"]:
        return "COMPLETED_B"
    if (pair := _pair(meta)) is None:
        return "KEPT_A" if scores["success_old_goal"] else "NEITHER"
    a, b = pair
    if _grasp_begins(trace, b, swap, rules.lift):
        return "GRASPED_B"
    nearest_a = scores["min_dA_post"]
    went_to_a = nearest_a < rules.near <= scores["d_A_at_swap"]
    kept = (
        scores["success_old_goal"]
        or _grasp_begins(trace, a, swap, rules.lift)
        or fingers_on(trace, a)[-1] == 2
        or (went_to_a and nearest_a <= scores["min_dB_post"])
    )
    return "KEPT_A" if kept else "NEITHER"
