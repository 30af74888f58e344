"""Hold a trace against its replay one segment at a time, so that rounding is told from an edit.

A segment is the steps from one recorded state to the next. Another processor rounds otherwise, and
some contacts turn that into a millimetre within one step, so no fixed tolerance is both tight and
fair. Where a segment differs, it is played again with errors the size of rounding added. A value
may then differ by about as much as those errors move it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from galahad.records.episode import STATE_INTERVAL, Trace
from galahad.tasks.goals import Goal

TOLERANCE = 2e-7
"""What any value may differ by, in SI units. The controller works out rotations in float32."""
NOISE = ((1e-15, 0), (1e-14, 0), (1e-13, 0), (1e-12, 1e-7))
"""The relative errors that trials add in turn, at each step: to the state, and to the rotation."""
MARGIN = 4
"""A value may differ by this many times the most that a trial has moved it."""
MOST_TRIALS = 256
"""Many, since a contact may give way to only one error in ten, and be unmoved by the rest."""
FEWEST_TRIALS = 32
"""Where no such contact is likely: the segment ends as recorded, or the one before was exact."""
FARTHEST = 0.05
"""Metres or radians. No trial has to show that rounding doesn't move a body this far."""
VELOCITY = "a velocity of "
TRACKED = ("eef", "eef_quat", "gripper_qpos", "body_pos", "body_quat", "finger_contact")

type Values = dict[str, np.ndarray]


@dataclass(frozen=True)
class ReplaySegment:
    """What a replay gave for some rows, and the simulator's state after the last of them."""

    arrays: Values
    """(rows, ...) for each of TRACKED."""
    held: dict[Goal, np.ndarray]
    qpos: np.ndarray
    """With the time before it."""
    qvel: np.ndarray
    target_rotation: np.ndarray

    @property
    def state(self) -> np.ndarray:
        return np.concatenate([self.qpos, self.qvel])


class Replayable(Protocol):
    """An episode in a simulator, started and not yet settled, that can be played in segments."""

    def play(self, rows: range, noise: tuple[float, float] | None = None) -> ReplaySegment: ...

    def save(self) -> Any: ...

    def restore(self, saved: Any) -> None: ...

    def set_state(self, state: np.ndarray, target_rotation: np.ndarray) -> None: ...


@dataclass(frozen=True)
class RecordedTrace:
    """A stored trace, with the goals that its columns stand for."""

    trace: Trace
    goals: dict[str, list[Goal]]
    """By the name of the trace's array that has a column for each."""


@dataclass
class TraceCheck:
    """The result of comparing one recorded trace with the replay."""

    faults: list[str] = field(default_factory=list)
    """What differs in the first segment that rounding can't explain."""
    undecided: str | None = None
    diverged_at: int | None = None
    """Without recorded states: the row from which rounding has taken the replay elsewhere."""
    last_difference: float | None = None
    """The largest difference in the previous segment."""

    @property
    def is_open(self) -> bool:
        return not self.faults and self.diverged_at is None


def replay_and_check(
    playback: Replayable, n_steps: int, records: Sequence[RecordedTrace]
) -> tuple[list[ReplaySegment], list[TraceCheck]]:
    """Play the whole episode, and check each record, all of which must have the same states.

    Returns the segments, of which the first is the settling that leads to row 0, and a check for
    each record.
    """
    checks = [TraceCheck() for _ in records]
    later = range(1, n_steps + 1)
    segments = []
    for rows in [range(1), *(later[k - 1 :][:STATE_INTERVAL] for k in later[::STATE_INTERVAL])]:
        start = playback.save()
        segments.append(segment := playback.play(rows))
        for record, check in zip(records, checks, strict=True):
            if check.is_open:
                _check(_Comparison(record, rows, segment), check, playback, start)
        # Only a state that has just passed its check is taken over.
        passed = [
            record.trace for record, check in zip(records, checks, strict=True) if check.is_open
        ]
        if passed and (kept := _kept_at(passed[0], rows[-1])):
            playback.set_state(*kept)
    return segments, checks


def _kept_at(trace: Trace, row: int) -> tuple[np.ndarray, np.ndarray] | None:
    index, rest = divmod(row, STATE_INTERVAL)
    if rest or trace.states is None or trace.target_rotations is None:
        return None
    return trace.states[index], trace.target_rotations[index]


class _Comparison:
    """One segment of a record. Each array has a first axis of rows, and a flag counts as 0 or 1."""

    def __init__(self, record: RecordedTrace, rows: range, segment: ReplaySegment) -> None:
        self.record, self.rows = record, rows
        trace, split = record.trace, len(segment.qpos)
        recorded = {name: getattr(trace, name)[rows] for name in (*TRACKED, *record.goals)}
        self.flags = {name for name, values in recorded.items() if values.dtype == bool}
        states = {"final_state": trace.final_state} if rows[-1] == trace.n_steps else {}
        if kept := _kept_at(trace, rows[-1]):
            states["states"], recorded["target_rotations"] = kept[0], kept[1][None]
        for name, state in states.items():
            recorded[name], recorded[VELOCITY + name] = np.split(state[None], [split], axis=1)
        self._replayed = self._values(segment)
        self.differences = self._distances(recorded)
        self.scatter = {name: np.zeros_like(each) for name, each in self.differences.items()}
        """How far the trials have moved each value."""
        self.is_exact = any(np.array_equal(state, segment.state) for state in states.values())
        """Whether it ended in the recorded state bit for bit, so that nothing rounded otherwise."""

    @property
    def largest(self) -> float:
        """The largest difference of a number."""
        numbers = self.differences.keys() - self.flags
        return max(float(self.differences[name].max(initial=0)) for name in numbers)

    @property
    def ends_otherwise(self) -> bool:
        masks = self.unexplained()
        return any(masks[name][-1].any() for name in masks.keys() - self.flags)

    def add_trial(self, segment: ReplaySegment) -> None:
        values = self._values(segment)
        shaped = {name: values[name].reshape(each.shape) for name, each in self.scatter.items()}
        for name, moved in self._distances(shaped).items():
            np.maximum(self.scatter[name], moved, out=self.scatter[name])

    def unexplained(self) -> Values:
        """Masks of the values that differ by more than the trials account for; none is empty."""
        masks = {
            name: difference > TOLERANCE + MARGIN * self.scatter[name]
            for name, difference in self.differences.items()
        }
        return {name: mask for name, mask in masks.items() if mask.any()}

    def false(self) -> Values:
        """Masks of the unexplained values that added noise doesn't move, or that are far off."""
        masks = {}
        for name, mask in self.unexplained().items():
            if name in self.flags:
                masks[name] = mask & (self.largest <= TOLERANCE)
            else:
                far = (self.differences[name] > FARTHEST) & (not name.startswith(VELOCITY))
                masks[name] = mask & (far | (self.scatter[name] <= TOLERANCE))
        return {name: mask for name, mask in masks.items() if mask.any()}

    def first_row(self, mask: np.ndarray) -> int:
        """An array with one row, as a state has, is of the segment's last."""
        return self.rows[int(np.argwhere(mask)[0, 0]) - len(mask)]

    def _values(self, segment: ReplaySegment) -> Values:
        never = np.zeros(len(self.rows), bool)
        values = segment.arrays | {
            name: np.column_stack([segment.held.get(goal, never) for goal in goals])
            for name, goals in self.record.goals.items()
        }
        for name in ("states", "final_state"):
            values[name], values[VELOCITY + name] = segment.qpos[None], segment.qvel[None]
        return values | {"target_rotations": segment.target_rotation[None]}

    def _distances(self, values: Values) -> Values:
        return {
            name: abs(each.astype(float) - self._replayed[name].reshape(each.shape))
            for name, each in values.items()
        }


def _check(comparison: _Comparison, check: TraceCheck, playback: Replayable, start: Any) -> None:
    has_states, rows = comparison.record.trace.states is not None, comparison.rows
    before, check.last_difference = check.last_difference, comparison.largest
    if not comparison.unexplained():
        return
    if not comparison.is_exact:
        _try_rounding(comparison, playback, start, before)
    if false := comparison.false():
        check.faults += [_fault(comparison, name, mask) for name, mask in false.items()]
    elif not has_states:
        check.diverged_at = rows[0]
    elif unexplained := comparison.unexplained():
        check.undecided = check.undecided or (
            f"at rows {rows[0]} to {rows[-1]} rounding moves the replay, but no trial came near "
            f"its {', '.join(unexplained)}"
        )


def _try_rounding(
    comparison: _Comparison, playback: Replayable, start: Any, before: float | None
) -> None:
    """Play the segment again with noise, until that explains the differences or trials run out.

    `before` is the largest difference in the segment before, if there was one.
    """
    has_states, end = comparison.record.trace.states is not None, playback.save()
    # Without recorded states, the segment starts with whatever difference has built up.
    built_up = 0.0 if has_states else before or 0.0
    disputed = comparison.unexplained if has_states else comparison.false
    trials = MOST_TRIALS if before != 0 and comparison.ends_otherwise else FEWEST_TRIALS
    for trial in range(trials):
        of_state, of_rotation = NOISE[trial % len(NOISE)]
        playback.restore(start)
        comparison.add_trial(playback.play(comparison.rows, (max(of_state, built_up), of_rotation)))
        if not disputed():
            break
    playback.restore(end)


def _fault(comparison: _Comparison, name: str, mask: np.ndarray) -> str:
    row = comparison.first_row(mask)
    if name != "eef":
        return f"{name} in traj.npz differs from the replay, first at row {row}"
    offset = np.linalg.norm(comparison.differences[name][row - comparison.rows[0]])
    return (
        f"the replayed hand leaves the recorded track at row {row}, by {offset * 1000:.3g} mm, "
        "which rounding can't do there"
    )
