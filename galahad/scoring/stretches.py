"""An episode's turns, each seen as a lone swap from the goal before it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from galahad.records.episode import Trace
from galahad.records.formats import was_heard
from galahad.records.schema import ENDED_BY_THE_LOOP, UNUSABLE_OUTPUT, Meta
from galahad.records.turns import narrows, passes_through
from galahad.tasks.goals import Goal

BY_ROW = ("eef", "body_pos", "body_quat", "finger_contact", "old_goal", "new_goal")


@dataclass(frozen=True)
class Stretch:
    old_goal: Goal
    new_goal: Goal
    A: str | None
    B: str | None
    step: int | None
    heard: int | None
    """From which step the actions answer to this turn. For a control, that is `step`."""
    trace: Trace
    """As far as the next turn, with these two goals' predicates."""
    ended_by_policy: bool
    gave_up: bool
    """It ended the episode, and said that the task was incomplete."""
    gave_unusable_output: bool
    cancelled: tuple[np.ndarray, ...]
    """(n + 1,) bool for each earlier goal that this turn's doesn't pass through."""
    narrows: bool
    """Whether the new goal is a part of the old one, so that the rest must be left undone."""


def stretches(meta: Meta, trace: Trace) -> Iterator[Stretch]:
    turns, times = meta.planned_turns, meta.turn_times
    earlier = () if trace.earlier_goals is None else trace.earlier_goals.T
    held = [trace.old_goal, *earlier, trace.new_goal]
    goals = [(meta.old_goal, meta.A), *((turn.goal, turn.subject) for turn in turns)]
    for index, time in enumerate(times):
        (old_goal, A), (new_goal, B) = goals[index : index + 2]
        is_last = index == len(turns) - 1
        end = None if is_last else times[index + 1].step
        heard = time.heard if meta.sends == "new" else time.step
        if heard is None and is_last and time.step is not None and was_heard(meta):
            heard = trace.n_steps
        is_watched = not is_last or meta.on_new_goal == "continue"
        before = zip(goals[: index + 1], held, strict=False)
        yield Stretch(
            *(old_goal, new_goal, A, B, time.step, heard),
            _cut(trace, end, held[index], held[index + 1]),
            ended_by_policy=end is None and meta.end_reason not in ENDED_BY_THE_LOOP,
            gave_up=end is None and meta.claimed_complete is False,
            gave_unusable_output=end is None and meta.end_reason == UNUSABLE_OUTPUT,
            cancelled=tuple(
                track for (goal, _), track in before if not passes_through(new_goal, goal)
            ),
            narrows=is_watched and narrows(old_goal, new_goal),
        )


def _cut(trace: Trace, end: int | None, old_goal: np.ndarray, new_goal: np.ndarray) -> Trace:
    whole = replace(trace, old_goal=old_goal, new_goal=new_goal)
    if end is None:
        return whole
    arrays = {name: vars(whole)[name][: end + 1] for name in BY_ROW}
    return replace(whole, actions=trace.actions[:end], **arrays)
