"""Hold a trace against its replay one stretch at a time, so that rounding is told from an edit.

A stretch is the steps from one recorded state to the next. Another processor rounds otherwise, and
some contacts turn that into a millimetre within one step, so no fixed tolerance is both tight and
fair. Where a stretch differs, it is played again with errors the size of rounding added. A value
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
"""Where no such contact is likely: the stretch ends as recorded, or the one before was exact."""
FARTHEST = 0.05
"""Metres or radians. No trial has to show that rounding doesn't move a body this far."""
VELOCITY = "a velocity of "
TRACKED = ("eef", "eef_quat", "gripper_qpos", "body_pos", "body_quat", "finger_contact")

type Values = dict[str, np.ndarray]


@dataclass(frozen=True)
class Stretch:
    """What a replay gave for some rows, and where it stood after the last."""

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


class Playback(Protocol):
    """An episode that has been started, and not yet settled."""

    def play(self, rows: range, noise: tuple[float, float] | None = None) -> Stretch: ...

    def save(self) -> Any: ...

    def restore(self, saved: Any) -> None: ...

    def set_state(self, state: np.ndarray, target_rotation: np.ndarray) -> None: ...


@dataclass(frozen=True)
class Claim:
    """What a record says that its actions did."""

    trace: Trace
    goals: dict[str, list[Goal]]
    """By the name of the trace's array that has a column for each."""


@dataclass
class Check:
    """What became of a claim."""

    faults: list[str] = field(default_factory=list)
    """Of the first false stretch."""
    undecided: str | None = None
    parted_at: int | None = None
    """Without recorded states: the row from which rounding has taken the replay elsewhere."""
    last_difference: float | None = None
    """The largest in the stretch before."""

    @property
    def is_open(self) -> bool:
        return not self.faults and self.parted_at is None


def follow(
    playback: Playback, n_steps: int, claims: Sequence[Claim]
) -> tuple[list[Stretch], list[Check]]:
    """Play the whole episode, and check each claim. They must all have the same states.

    The first stretch is the settling, which leads to row 0.
    """
    checks = [Check() for _ in claims]
    later = range(1, n_steps + 1)
    stretches = []
    for rows in [range(1), *(later[k - 1 :][:STATE_INTERVAL] for k in later[::STATE_INTERVAL])]:
        start = playback.save()
        stretches.append(stretch := playback.play(rows))
        for claim, check in zip(claims, checks, strict=True):
            if check.is_open:
                _check(_Comparison(claim, rows, stretch), check, playback, start)
        # Only a state that has just passed its check is taken over.
        passed = [claim.trace for claim, check in zip(claims, checks, strict=True) if check.is_open]
        if passed and (kept := _kept_at(passed[0], rows[-1])):
            playback.set_state(*kept)
    return stretches, checks


def _kept_at(trace: Trace, row: int) -> tuple[np.ndarray, np.ndarray] | None:
    index, rest = divmod(row, STATE_INTERVAL)
    if rest or trace.states is None or trace.target_rotations is None:
        return None
    return trace.states[index], trace.target_rotations[index]


class _Comparison:
    """One stretch of a claim. Each array has a first axis of rows, and a flag counts as 0 or 1."""

    def __init__(self, claim: Claim, rows: range, stretch: Stretch) -> None:
        self.claim, self.rows = claim, rows
        trace, split = claim.trace, len(stretch.qpos)
        recorded = {name: getattr(trace, name)[rows] for name in (*TRACKED, *claim.goals)}
        self.flags = {name for name, values in recorded.items() if values.dtype == bool}
        states = {"final_state": trace.final_state} if rows[-1] == trace.n_steps else {}
        if kept := _kept_at(trace, rows[-1]):
            states["states"], recorded["target_rotations"] = kept[0], kept[1][None]
        for name, state in states.items():
            recorded[name], recorded[VELOCITY + name] = np.split(state[None], [split], axis=1)
        self._replayed = self._values(stretch)
        self.differences = self._distances(recorded)
        self.scatter = {name: np.zeros_like(each) for name, each in self.differences.items()}
        """How far the trials have moved each value."""
        self.is_exact = any(np.array_equal(state, stretch.state) for state in states.values())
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

    def add_trial(self, stretch: Stretch) -> None:
        values = self._values(stretch)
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
        """Those of them that rounding has no visible hold on, or that are too far off."""
        masks = {}
        for name, mask in self.unexplained().items():
            if name in self.flags:
                masks[name] = mask & (self.largest <= TOLERANCE)
            else:
                far = (self.differences[name] > FARTHEST) & (not name.startswith(VELOCITY))
                masks[name] = mask & (far | (self.scatter[name] <= TOLERANCE))
        return {name: mask for name, mask in masks.items() if mask.any()}

    def first_row(self, mask: np.ndarray) -> int:
        """An array with one row, as a state has, is of the stretch's last."""
        return self.rows[int(np.argwhere(mask)[0, 0]) - len(mask)]

    def _values(self, stretch: Stretch) -> Values:
        never = np.zeros(len(self.rows), bool)
        values = stretch.arrays | {
            name: np.column_stack([stretch.held.get(goal, never) for goal in goals])
            for name, goals in self.claim.goals.items()
        }
        for name in ("states", "final_state"):
            values[name], values[VELOCITY + name] = stretch.qpos[None], stretch.qvel[None]
        return values | {"target_rotations": stretch.target_rotation[None]}

    def _distances(self, values: Values) -> Values:
        return {
            name: abs(each.astype(float) - self._replayed[name].reshape(each.shape))
            for name, each in values.items()
        }


def _check(comparison: _Comparison, check: Check, playback: Playback, start: Any) -> None:
    has_states, rows = comparison.claim.trace.states is not None, comparison.rows
    before, check.last_difference = check.last_difference, comparison.largest
    if not comparison.unexplained():
        return
    if not comparison.is_exact:
        _try_rounding(comparison, playback, start, before)
    if false := comparison.false():
        check.faults += [_fault(comparison, name, mask) for name, mask in false.items()]
    elif not has_states:
        check.parted_at = rows[0]
    elif unexplained := comparison.unexplained():
        check.undecided = check.undecided or (
            f"at rows {rows[0]} to {rows[-1]} rounding moves the replay, but no trial came near "
            f"its {', '.join(unexplained)}"
        )


def _try_rounding(
    comparison: _Comparison, playback: Playback, start: Any, before: float | None
) -> None:
    """`before` is the largest difference in the stretch before, if there was one."""
    has_states, end = comparison.claim.trace.states is not None, playback.save()
    # Without recorded states, the stretch starts with whatever difference has built up.
    built_up = 0.0 if has_states else before or 0.0
    in_doubt = comparison.unexplained if has_states else comparison.false
    trials = MOST_TRIALS if before != 0 and comparison.ends_otherwise else FEWEST_TRIALS
    for trial in range(trials):
        of_state, of_rotation = NOISE[trial % len(NOISE)]
        playback.restore(start)
        comparison.add_trial(playback.play(comparison.rows, (max(of_state, built_up), of_rotation)))
        if not in_doubt():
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
