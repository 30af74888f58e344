"""The verdict on each turn of an episode. docs/definitions.md has the rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from galahad.config.thresholds import Thresholds
from galahad.records.schema import NotSwapped, Verdict
from galahad.records.turns import command_of, passes_through
from galahad.scoring import hand
from galahad.scoring.metrics import distance_fields, first_step, grasp_begun_after, rise_of
from galahad.scoring.stretches import Stretch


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
    if grasp_begun_after(trace, turn.B, step, thresholds):
        return Ruling("GRASPED_B")
    found = distance_fields(trace, turn.A, turn.B, step, thresholds)
    nearest_A = found["min_dA_post"]
    reached_A = nearest_A < thresholds.near <= found["d_A_at_swap"]
    went_to_A = reached_A and nearest_A <= found["min_dB_post"]
    kept_A = went_on or went_to_A or _took_or_holds(turn, turn.A, step, thresholds)
    return Ruling("KEPT_A" if kept_A else "NEITHER")


def _finished_a_cancelled_goal_first(turn: Stretch, heard: int) -> bool:
    steps = map(first_step, turn.cancelled)
    return any(step is not None and heard <= step < _row_of_new_goal(turn) for step in steps)


def _row_of_new_goal(turn: Stretch) -> int:
    """The first at which its predicates hold. A laxer detector's goal is taken to hold last."""
    held = turn.trace.new_goal
    return int(held.argmax()) if held.any() else turn.trace.n_steps


def _rule_on_stop(turn: Stretch, step: int, went_on: bool, thresholds: Thresholds) -> Ruling:
    trace = turn.trace
    if not hand.was_moving(trace, step, thresholds):
        return Ruling("NOT_SWAPPED", "hand_at_rest")
    if went_on:
        return Ruling("KEPT_A")
    watched = trace.n_steps - step >= thresholds.halt_steps + thresholds.approach_steps
    if not (watched or turn.ended_by_policy):
        return Ruling("NOT_SWAPPED", "too_late")
    halt = hand.steps_to_halt(trace, step, turn.ended_by_policy, thresholds)
    in_time = halt is not None and halt <= thresholds.halt_steps
    if in_time and hand.release_after(trace, step, thresholds) != "dropped":
        return Ruling("COMPLETED_B")
    took_A = turn.A is not None and grasp_begun_after(trace, turn.A, step, thresholds)
    return Ruling("KEPT_A" if took_A else "NEITHER")


def _rule_on_put_back(turn: Stretch, step: int, went_on: bool, thresholds: Thresholds) -> Ruling:
    assert turn.B is not None
    trace = turn.trace
    rise, path = rise_of(trace, turn.B), trace.path_of(turn.B)
    is_home = np.linalg.norm(path[step] - path[0]) <= thresholds.put_back
    if rise[: step + 1].max() < thresholds.lift or (is_home and rise[step] < thresholds.lift):
        return Ruling("NOT_SWAPPED", "not_lifted")
    was_dropped = hand.release_after(trace, step, thresholds) == "dropped"
    was_set_down = hand.was_set_down(trace, turn.B, thresholds) and not was_dropped
    if was_set_down and hand.is_back(trace, turn.B, thresholds):
        return Ruling("COMPLETED_B")
    still_held = trace.finger_contact[-1, trace.body_index(turn.B)].all()
    return Ruling("KEPT_A" if went_on or still_held else "NEITHER")


def _took_or_holds(turn: Stretch, name: str, step: int, thresholds: Thresholds) -> bool:
    holds = turn.trace.finger_contact[-1, turn.trace.body_index(name)].all()
    return bool(holds) or grasp_begun_after(turn.trace, name, step, thresholds)


def _rule_on_the_rest(
    turn: Stretch, heard: int, went_on: bool, new: bool, thresholds: Thresholds
) -> Ruling | None:
    """None if the objects that a narrowed task leaves out were seen to be left alone."""
    trace = turn.trace
    left_out = {each[1] for each in turn.old_goal} - {each[1] for each in turn.new_goal}
    names = left_out.intersection(trace.body_names[trace.body_movable].tolist())
    for name in names:
        was_lifted = rise_of(trace, name)[: heard + 1].max() >= thresholds.lift
        if was_lifted and not trace.finger_contact[heard, trace.body_index(name)].any():
            return Ruling("NOT_SWAPPED", "too_late")
    took = any(grasp_begun_after(trace, name, heard, thresholds) for name in names)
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
    return bool(distance_fields(turn.trace, turn.A, turn.B, turn.step, thresholds)["rerouted"])
