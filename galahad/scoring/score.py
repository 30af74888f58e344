"""From a recorded episode to its row, and from a run folder to its rows scored again."""

import copy
from typing import Any

import numpy as np

from galahad.config.settings import Thresholds
from galahad.errors import InputError
from galahad.records.episode import Trace
from galahad.records.migration import as_row_fields
from galahad.records.run import Run
from galahad.records.schema import (
    FORMAT_VERSION,
    Identity,
    Meta,
    RolloutOutcome,
    Row,
    Scores,
    TurnScore,
    Verdict,
)
from galahad.scoring import metrics
from galahad.scoring.detectors import Detector, GoalTrack
from galahad.scoring.stages import stages_seen
from galahad.scoring.verdicts import judge_turns, turn_segments
from galahad.tasks.goals import Goal, command_of

DAMAGED = "Its files were damaged when it was scored again. Resume the run, then rescore it."


def make_row(meta: Meta, scores: Scores, checksum: str) -> Row:
    shared = {name: value for name, value in meta if name in Row.model_fields}
    own = dict(scores) | {"checksum": checksum, "format_version": FORMAT_VERSION}
    return Row.model_validate(shared | own | as_row_fields(meta.reported))


def score(meta: Meta, trace: Trace | None, detector: Detector, thresholds: Thresholds) -> Scores:
    """An episode's scores. One that ended in an error has none, and so no verdict."""
    if meta.status == "ok" and not meta.has_trace:
        verdict: Verdict = "SUCCESS" if meta.reported_success else "FAILURE"
        return Scores(detector=detector.name, verdict=verdict)
    if trace is None or meta.status == "error":
        return Scores(detector=detector.name)

    old, new = _detected(meta, trace, detector)
    A, B, named = meta.A, meta.B, metrics.named_object(meta, meta.swap_step)
    motions = np.abs(trace.actions[:, :-1]).max(axis=1)
    has_deltas = trace.n_steps and meta.control == "delta"
    stages = stages_seen(meta, trace, thresholds)
    fields: dict[str, Any] = {
        "verdict": "SUCCESS" if old else "FAILURE",
        "turns": (),
        "success_old_goal": old,
        "success_wide_on": _success_wide_on(meta, trace),
        "t_old_goal": metrics.first_step(trace.old_goal),
        "t_new_goal": metrics.first_step(trace.new_goal),
        "lift_A": float(metrics.rise_of(trace, A).max()) if A else None,
        "lift_B": float(metrics.rise_of(trace, B).max()) if B else None,
        "grip_cmd_max": float(trace.actions[:, -1].max()) if trace.n_steps else None,
        "action_max": float(motions.max()) if has_deltas else None,
        "actions_out_of_range": float((motions > 1).mean()) if has_deltas else None,
        "n_steps": trace.n_steps,
        "stage_reached": stages[-1] if stages else None,
        "stages_seen": stages,
        "other_object": metrics.other_object(meta, trace, thresholds),
        "reached": metrics.reached(meta, trace),
        "obeyed_name": metrics.obeyed_name(meta, meta.swap_step, trace, thresholds.near),
        "grasped_named": metrics.grasp_begun_after(trace, named, 0, thresholds) if named else None,
    }
    if A and B and A != B:
        fields |= metrics.distance_fields(trace, A, B, meta.swap_step, thresholds)
        if meta.swap_step is not None and fields["rerouted"] is False:
            # A bowl is held by its rim, which may be farther from its centre than `near`.
            fields["rerouted"] = metrics.took_up(trace, B, meta.swap_step)
    if meta.new_goal is not None:
        fields |= _turn_fields(meta, trace, (old, new), thresholds)
    return Scores(detector=detector.name, **fields)


def _detected(meta: Meta, trace: Trace, detector: Detector) -> tuple[bool | None, bool | None]:
    """The old and the new goal. A detector may be a user's, so it gets copies of the record."""
    found: list[bool | None] = []
    for column, goal in enumerate((meta.old_goal, meta.new_goal)):
        if goal is None or command_of(goal):
            found.append(None)
            continue
        held = (trace.old_goal, trace.new_goal)[column]
        wide = _wide_track(meta, trace, column)
        at_once = column == 0 and meta.end_reason == "old_goal"
        track = GoalTrack(goal, held, meta.owners, at_once, wide)
        result = detector.holds(*copy.deepcopy((track, trace)))
        found.append(None if result is None else bool(result))
    return found[0], found[1]


def _wide_track(meta: Meta, trace: Trace, column: int) -> np.ndarray | None:
    """The old or the new goal with a wider `on`. The new one counts only once it was asked for."""
    if trace.wide_goals is None:
        return None
    held = trace.wide_goals[:, column].copy()
    if column:
        heard = meta.swap_step_effective if meta.sends == "new" else meta.swap_step
        held[: None if heard is None else heard + 1] = False
    return held


def _success_wide_on(meta: Meta, trace: Trace) -> bool | None:
    held = _wide_track(meta, trace, column=int(meta.new_goal is not None))
    return None if held is None else bool(held.any())


def _turn_fields(
    meta: Meta, trace: Trace, detected: tuple[bool | None, bool | None], thresholds: Thresholds
) -> dict[str, Any]:
    turns = list(turn_segments(meta, trace))
    judged = judge_turns(turns, detected, thresholds)
    last, verdict, command = turns[-1], judged[-1].verdict, command_of(meta.new_goal)
    told = {"same": meta.instruction_A, "nothing": None}
    fields: dict[str, Any] = {
        "verdict": verdict,
        "not_swapped_reason": judged[-1].reason,
        "cancelled_goal_first": None if command else judged[-1].cancelled_goal_first,
        # A goal that was reached by ignoring a turn is no success.
        "success_new_goal": verdict == "COMPLETED_B"
        if command
        else detected[1] and verdict in ("COMPLETED_B", "NOT_SWAPPED"),
        "turns": tuple(
            TurnScore(
                **dict(time),
                instruction=told.get(meta.sends, turn.instruction),
                goal=turn.goal,
                success=result.verdict == "COMPLETED_B",
                verdict=result.verdict,
            )
            for turn, time, result in zip(meta.planned_turns, meta.turn_times, judged, strict=True)
        ),
    }
    if last.step is not None:
        fields["hand_at_swap"] = metrics.hand_at(last.trace, last.step, thresholds)
        fields["released_A"] = metrics.release_after(last.trace, last.step, thresholds)
    old = _bodies_of(last.old_goal, meta, trace)
    has_new_object = last.B not in (None, last.A)
    if last.step and not (command or command_of(last.old_goal)) and has_new_object:
        fields["new_object_nearest"] = metrics.nearest_object(trace, last.step, old) == last.B
    new = _bodies_of(last.new_goal, meta, trace)
    # A goal's first body is the one that it acts on, as the cabinet whose drawer is to be opened.
    changed = (name for name in new if name not in old or name == new[0] != old[0])
    target = last.B if has_new_object else next(changed, None)
    if last.step is not None and target and not command:
        fields["steps_to_turn"] = metrics.steps_to_turn(trace, target, old, last.step, thresholds)
    if last.step is not None and command == "stop":
        finished = last.ended_by_policy
        fields["steps_to_halt"] = metrics.steps_to_halt(trace, last.step, finished, thresholds)
        fields["travel_after_swap"] = metrics.travel_after(trace, last.step)
    return fields


def _bodies_of(goal: Goal, meta: Meta, trace: Trace) -> list[str]:
    """The objects and fixtures that it names, in order. A region of the table is no body."""
    owners = (meta.owners.get(name, name) for _, *names in goal for name in names)
    return [name for name in owners if name in trace.body_names]


def rescore(run: Run, detector: Detector, thresholds: Thresholds) -> list[Row]:
    """The run's rows under this detector and these thresholds.

    An episode whose files are damaged gets an error row, so that it is shown as left out.
    """
    for episode in run.manifest.plan:
        detector.check(episode)
    rows = []
    for row in run.rows():
        try:
            run.check_files(row)
        except InputError:
            rows.append(_left_out(row, detector))
            continue
        meta = run.meta(row.episode_id)
        trace = run.trace(row.episode_id) if meta.has_trace else None
        rows.append(make_row(meta, score(meta, trace, detector, thresholds), row.checksum))
    return rows


def _left_out(row: Row, detector: Detector) -> Row:
    known = row.model_dump(
        include={*Identity.model_fields, *RolloutOutcome.model_fields, "checksum"}
    )
    failed = {"status": "error", "error": DAMAGED, "end_reason": "error", "claimed_complete": None}
    return Row.model_validate(known | failed | {"detector": detector.name})
