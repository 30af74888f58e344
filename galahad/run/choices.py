"""What a policy answers a query with: a chunk of actions, or a finish."""

import math
from typing import Any

import numpy as np

from galahad.errors import GalahadError, printable
from galahad.policies.adapting import as_array
from galahad.policies.base import ACTION_SIZE, EpisodeReport, Finish
from galahad.records.episode import EpisodeRecord
from galahad.records.schema import ENDED_BY_THE_LOOP, UNUSABLE_OUTPUT
from galahad.sim.transforms import ACTION_SIZES


def checked_finish(finish: Finish) -> Finish:
    if finish.reason in ENDED_BY_THE_LOOP:
        raise GalahadError(f"A policy can't finish as {finish.reason!r}: only the loop ends so.")
    complete = None if finish.complete is None else bool(finish.complete)
    return Finish(complete, printable(str(finish.reason)))


def checked_chunk(reply: Any, size: int | None = ACTION_SIZE) -> np.ndarray:
    """A policy's actions as a new float64 (n, size) array. One action is a chunk of one.

    `size` is the contract's `action_size`. Where that isn't known, None takes any contract's.
    """
    needed = f"(n, {size or ACTION_SIZE})"
    try:
        chunk = as_array(reply)
    except (TypeError, ValueError) as error:
        raise GalahadError(
            f"The policy returned a {type(reply).__name__} that isn't an {needed} array "
            f"of numbers: {error}"
        ) from error
    sizes = [size] if size else ACTION_SIZES.values()
    if chunk.ndim != 2 or chunk.shape[1] not in sizes or len(chunk) == 0:
        found = "None" if reply is None else f"actions of shape {np.shape(reply)}"
        raise GalahadError(
            f"The policy returned {found}, where {needed} is needed. An action has 7 values with "
            "env.action_layout=axis_angle, and 10 with rot6d."
        )
    return chunk


def is_unusable(choice: np.ndarray | Finish) -> bool:
    """Whether the policy has failed by its own output, which ends the episode at once."""
    if isinstance(choice, Finish):
        return choice.reason == UNUSABLE_OUTPUT
    return not np.isfinite(choice).all()


def checked_report(report: EpisodeReport) -> EpisodeReport:
    """A copy that JSON can hold. It has no NaN or infinity, so such a field is null."""

    def scalar(given: Any) -> Any:
        value = np.asarray(given).item()
        if isinstance(value, float) and not math.isfinite(value):
            return None
        return printable(value) if isinstance(value, str) else value

    return EpisodeReport(
        {printable(str(name)): scalar(value) for name, value in report.fields.items()},
        {path: memoryview(content).tobytes() for path, content in report.files.items()},
    )


def recorded_choice(record: EpisodeRecord, step: int) -> np.ndarray | Finish:
    """What came of the query at `step` of a recorded episode, as far as it was executed."""
    assert record.trace is not None
    actions, queries = record.trace.actions, record.trace.query_steps
    if step == len(actions):
        return Finish(record.meta.claimed_complete, record.meta.end_reason)
    return actions[step : min(queries[queries > step], default=len(actions))]


def same_choice(own: np.ndarray | Finish, recorded: np.ndarray | Finish) -> bool:
    if isinstance(own, Finish) or isinstance(recorded, Finish):
        return type(own) is type(recorded) and own == recorded
    return np.array_equal(own[: len(recorded)], recorded, equal_nan=True)
