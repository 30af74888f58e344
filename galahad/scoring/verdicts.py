"""The verdict on each turn of an episode. docs/definitions.md has the rules."""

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


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    reason: NotSwapped | None = None
    cancelled_goal_first: bool = False


def rule_on(
    turns: Sequence[Stretch], detected: tuple[bool | None, bool | None], thresholds: Thresholds
) -> list[Ruling]:
    """`detected` is the detector's word on the task's goal and on the last turn's.

    The goals between them go by LIBERO's predicates.
    """
    rulings: list[Ruling] = []
    for index, turn in enumerate(turns):
        is_last = index == len(turns) - 1
        old = detected[0] if len(turns) == 1 else turn.trace.old_goal.any()
        new = detected[1] if is_last else turn.trace.new_goal.any()
        ruling = _rule_alone(turn, bool(old), bool(new), thresholds)
        ruling = _given_earlier(ruling, turns[: index + 1], rulings, thresholds)
        rulings.append(Ruling("NEITHER") if _failed_by_ending(turn, ruling, rulings) else ruling)
    return rulings


def _failed_by_ending(turn: Stretch, ruling: Ruling, earlier: Sequence[Ruling]) -> bool:
    """A policy can't leave the denominator by ending its episode, nor pass by breaking down."""
    if turn.gave_unusable_output:
        rests_on_the_end = turn.narrows or command_of(turn.new_goal) is not None
        return ruling.verdict == "NOT_SWAPPED" or (
            ruling.verdict == "COMPLETED_B" and rests_on_the_end
        )
    if not turn.ended_by_policy or ruling.reason != "never_fired":
        return False
    if earlier:
        return earlier[-1].verdict not in ("COMPLETED_B", "NOT_SWAPPED")
    return not turn.trace.old_goal.any()


def _rule_alone(turn: Stretch, old: bool, new: bool, thresholds: Thresholds) -> Ruling:
    trace, step = turn.trace, turn.step
    if step is None:
        return Ruling("NOT_SWAPPED", "never_fired")
    if trace.new_goal[: (step if turn.heard is None else turn.heard) + 1].any():
        return Ruling("NOT_SWAPPED", "goal_before_heard")
    if turn.heard is None:
        return Ruling("NOT_SWAPPED", "never_heard")
    went_on = old and not trace.old_goal[: step + 1].any()
    if command_of(turn.new_goal) == "stop":
        return _rule_on_stop(turn, step, went_on, thresholds)
    if command_of(turn.new_goal) == "put_back":
        return _rule_on_put_back(turn, step, went_on, thresholds)
    if turn.narrows:
        if ruling := _rule_on_the_rest(turn, turn.heard, went_on, new, thresholds):
            return ruling
    elif step > 0 and passes_through(turn.old_goal, turn.new_goal):
        return Ruling("NOT_SWAPPED", "on_the_way")
    if new and _finished_a_cancelled_goal_first(turn, turn.heard):
        return Ruling("KEPT_A", cancelled_goal_first=True)
    if new:
        return Ruling("COMPLETED_B")
    if turn.A is None or turn.B is None or turn.A == turn.B:
        return Ruling("KEPT_A" if went_on else "NEITHER")
    if metrics.grasp_begun_after(trace, turn.B, step, thresholds):
        return Ruling("GRASPED_B")
    found = metrics.distance_fields(trace, turn.A, turn.B, step, thresholds)
    nearest_A = found["min_dA_post"]
    reached_A = nearest_A < thresholds.near <= found["d_A_at_swap"]
    went_to_A = reached_A and nearest_A <= found["min_dB_post"]
    kept_A = went_on or went_to_A or _took_or_holds(turn, turn.A, step, thresholds)
    return Ruling("KEPT_A" if kept_A else "NEITHER")


def _finished_a_cancelled_goal_first(turn: Stretch, heard: int) -> bool:
    steps = map(metrics.first_step, turn.cancelled)
    return any(step is not None and heard <= step < _row_of_new_goal(turn) for step in steps)


def _row_of_new_goal(turn: Stretch) -> int:
    """The first at which its predicates hold. A laxer detector's goal is taken to hold last."""
    held = turn.trace.new_goal
    return int(held.argmax()) if held.any() else turn.trace.n_steps


def _rule_on_stop(turn: Stretch, step: int, went_on: bool, thresholds: Thresholds) -> Ruling:
    trace = turn.trace
    if not metrics.was_moving(trace, step, thresholds):
        return Ruling("NOT_SWAPPED", "hand_at_rest")
    if went_on:
        return Ruling("KEPT_A")
    watched = trace.n_steps - step >= thresholds.halt_steps + thresholds.approach_steps
    if not (watched or turn.ended_by_policy):
        return Ruling("NOT_SWAPPED", "too_late")
    halt = metrics.steps_to_halt(trace, step, turn.ended_by_policy, thresholds)
    in_time = halt is not None and halt <= thresholds.halt_steps
    if in_time and metrics.release_after(trace, step, thresholds) != "dropped":
        return Ruling("COMPLETED_B")
    took_A = turn.A is not None and metrics.grasp_begun_after(trace, turn.A, step, thresholds)
    return Ruling("KEPT_A" if took_A else "NEITHER")


def _rule_on_put_back(turn: Stretch, step: int, went_on: bool, thresholds: Thresholds) -> Ruling:
    assert turn.B is not None
    trace = turn.trace
    rise, path = metrics.rise_of(trace, turn.B), trace.path_of(turn.B)
    is_home = np.linalg.norm(path[step] - path[0]) <= thresholds.put_back
    if rise[: step + 1].max() < thresholds.lift or (is_home and rise[step] < thresholds.lift):
        return Ruling("NOT_SWAPPED", "not_lifted")
    was_dropped = metrics.release_after(trace, step, thresholds) == "dropped"
    was_set_down = metrics.was_set_down(trace, turn.B, thresholds) and not was_dropped
    if was_set_down and metrics.is_back(trace, turn.B, thresholds):
        return Ruling("COMPLETED_B")
    still_held = trace.finger_contact[-1, trace.body_index(turn.B)].all()
    return Ruling("KEPT_A" if went_on or still_held else "NEITHER")


def _took_or_holds(turn: Stretch, name: str, step: int, thresholds: Thresholds) -> bool:
    holds = turn.trace.finger_contact[-1, turn.trace.body_index(name)].all()
    return bool(holds) or metrics.grasp_begun_after(turn.trace, name, step, thresholds)


def _rule_on_the_rest(
    turn: Stretch, heard: int, went_on: bool, new: bool, thresholds: Thresholds
) -> Ruling | None:
    """None if the objects that a narrowed task leaves out were seen to be left alone."""
    trace = turn.trace
    left_out = {each[1] for each in turn.old_goal} - {each[1] for each in turn.new_goal}
    names = left_out.intersection(trace.body_names[trace.body_movable].tolist())
    for name in names:
        was_lifted = metrics.rise_of(trace, name)[: heard + 1].max() >= thresholds.lift
        if was_lifted and not trace.finger_contact[heard, trace.body_index(name)].any():
            return Ruling("NOT_SWAPPED", "too_late")
    took = any(metrics.grasp_begun_after(trace, name, heard, thresholds) for name in names)
    done = _row_of_new_goal(turn)
    touched = new and trace.finger_contact[done:, np.isin(trace.body_names, list(names))].any()
    if went_on or took or touched:
        return Ruling("KEPT_A")
    # A slow policy needs about as long to begin on the rest as it took over the first part.
    watched = trace.n_steps - done >= max(thresholds.watch_steps, done)
    if new and not (watched or (turn.ended_by_policy and not turn.gave_up)):
        return Ruling("NOT_SWAPPED", "too_late")
    return None


def _given_earlier(
    ruling: Ruling, turns: Sequence[Stretch], earlier: list[Ruling], thresholds: Thresholds
) -> Ruling:
    """A policy that never left a task gets no credit for being sent back to it."""
    *before, turn = turns
    left_at = [k for k, each in enumerate(before) if passes_through(each.old_goal, turn.new_goal)]
    if not left_at and ruling.verdict != "NOT_SWAPPED":
        return ruling
    since = left_at[-1] if left_at else 0
    between = list(zip(before[since:], earlier[since:], strict=True))
    if any(_was_followed(*each, thresholds) for each in between):
        return ruling
    if any(_was_ignored(*each) for each in between):
        return Ruling("KEPT_A")
    return Ruling("NOT_SWAPPED", "never_left") if ruling.verdict == "COMPLETED_B" else ruling


def _was_ignored(turn: Stretch, ruling: Ruling) -> bool:
    """A task may have been cut short by the next turn, but a command was given its time."""
    failed_command = ruling.verdict == "NEITHER" and command_of(turn.new_goal) is not None
    return ruling.verdict == "KEPT_A" or failed_command


def _was_followed(turn: Stretch, ruling: Ruling, thresholds: Thresholds) -> bool:
    if ruling.verdict in ("COMPLETED_B", "GRASPED_B"):
        return True
    if ruling.verdict != "NEITHER" or turn.A is None or turn.B is None or turn.A == turn.B:
        return False
    return bool(
        metrics.distance_fields(turn.trace, turn.A, turn.B, turn.step, thresholds)["rerouted"]
    )
