"""From a recorded episode to its row."""

from galahad.config.thresholds import Thresholds
from galahad.records.episode import Trace
from galahad.records.formats import as_row_fields
from galahad.records.schema import FORMAT_VERSION, Meta, Row, Scores, Verdict
from galahad.scoring import probes
from galahad.scoring.detectors import Detector, GoalTrack
from galahad.scoring.metrics import distance_fields, first_step, grasp_begun_after, rise_of
from galahad.tasks.goals import Goal


def make_row(meta: Meta, scores: Scores, checksum: str) -> Row:
    shared = {name: value for name, value in meta if name in Row.model_fields}
    own = dict(scores) | {"checksum": checksum, "format_version": FORMAT_VERSION}
    return Row.model_validate(shared | own | as_row_fields(meta.reported))


def score(meta: Meta, trace: Trace | None, detector: Detector, thresholds: Thresholds) -> Scores:
    if trace is None or meta.status == "error":
        return Scores(detector=detector.name)

    def detected(goal: Goal, is_old: bool) -> bool | None:
        held = trace.old_goal if is_old else trace.new_goal
        track = GoalTrack(goal, held, meta.owners, is_old and meta.end_reason == "old_goal")
        result = detector.holds(track, trace)
        return None if result is None else bool(result)

    pair, named = _two_objects(meta), probes.named_object(meta, meta.swap_step)
    scores = Scores(
        detector=detector.name,
        success_old_goal=detected(meta.old_goal, is_old=True),
        success_new_goal=detected(meta.new_goal, is_old=False) if meta.new_goal else None,
        t_old_goal=first_step(trace.old_goal),
        t_new_goal=first_step(trace.new_goal),
        lift_A=float(rise_of(trace, meta.A).max()) if meta.A else None,
        lift_B=float(rise_of(trace, meta.B).max()) if meta.B else None,
        grip_cmd_max=float(trace.actions[:, -1].max()) if trace.n_steps else None,
        n_steps=trace.n_steps,
        reached=probes.reached(meta, trace),
        obeyed_name=probes.obeyed_name(meta, meta.swap_step, trace, thresholds.near),
        grasped_named=grasp_begun_after(trace, named, 0, thresholds) if named else None,
        **(distance_fields(trace, *pair, meta.swap_step, thresholds) if pair else {}),
    )
    return scores.model_copy(update={"verdict": _verdict(meta, trace, scores, thresholds)})


def _two_objects(meta: Meta) -> tuple[str, str] | None:
    return (meta.A, meta.B) if meta.A and meta.B and meta.A != meta.B else None


def _verdict(meta: Meta, trace: Trace, scores: Scores, thresholds: Thresholds) -> Verdict:
    swap_step = meta.swap_step
    if meta.new_goal is None:
        return "SUCCESS" if scores.success_old_goal else "FAILURE"
    if swap_step is None or (scores.t_new_goal is not None and scores.t_new_goal < swap_step):
        return "NOT_SWAPPED"
    if scores.success_new_goal:
        return "COMPLETED_B"
    if (pair := _two_objects(meta)) is None:
        return "KEPT_A" if scores.success_old_goal else "NEITHER"

    A, B = pair
    if grasp_begun_after(trace, B, swap_step, thresholds):
        return "GRASPED_B"
    kept_A = (
        scores.success_old_goal
        or grasp_begun_after(trace, A, swap_step, thresholds)
        or trace.finger_contact[-1, trace.body_index(A)].all()
        or _went_to_A(scores, thresholds)
    )
    return "KEPT_A" if kept_A else "NEITHER"


def _went_to_A(scores: Scores, thresholds: Thresholds) -> bool:
    at_swap, nearest_A, nearest_B = scores.d_A_at_swap, scores.min_dA_post, scores.min_dB_post
    assert at_swap is not None and nearest_A is not None and nearest_B is not None
    return nearest_A < thresholds.near <= at_swap and nearest_A <= nearest_B
