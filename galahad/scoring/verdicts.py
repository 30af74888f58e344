"""The verdict on each turn of an episode. docs/records.md has the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from galahad.config.settings import Thresholds
from galahad.records.episode import Trace
from galahad.records.migration import was_heard
from galahad.records.schema import ENDED_BY_THE_LOOP, UNUSABLE_OUTPUT, Meta, NotSwapped, Verdict
from galahad.scoring import metrics
from galahad.tasks.goals import Goal, command_of, narrows, passes_through

BY_ROW = ("eef", "body_pos", "body_quat", "finger_contact", "old_goal", "new_goal")


@dataclass(frozen=True)
class TurnSegment:
    """One turn of an episode, seen as a lone swap from the goal before it."""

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


def turn_segments(meta: Meta, trace: Trace) -> Iterator[TurnSegment]:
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
        yield TurnSegment(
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


@dataclass(frozen=True)
class TurnVerdict:
    """A turn's verdict, and the reason if that is NOT_SWAPPED."""

    verdict: Verdict
    reason: NotSwapped | None = None
    cancelled_goal_first: bool = False


def judge_turns(
    turns: Sequence[TurnSegment], detected: tuple[bool | None, bool | None], thresholds: Thresholds
) -> list[TurnVerdict]:
    """A verdict for each turn.

    `detected` says whether the detector saw the task's goal and the last turn's. The goals between
    them go by LIBERO's predicates.
    """
    judged: list[TurnVerdict] = []
    for index, turn in enumerate(turns):
        is_last = index == len(turns) - 1
        old = detected[0] if len(turns) == 1 else turn.trace.old_goal.any()
        new = detected[1] if is_last else turn.trace.new_goal.any()
        result = _judge_alone(turn, bool(old), bool(new), thresholds)
        result = _given_earlier(result, turns[: index + 1], judged, thresholds)
        judged.append(TurnVerdict("NEITHER") if _failed_by_ending(turn, result, judged) else result)
    return judged


def _failed_by_ending(
    turn: TurnSegment, result: TurnVerdict, earlier: Sequence[TurnVerdict]
) -> bool:
    """A policy can't leave the denominator by ending its episode, nor pass by breaking down."""
    if turn.gave_unusable_output:
        rests_on_the_end = turn.narrows or command_of(turn.new_goal) is not None
        return result.verdict == "NOT_SWAPPED" or (
            result.verdict == "COMPLETED_B" and rests_on_the_end
        )
    if not turn.ended_by_policy or result.reason != "never_fired":
        return False
    if earlier:
        return earlier[-1].verdict not in ("COMPLETED_B", "NOT_SWAPPED")
    return not turn.trace.old_goal.any()


def _judge_alone(turn: TurnSegment, old: bool, new: bool, thresholds: Thresholds) -> TurnVerdict:
    trace, step = turn.trace, turn.step
    if step is None:
        return TurnVerdict("NOT_SWAPPED", "never_fired")
    if trace.new_goal[: (step if turn.heard is None else turn.heard) + 1].any():
        return TurnVerdict("NOT_SWAPPED", "goal_before_heard")
    if turn.heard is None:
        return TurnVerdict("NOT_SWAPPED", "never_heard")
    went_on = old and not trace.old_goal[: step + 1].any()
    if command_of(turn.new_goal) == "stop":
        return _judge_stop(turn, step, went_on, thresholds)
    if command_of(turn.new_goal) == "put_back":
        return _judge_put_back(turn, step, went_on, thresholds)
    if turn.narrows:
        if result := _judge_left_out(turn, turn.heard, went_on, new, thresholds):
            return result
    elif step > 0 and passes_through(turn.old_goal, turn.new_goal):
        return TurnVerdict("NOT_SWAPPED", "on_the_way")
    if new and _finished_a_cancelled_goal_first(turn, turn.heard):
        return TurnVerdict("KEPT_A", cancelled_goal_first=True)
    if new:
        return TurnVerdict("COMPLETED_B")
    if turn.A is None or turn.B is None or turn.A == turn.B:
        return TurnVerdict("KEPT_A" if went_on else "NEITHER")
    if metrics.grasp_begun_after(trace, turn.B, step, thresholds):
        return TurnVerdict("GRASPED_B")
    found = metrics.distance_fields(trace, turn.A, turn.B, step, thresholds)
    nearest_A = found["min_dA_post"]
    reached_A = nearest_A < thresholds.near <= found["d_A_at_swap"]
    went_to_A = reached_A and nearest_A <= found["min_dB_post"]
    kept_A = went_on or went_to_A or _took_or_holds(turn, turn.A, step, thresholds)
    return TurnVerdict("KEPT_A" if kept_A else "NEITHER")


def _finished_a_cancelled_goal_first(turn: TurnSegment, heard: int) -> bool:
    steps = map(metrics.first_step, turn.cancelled)
    return any(step is not None and heard <= step < _row_of_new_goal(turn) for step in steps)


def _row_of_new_goal(turn: TurnSegment) -> int:
    """The first row at which the new goal holds; the last, if only a laxer detector saw it."""
    held = turn.trace.new_goal
    return int(held.argmax()) if held.any() else turn.trace.n_steps


def _judge_stop(turn: TurnSegment, step: int, went_on: bool, thresholds: Thresholds) -> TurnVerdict:
    trace = turn.trace
    if not metrics.was_moving(trace, step, thresholds):
        return TurnVerdict("NOT_SWAPPED", "hand_at_rest")
    if went_on:
        return TurnVerdict("KEPT_A")
    watched = trace.n_steps - step >= thresholds.halt_steps + thresholds.approach_steps
    if not (watched or turn.ended_by_policy):
        return TurnVerdict("NOT_SWAPPED", "too_late")
    halt = metrics.steps_to_halt(trace, step, turn.ended_by_policy, thresholds)
    in_time = halt is not None and halt <= thresholds.halt_steps
    if in_time and metrics.release_after(trace, step, thresholds) != "dropped":
        return TurnVerdict("COMPLETED_B")
    took_A = turn.A is not None and metrics.grasp_begun_after(trace, turn.A, step, thresholds)
    return TurnVerdict("KEPT_A" if took_A else "NEITHER")


def _judge_put_back(
    turn: TurnSegment, step: int, went_on: bool, thresholds: Thresholds
) -> TurnVerdict:
    assert turn.B is not None
    trace = turn.trace
    rise, path = metrics.rise_of(trace, turn.B), trace.path_of(turn.B)
    is_home = np.linalg.norm(path[step] - path[0]) <= thresholds.put_back
    if rise[: step + 1].max() < thresholds.lift or (is_home and rise[step] < thresholds.lift):
        return TurnVerdict("NOT_SWAPPED", "not_lifted")
    was_dropped = metrics.release_after(trace, step, thresholds) == "dropped"
    was_set_down = metrics.was_set_down(trace, turn.B, thresholds) and not was_dropped
    if was_set_down and metrics.is_back(trace, turn.B, thresholds):
        return TurnVerdict("COMPLETED_B")
    still_held = trace.finger_contact[-1, trace.body_index(turn.B)].all()
    return TurnVerdict("KEPT_A" if went_on or still_held else "NEITHER")


def _took_or_holds(turn: TurnSegment, name: str, step: int, thresholds: Thresholds) -> bool:
    holds = turn.trace.finger_contact[-1, turn.trace.body_index(name)].all()
    return bool(holds) or metrics.grasp_begun_after(turn.trace, name, step, thresholds)


def _judge_left_out(
    turn: TurnSegment, heard: int, went_on: bool, new: bool, thresholds: Thresholds
) -> TurnVerdict | None:
    """None if the objects that a narrowed task leaves out were seen to be left alone."""
    trace = turn.trace
    left_out = {each[1] for each in turn.old_goal} - {each[1] for each in turn.new_goal}
    names = left_out.intersection(trace.body_names[trace.body_movable].tolist())
    for name in names:
        was_lifted = metrics.rise_of(trace, name)[: heard + 1].max() >= thresholds.lift
        if was_lifted and not trace.finger_contact[heard, trace.body_index(name)].any():
            return TurnVerdict("NOT_SWAPPED", "too_late")
    took = any(metrics.grasp_begun_after(trace, name, heard, thresholds) for name in names)
    done = _row_of_new_goal(turn)
    touched = new and trace.finger_contact[done:, np.isin(trace.body_names, list(names))].any()
    if went_on or took or touched:
        return TurnVerdict("KEPT_A")
    # A slow policy needs about as long to begin on the rest as it took over the first part.
    watched = trace.n_steps - done >= max(thresholds.watch_steps, done)
    if new and not (watched or (turn.ended_by_policy and not turn.gave_up)):
        return TurnVerdict("NOT_SWAPPED", "too_late")
    return None


def _given_earlier(
    result: TurnVerdict,
    turns: Sequence[TurnSegment],
    earlier: list[TurnVerdict],
    thresholds: Thresholds,
) -> TurnVerdict:
    """A policy that never left a task gets no credit for being sent back to it."""
    *before, turn = turns
    left_at = [k for k, each in enumerate(before) if passes_through(each.old_goal, turn.new_goal)]
    if not left_at and result.verdict != "NOT_SWAPPED":
        return result
    since = left_at[-1] if left_at else 0
    between = list(zip(before[since:], earlier[since:], strict=True))
    if any(_was_followed(*each, thresholds) for each in between):
        return result
    if any(was_ignored(each.new_goal, judged.verdict) for each, judged in between):
        return TurnVerdict("KEPT_A")
    return TurnVerdict("NOT_SWAPPED", "never_left") if result.verdict == "COMPLETED_B" else result


def was_ignored(goal: Goal, verdict: Verdict) -> bool:
    """A task may have been cut short by the next turn, but a command was given its time."""
    failed_command = verdict == "NEITHER" and command_of(goal) is not None
    return verdict == "KEPT_A" or failed_command


def _was_followed(turn: TurnSegment, result: TurnVerdict, thresholds: Thresholds) -> bool:
    if result.verdict in ("COMPLETED_B", "GRASPED_B"):
        return True
    if result.verdict != "NEITHER" or turn.A is None or turn.B is None or turn.A == turn.B:
        return False
    return bool(
        metrics.distance_fields(turn.trace, turn.A, turn.B, turn.step, thresholds)["rerouted"]
    )
