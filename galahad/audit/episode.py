"""The audit of one episode: read its record, then hold it against a replay."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from galahad.audit import consistency
from galahad.audit.comparison import RecordedTrace, TraceCheck
from galahad.audit.delays import check_delays
from galahad.audit.measures import ScoringRules, first_step, lateral, rises
from galahad.audit.outcomes import recompute_scores
from galahad.audit.replay import ReplayResult, ReplaySpec, TaskFacts
from galahad.records.audit import Audit, GoalAudit, ObjectAudit, row_hash
from galahad.records.episode import Trace, checksum
from galahad.records.migration import claimed_scores, contract_values, has_former_measures
from galahad.records.run import Run
from galahad.records.schema import Episode, Meta, Row
from galahad.tasks.goals import Goal, command_of, widened

ROUNDING = 1e-9
"""Metres. Two ways to write one formula differ by less."""
LAST_STEPS = 20


@dataclass(frozen=True)
class AuditCase:
    """One episode to audit, with the faults that were found without a replay."""

    run: Run
    row: Row
    rules: ScoringRules
    faults: tuple[str, ...]
    spec: ReplaySpec | None = None
    """None for an error, an import without actions, and a record too garbled to replay."""
    states_hash: bytes = b""
    """Episodes can share a replay if this and their specs are equal."""

    @property
    def goals(self) -> set[Goal]:
        meta = self.run.meta(self.row.episode_id)
        goals = (goal for each in _tracked_goals(meta).values() for goal in each)
        return {goal for goal in goals if goal and not command_of(goal)}

    def recorded(self) -> RecordedTrace:
        episode_id = self.row.episode_id
        return RecordedTrace(self.run.trace(episode_id), _tracked_goals(self.run.meta(episode_id)))

    def unreplayed(self) -> Audit:
        """Its audit without a replay. An import without actions neither agrees nor disagrees."""
        is_hearsay = self.row.status == "ok" and not self.row.has_trace
        return Audit(
            episode_id=self.row.episode_id,
            subject=row_hash(self.row),
            agrees=False if self.faults else None if is_hearsay else True,
            disagreements=list(self.faults),
            replayed=False,
        )


def open_case(
    run: Run, row: Row, rules: ScoringRules, planned: Episode, faults: list[str]
) -> AuditCase:
    """Check all that needs no simulator, after the `faults` of the row by itself."""
    meta = run.meta(row.episode_id)
    trace = run.trace(row.episode_id) if meta.has_trace else None
    if checksum(run.episode_files(row.episode_id)) != row.checksum:
        faults = [*faults, "its files have changed: they no longer give the row's checksum"]
    garbled = list(consistency.against_plan(meta, "meta.json", planned))
    if trace is not None:
        garbled += consistency.arrays(trace)
        garbled += consistency.turns(meta, trace) if not garbled else ()
    found = (*faults, *consistency.row_against_meta(row, meta), *garbled)
    if trace is None or garbled:
        return AuditCase(run, row, rules, found)
    chunk_size = contract_values(run.manifest, meta.suite).get("chunk_size", 0)
    has_verifier = run.manifest.config["choices"]["verifier"] != "none"
    found += tuple(check_delays(meta, trace, chunk_size, has_verifier))
    start = (meta.trial, meta.env_seed, meta.settle_steps, meta.settle_action)
    actions = trace.actions.astype(np.float64).tobytes()
    spec = ReplaySpec(
        meta.suite, meta.task, *start, actions, control=meta.control, collisions=meta.collisions
    )
    if changed := meta.perturbation:
        spec = replace(spec, rest_angles=changed.rest_angles, joint_offsets=changed.joint_offsets)
    states = hashlib.sha256(str(trace.body_names.size).encode())
    for array in (trace.final_state, trace.states, trace.target_rotations):
        states.update(b"" if array is None else array.tobytes())
    return AuditCase(run, row, rules, found, spec, states.digest())


def conclude(case: AuditCase, replay: ReplayResult, index: int = 0) -> Audit:
    """The episode's audit, given its replay. `index` is its place among `replay.checks`."""
    meta, recorded = case.run.meta(case.row.episode_id), case.run.trace(case.row.episode_id)
    files = case.run.manifest.task_files.get(f"{meta.suite}/{meta.task}", {})
    faults = [*case.faults, *_against_task_files(files, replay.task)]
    if garbled := [*_against_task(meta, replay.task), *_against_scene(recorded, replay)]:
        return replace(case, faults=(*faults, *garbled)).unreplayed()

    never = np.zeros(len(recorded.eef), bool)
    tracks: dict[str, Any] = {
        name: np.column_stack([replay.held.get(goal, never) for goal in goals])
        for name, goals in _tracked_goals(meta).items()
    }
    tracks |= {name: tracks[name][:, 0] for name in ("old_goal", "new_goal")}
    replayed = replace(recorded, **replay.arrays, **tracks)
    offsets = np.linalg.norm(replayed.eef - recorded.eef, axis=1)
    check = replay.checks[index]
    faults += [*check.faults, *_against_trace(case, meta, recorded, "its trace")]
    undecided = check.undecided or _after_divergence(case, meta, recorded, replayed, check)
    if check.is_open:  # The replay has borne out every row, whichever way it rounded.
        replayed = recorded
    if meta.parent_id and case.run.episode_dir(meta.parent_id).is_dir():
        faults += consistency.shared_prefix(meta, recorded, case.run.trace(meta.parent_id))
    unchecked: tuple[str, ...] = (
        () if case.rules.detector_name else ("success_old_goal", "success_new_goal")
    )
    unchecked += () if case.rules.schedule_name else ("swap_step",)
    return Audit(
        episode_id=case.row.episode_id,
        subject=row_hash(case.row),
        agrees=False if faults else None if undecided else True,
        disagreements=faults,
        undecided=None if faults else undecided,
        replayed=True,
        unchecked=unchecked,
        own_task=bool(case.spec and case.spec.copy),
        drift=float(offsets.max()),
        old_goal=_goal_audit(replayed.old_goal),
        new_goal=_goal_audit(replayed.new_goal) if meta.new_goal else None,
        A=_object_audit(replayed, meta.A),
        B=_object_audit(replayed, meta.B),
        B_to_container=_distance_to_container(meta, replayed),
        hand_to_B=math.dist(replayed.eef[-1], replayed.path_of(meta.B)[-1]) if meta.B else None,
    )


def _tracked_goals(meta: Meta) -> dict[str, list[Goal]]:
    """By the name of the trace's array that has a column for each."""
    last = [meta.old_goal, meta.new_goal or ()]
    goals = {
        "old_goal": last[:1],
        "new_goal": last[1:],
        "earlier_goals": [turn.goal for turn in meta.earlier_turns],
        "wide_goals": [widened(goal, meta.wide_on) for goal in last] if meta.wide_on else [],
    }
    return {name: each for name, each in goals.items() if each}


def _against_task_files(recorded: dict[str, str], task: TaskFacts) -> Iterator[str]:
    for kind, installed in task.file_hashes.items():
        if recorded.get(kind) != installed:
            yield f"the task's {kind} file in this LIBERO is not the one that the manifest names"


def _against_task(meta: Meta, task: TaskFacts) -> Iterator[str]:
    def subject(goal: Goal | None) -> str | None:
        subjects = {predicate[1] for predicate in goal or ()}.intersection(task.movable)
        return subjects.pop() if len(subjects) == 1 else None

    goals = (meta.old_goal, *(turn.goal for turn in meta.planned_turns))
    named = [name for goal in goals for _, *names in goal for name in names]
    for turn in meta.earlier_turns:
        if turn.subject != subject(turn.goal):
            yield f"a switch's subject is {turn.subject!r}, and {subject(turn.goal)!r} by its goal"
    expected = {
        "old_goal": task.goal,
        "A": subject(meta.old_goal),
        "B": subject(meta.new_goal),
        "owners": {name: task.region_owners.get(name, name) for name in named},
    }
    recorded = meta.model_dump(include=set(expected))
    yield from consistency.differences(("meta.json", "LIBERO's task"), recorded, expected)


def _against_scene(recorded: Trace, replay: ReplayResult) -> Iterator[str]:
    for name in ("body_names", "body_movable"):
        if not np.array_equal(getattr(recorded, name), replay.arrays[name]):
            yield f"{name} in traj.npz is not that of LIBERO's scene"
    if recorded.final_state.shape != replay.arrays["final_state"].shape:
        yield "final_state in traj.npz is not a state of LIBERO's scene"


def _against_trace(
    case: AuditCase, meta: Meta, trace: Trace, name: str, slack: float = 0
) -> list[str]:
    """The row's scores, turns and end must follow from `trace`, its distances within `slack`."""
    row = case.row.model_dump(include=claimed_scores(case.row) - {"detector"})
    claimed = (case.row.success_old_goal, case.row.success_new_goal)
    scores = recompute_scores(meta, trace, case.rules, claimed, has_former_measures(case.row))
    scores = {key: scores.get(key) for key in row}
    if slack and "travel_after_swap" in row:  # Drift adds up along a path.
        scores["travel_after_swap"] = row["travel_after_swap"]
    return [
        *consistency.differences(("the row", name), row, scores, slack + ROUNDING),
        *consistency.ending(meta, trace),
        *consistency.swap(meta, trace, case.rules),
    ]


def _after_divergence(
    case: AuditCase, meta: Meta, recorded: Trace, replayed: Trace, check: TraceCheck
) -> str | None:
    """Why a record without states can't be decided, if its replay drifts to other scores."""
    if check.diverged_at is None:
        return None
    offsets = (replayed.eef - recorded.eef, replayed.body_pos - recorded.body_pos)
    drift = max(float(np.linalg.norm(each, axis=-1).max()) for each in offsets)
    # A distance has two ends, and each of them may have drifted.
    others = _against_trace(case, meta, replayed, "the replay", 2 * drift)
    if not others:
        return None
    return (
        f"from row {check.diverged_at} rounding takes the replay elsewhere, and the record keeps "
        f"no states to go on from: {others[0]}"
    )


def _goal_audit(held: np.ndarray) -> GoalAudit:
    last = held[1:][-LAST_STEPS:]
    return GoalAudit(
        at_start=bool(held[0]),
        at_end=bool(held[-1]),
        first_step=first_step(held),
        share_of_last_20=float(last.mean()) if len(last) else 0.0,
    )


def _object_audit(trace: Trace, name: str | None) -> ObjectAudit | None:
    if name is None:
        return None
    path = trace.path_of(name)
    return ObjectAudit(
        name=name, displacement=lateral(path[0], path[-1]), lift=max(rises(trace, name))
    )


def _distance_to_container(meta: Meta, trace: Trace) -> float | None:
    """None where B goes onto a region of the table or floor, which is no body."""
    for _, subject, *target in meta.new_goal or ():
        if subject == meta.B and target and meta.owners[target[0]] in trace.body_names:
            return lateral(trace.path_of(subject)[-1], trace.path_of(meta.owners[target[0]])[-1])
    return None
