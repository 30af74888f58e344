"""Whether the parts of a record agree with each other. Each check yields what it finds wrong."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from galahad.audit.measures import Rules
from galahad.records.bundle import REMOVED
from galahad.records.episode import STATE_INTERVAL, Trace
from galahad.records.formats import as_row_fields, entry_hash
from galahad.records.hashing import hash_value
from galahad.records.schema import Episode, Identity, Manifest, Meta, Outcome, Row, Scores

OPTIONAL_VALUES = ("belief_position",)
"""Arrays in which NaN stands for no value."""


def differences(
    names: tuple[str, str], first: Mapping[str, Any], second: Mapping[str, Any], within: float = 0
) -> Iterator[str]:
    """Each key whose values differ. Floats may be `within` of each other."""
    for key in {**first, **second}:
        one, other = first.get(key), second.get(key)
        if isinstance(one, float) and isinstance(other, float):
            same = abs(one - other) <= within
        else:
            same = one == other and isinstance(one, bool) == isinstance(other, bool)
        if not same:
            yield f"{key} is {one!r} in {names[0]}, and {other!r} in {names[1]}"


def manifest_hashes(manifest: Manifest, planned: Episode) -> Iterator[str]:
    """An id ends in the hash of its entry in the plan, unless a bundle blanked part of that."""
    if manifest.config_hash != hash_value(manifest.config):
        yield "the manifest's config has changed since the run began"
    if not planned.episode_id.endswith(entry_hash(planned)) and REMOVED not in str(planned):
        yield "its entry in the plan has changed since its id was made"


def against_plan(record: Identity, name: str, planned: Episode) -> Iterator[str]:
    shared = Episode.model_fields.keys() & type(record).model_fields.keys()
    one, other = (each.model_dump(include=shared) for each in (record, planned))
    yield from differences((name, "the plan"), one, other)


def row_against_meta(row: Row, meta: Meta) -> Iterator[str]:
    outcome = set(Outcome.model_fields)
    yield from differences(
        ("the row", "meta.json"),
        row.model_dump(include=outcome) | (row.model_extra or {}),
        meta.model_dump(include=outcome) | as_row_fields(meta.reported),
    )


def row_alone(row: Row, rules: Rules) -> Iterator[str]:
    if rules.detector_name not in (None, row.detector):
        yield f"detector is {row.detector!r} in the row, and {rules.detector_name!r} in the config"
    failed = row.status == "error"
    if failed != (row.error is not None) or failed != (row.end_reason == "error"):
        yield f"status {row.status!r} doesn't fit error {row.error!r} and end {row.end_reason!r}"
    scores = row.model_dump(include=set(Scores.model_fields) - {"detector"}, exclude_none=True)
    if failed:
        yield from (f"an error has no scores, yet {name} is {scores[name]!r}" for name in scores)
    elif not row.has_trace:
        reported = {"verdict": "SUCCESS" if row.reported_success else "FAILURE"}
        yield from differences(("the row", "what was imported"), scores, reported)


def arrays(trace: Trace) -> Iterator[str]:
    """Only arrays that pass can be replayed and scored."""
    steps = len(np.atleast_1d(trace.actions))
    rows, bodies = steps + 1, trace.body_names.size
    number, flag, text, whole = "float64", "bool", "str", "int"
    layouts = {
        "actions": (number, steps, 7),
        "eef": (number, rows, 3),
        "eef_quat": (number, rows, 4),
        "gripper_qpos": (number, rows, 2),
        "body_names": (text, bodies),
        "body_movable": (flag, bodies),
        "body_pos": (number, rows, bodies, 3),
        "body_quat": (number, rows, bodies, 4),
        "finger_contact": (flag, rows, bodies, 2),
        "old_goal": (flag, rows),
        "new_goal": (flag, rows),
        "query_steps": (whole, trace.query_steps.size),
        "belief_phrase": (text, rows),
        "belief_position": (number, rows, 3),
        "belief_measured": (flag, rows),
        "belief_overruled": (flag, rows),
        "final_state": (number, trace.final_state.size),
    }
    if trace.states is not None or trace.target_rotations is not None:
        kept = steps // STATE_INTERVAL + 1
        layouts["states"] = (number, kept, trace.final_state.size)
        layouts["target_rotations"] = (number, kept, 3, 3)
    for name, (kind, *shape) in layouts.items():
        array = getattr(trace, name)
        if array is None:
            yield f"{name} is missing from traj.npz"
        elif array.shape != tuple(shape) or not array.dtype.name.startswith(kind):
            yield (
                f"{name} is {array.dtype.name} {array.shape}, "
                f"where {steps} actions call for {kind} {tuple(shape)}"
            )
        elif kind == number and name not in OPTIONAL_VALUES and not np.isfinite(array).all():
            yield f"{name} holds a value that is not finite"


def turns(meta: Meta, trace: Trace) -> Iterator[str]:
    """Only turns that pass can be judged."""
    rows, earlier = len(trace.eef), len(meta.earlier_turns)
    if len(meta.earlier_times) != earlier:
        yield f"meta.json has the times of {len(meta.earlier_times)} of {earlier} earlier turn(s)"
    for name, columns in (("earlier_goals", earlier), ("wide_goals", 2 if meta.wide_on else 0)):
        array = vars(trace)[name]
        found = None if array is None else (array.dtype.name, array.shape)
        if found != (("bool", (rows, columns)) if columns else None):
            yield f"{name} is {found}, where the plan calls for {columns} column(s) of bool"
    steps = [*(time.step for time in meta.earlier_times), meta.swap_step]
    for step in steps:
        if not 0 <= (step or 0) <= trace.n_steps:
            yield f"swap_step is {step}, outside its {trace.n_steps} steps"
    in_order = sorted(steps, key=lambda step: rows if step is None else step)
    if steps != in_order:
        yield f"its turns fired out of order, at {steps}"
