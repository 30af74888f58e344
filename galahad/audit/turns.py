"""The verdict on each turn, worked out a second time from docs/records.md.

A row is held to the rules that it was scored by. Those marked `strict` don't apply to every row.
"""

import math
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from galahad.audit.measures import (
    ScoringRules,
    fingers_on,
    gaps,
    grasp_begins,
    lateral,
    new_fingers_on,
    rises,
)
from galahad.records.episode import Trace
from galahad.records.migration import is_scored_from_hearing, is_scored_strictly
from galahad.records.schema import ENDED_BY_THE_LOOP, UNUSABLE_OUTPUT, Meta
from galahad.tasks.goals import Goal

STATES = ("open", "close", "turnon", "turnoff")


@dataclass(frozen=True)
class TrackedGoal:
    """The task's goal or a turn's, and whether it held at each row."""

    goal: Goal
    subject: str | None
    held: list[bool]

    @property
    def is_command(self) -> bool:
        return self.goal[0][0] in ("stop", "put_back")

    def contains(self, other: "TrackedGoal") -> bool:
        drawers = [("open", each[2]) for each in self.goal if each[0] == "in"]
        return all(each in self.goal or each in drawers for each in other.goal)

    def brings_about(self, other: "TrackedGoal") -> bool:
        """Whether the other goal is among all that may hold on the way to this one."""

        def wholes(name: str) -> list[str]:
            return list(accumulate(name.split("_"), "{}_{}".format))

        placed = [each[1:] for each in self.goal if each[0] in ("in", "on")]
        at = {(name, whole) for name, place in placed for whole in wholes(place)}
        for _ in self.goal:
            at |= {(rider, place) for rider, base in at for name, place in at if name == base}
        facts = {*self.goal, *(("up", name) for name, _ in at)}
        facts |= {(relation, *pair) for pair in at for relation in ("in", "on")}
        for name, *arguments in self.goal:
            if state := "open" if name == "in" else name if name in STATES else None:
                facts |= {(state, whole) for whole in wholes(arguments[-1])}
        return facts.issuperset(other.goal)


@dataclass
class TurnAudit:
    """The audit's verdict on one turn, which is in force over the rows before `stop`."""

    trace: Trace
    rules: ScoringRules
    old: TrackedGoal
    new: TrackedGoal
    step: int | None
    heard: int | None
    stop: int
    finished: bool
    meta: Meta
    former: list[TrackedGoal]
    """The task's, and those of all the turns before this one."""
    verdict: str = field(init=False)
    cancelled_first: bool = field(init=False, default=False)
    reason: str | None = field(init=False, default=None)

    @property
    def strict(self) -> bool:
        return is_scored_strictly(self.meta)

    @property
    def is_narrowed(self) -> bool:
        is_last = len(self.former) == len(self.meta.planned_turns)
        is_part = self.old.contains(self.new) and not self.new.contains(self.old)
        return is_part and (not is_last or self.meta.on_new_goal == "continue")

    def judge(self, old_reached: bool, new_reached: bool) -> None:
        self.settle(self._unrated() or self._rated(old_reached, new_reached))

    def settle(self, found: str) -> None:
        """`found` is a verdict, in capitals, or a reason for NOT_SWAPPED."""
        self.verdict, self.reason = (found, None) if found.isupper() else ("NOT_SWAPPED", found)

    def was_followed(self) -> bool:
        if self.verdict != "NEITHER" or not self._has_two_objects():
            return self.verdict in ("COMPLETED_B", "GRASPED_B")
        to_a, to_b = self._gaps(self.old), self._gaps(self.new)
        return to_a[0] >= self.rules.near and min(to_b) < min(self.rules.near, *to_a)

    def hand(self) -> str:
        assert self.step is not None
        if any(self.old.held[: self.step + 1]):
            return "done"
        most = max(fingers_on(self.trace, name)[self.step] for name in self.trace.body_names)
        return "carrying" if self._carried() else ("reaching", "touching", "grasping")[most]

    def is_new_object_nearest(self) -> bool | None:
        new = self.new.subject
        has_command = self.old.is_command or self.new.is_command
        if not self.step or has_command or new is None or new == self.old.subject:
            return None
        named = self._bodies(self.old)
        movable = self.trace.body_names[self.trace.body_movable].tolist()
        gap = {name: gaps(self.trace, name)[self.step] for name in movable if name not in named}
        return new in gap and gap[new] == min(gap.values())

    def steps_to_turn(self) -> int | None:
        old, new = self._bodies(self.old), self._bodies(self.new)
        targets = new[:1] if new[:1] != old[:1] else [name for name in new if name not in old]
        if self.new.subject and self.new.subject != self.old.subject:
            targets = [self.new.subject]
        if self.step is None or self.new.is_command or not targets:
            return None
        trace, rules, target = self.trace, self.rules, targets[0]
        gap = {name: gaps(trace, name) for name in (target, *old)}
        rows = range(self.step, self.stop)
        visits = [near for row in rows if (near := {n for n in gap if gap[n][row] < rules.near})]
        arrives = (
            2 in new_fingers_on(trace, target, self.step)
            or any(self.new.held[self.step + 1 :])
            or (visits and visits[-1].isdisjoint(old))
        )
        streak: list[int] = []
        for row in rows[:-1] if arrives else ():
            if lateral(trace.eef[row], trace.eef[row + 1]) <= rules.approach_gain:
                continue
            gain = {name: own[row] - own[row + 1] for name, own in gap.items()}
            heads = gain.pop(target) > max([rules.approach_gain, *gain.values()])
            streak = [*streak, row] if heads else []
            if len(streak) == rules.approach_steps:
                return streak[0] - self.step
        return None

    def release(self) -> str | None:
        if self.step is None or (name := self._carried()) is None:
            return None
        fingers = fingers_on(self.trace, name)[: self.stop]
        heights = rises(self.trace, name)[: self.stop]
        free = [row for row in range(self.step + 1, self.stop) if sum(fingers[row : row + 3]) == 0]
        if not free:
            return "kept"
        fall = heights[free[0] - 1] - min(heights[free[0] : free[0] + 20])
        return "dropped" if fall > self.rules.drop else "put_down"

    def halt(self) -> int | None:
        path = self.trace.eef[self.step : self.stop].tolist()
        seen = len(path) - (0 if self.finished else self.rules.approach_steps)
        for row in range(seen):
            if all(math.dist(path[row], later) <= self.rules.rest for later in path[row:]):
                return row
        return None

    def travel(self) -> float:
        return math.fsum(math.dist(*pair) for pair in pairwise(self.trace.eef[self.step :]))

    def _unrated(self) -> str | None:
        if self.step is None:
            return "never_fired"
        if any(self.new.held[: max(self.step, self.heard or 0) + 1]):
            return "goal_before_heard"
        return "never_heard" if self.heard is None else None

    def _rated(self, old_reached: bool, new_reached: bool) -> str:
        assert self.step is not None
        old_after = old_reached and not any(self.old.held[: self.step + 1])
        if self.new.goal[0][0] == "stop":
            return self._stopped(self.step, old_after)
        if self.new.goal[0][0] == "put_back":
            return self._put_back(self.step, self.new.goal[0][1], old_after)
        held = self.new.held[: self.stop]
        done = held.index(True) if any(held) else self.stop - 1
        if self.is_narrowed:
            others, heard = self._objects_left_out(), self.heard or 0
            lifted = [
                n for n in others if max(rises(self.trace, n)[: heard + 1]) >= self.rules.lift
            ]
            if any(fingers_on(self.trace, name)[heard] == 0 for name in lifted):
                return "too_late"
            if old_after or any(self._grasps(name, heard) for name in others):
                return "KEPT_A"
            if self.strict and new_reached:
                if any(any(fingers_on(self.trace, name)[done : self.stop]) for name in others):
                    return "KEPT_A"
                is_content = self.finished and self.meta.claimed_complete is not False
                if not is_content and self.stop - 1 - done < max(done, self.rules.watch_steps):
                    return "too_late"
        elif self.strict and self.step and self.old.brings_about(self.new):
            return "on_the_way"
        if new_reached:
            dropped = [a.held for a in self.former if any(a.held) and not self.new.brings_about(a)]
            rows = range((self.heard or 0) + 1, done + 1)
            self.cancelled_first = self.strict and any(a.index(True) in rows for a in dropped)
            return "KEPT_A" if self.cancelled_first else "COMPLETED_B"
        if not self._has_two_objects():
            return "KEPT_A" if old_after else "NEITHER"
        if self._grasps(self.new.subject, self.step):
            return "GRASPED_B"
        to_a, to_b = self._gaps(self.old), self._gaps(self.new)
        went_to_a = min(to_a) < self.rules.near <= to_a[0] and min(to_a) <= min(to_b)
        has_a = self._grasps(self.old.subject, self.step) or self._last_fingers(self.old) == 2
        return "KEPT_A" if old_after or has_a or went_to_a else "NEITHER"

    def _stopped(self, step: int, old_after: bool) -> str:
        rules, eef = self.rules, self.trace.eef
        if math.dist(eef[step], eef[max(step - rules.approach_steps, 0)]) <= rules.rest:
            return "hand_at_rest"
        if old_after:
            return "KEPT_A"
        if not self.finished and self.stop - 1 - step < rules.halt_steps + rules.approach_steps:
            return "too_late"
        halt = self.halt()
        if halt is not None and halt <= rules.halt_steps and self.release() != "dropped":
            return "COMPLETED_B"
        return "KEPT_A" if self._grasps(self.old.subject, step) else "NEITHER"

    def _put_back(self, step: int, name: str, old_after: bool) -> str:
        from scipy.spatial.transform import Rotation

        path, last, heights = self.trace.path_of(name), self.stop - 1, rises(self.trace, name)
        if max(heights[: step + 1]) < self.rules.lift:
            return "not_lifted"
        is_down = heights[step] < self.rules.lift
        if self.strict and is_down and math.dist(path[0], path[step]) <= self.rules.put_back:
            return "not_lifted"
        quats = self.trace.body_quat[[0, last], self.trace.body_index(name)]
        first, final = Rotation.from_quat(quats)
        lean = math.degrees(math.acos(np.clip((final * first.inv()).apply([0, 0, 1])[2], -1, 1)))
        in_place = math.dist(path[0], path[last]) <= self.rules.put_back
        if self.strict:
            fingers = fingers_on(self.trace, name)
            gripped = [heights[row] for row in range(self.stop) if fingers[row] == 2]
            was_lowered = bool(gripped) and gripped[-1] < self.rules.lift / 2
            in_place = in_place and was_lowered and self.release() != "dropped"
        if in_place and lean <= self.rules.tilt and self._last_fingers(self.new) == 0:
            return "COMPLETED_B"
        return "KEPT_A" if old_after or self._last_fingers(self.new) == 2 else "NEITHER"

    def _objects_left_out(self) -> list[str]:
        asked = [each[1] for each in self.new.goal]
        movable = self.trace.body_names[self.trace.body_movable].tolist()
        return [each[1] for each in self.old.goal if each[1] in movable and each[1] not in asked]

    def _bodies(self, target: TrackedGoal) -> list[str]:
        names = [self.meta.owners.get(name, name) for each in target.goal for name in each[1:]]
        return [name for name in names if name in self.trace.body_names.tolist()]

    def _has_two_objects(self) -> bool:
        return len({self.old.subject, self.new.subject} - {None}) == 2

    def _gaps(self, target: TrackedGoal) -> list[float]:
        return gaps(self.trace, str(target.subject))[self.step : self.stop]

    def _last_fingers(self, target: TrackedGoal) -> int:
        return fingers_on(self.trace, str(target.subject))[self.stop - 1]

    def _grasps(self, name: str | None, start: int) -> bool:
        rows = slice(start, self.stop)
        return name is not None and grasp_begins(self.trace, name, rows, self.rules.lift)

    def _carried(self) -> str | None:
        assert self.step is not None
        for name in self.trace.body_names[self.trace.body_movable].tolist():
            is_up = rises(self.trace, name)[self.step] >= self.rules.lift
            if is_up and fingers_on(self.trace, name)[self.step] == 2:
                return str(name)
        return None


def tracked_goals(meta: Meta, trace: Trace) -> list[TrackedGoal]:
    """The task's, then each turn's."""
    earlier = [] if trace.earlier_goals is None else trace.earlier_goals.T.tolist()
    tracks = zip(meta.planned_turns, [*earlier, trace.new_goal.tolist()], strict=False)
    task = TrackedGoal(meta.old_goal, meta.A, trace.old_goal.tolist())
    return [task, *(TrackedGoal(turn.goal, turn.subject, held) for turn, held in tracks)]


def turn_scores(
    meta: Meta, trace: Trace, rules: ScoringRules, old: Any, new: Any
) -> dict[str, Any]:
    """A row's fields about its turns. `old` and `new` say if the detector saw its two goals."""
    turn_audits = _turn_audits(meta, trace, rules)
    for number, audited in enumerate(turn_audits, start=1):
        is_last = number == len(turn_audits)
        audited.judge(
            bool(old) if len(turn_audits) == 1 else any(audited.old.held[: audited.stop]),
            bool(new) if is_last else any(audited.new.held[: audited.stop]),
        )
        _weigh_earlier(audited, turn_audits[: number - 1])
        if audited.strict and audited.finished:
            _weigh_ending(audited, turn_audits[number - 2] if number > 1 else None)
    last, told = turn_audits[-1], {"same": meta.instruction_A, "nothing": None}
    is_command = last.new.is_command
    stopped = last.new.goal[0][0] == "stop" and last.step is not None
    counts = last.verdict == "COMPLETED_B" or (last.verdict == "NOT_SWAPPED" and not is_command)
    return {
        "verdict": last.verdict,
        "not_swapped_reason": last.reason,
        "cancelled_goal_first": None if is_command else last.cancelled_first,
        "success_new_goal": counts if is_command else new and counts,
        "hand_at_swap": None if last.step is None else last.hand(),
        "new_object_nearest": last.is_new_object_nearest(),
        "steps_to_turn": last.steps_to_turn(),
        "released_A": last.release(),
        "steps_to_halt": last.halt() if stopped else None,
        "travel_after_swap": last.travel() if stopped else None,
        "turns": tuple(
            {
                "step": time.step,
                "heard": time.heard,
                "instruction": told.get(meta.sends, turn.instruction),
                "goal": turn.goal,
                "success": audited.verdict == "COMPLETED_B",
                "verdict": audited.verdict,
            }
            for turn, time, audited in zip(
                meta.planned_turns, meta.turn_times, turn_audits, strict=True
            )
        ),
    }


def _turn_audits(meta: Meta, trace: Trace, rules: ScoringRules) -> list[TurnAudit]:
    times = meta.turn_times
    turn_audits: list[TurnAudit] = []
    next_steps = [*(time.step for time in times[1:]), None]
    tracked = tracked_goals(meta, trace)
    for (old, new), time, end in zip(pairwise(tracked), times, next_steps, strict=True):
        heard = time.heard if meta.sends == "new" and is_scored_from_hearing(meta) else time.step
        stop = len(trace.eef) if end is None else end + 1
        finished = end is None and meta.end_reason not in ENDED_BY_THE_LOOP
        former = tracked[: len(turn_audits) + 1]
        turn_audits.append(
            TurnAudit(trace, rules, old, new, time.step, heard, stop, finished, meta, former)
        )
    return turn_audits


def _weigh_earlier(audited: TurnAudit, earlier: list[TurnAudit]) -> None:
    """Revise a verdict by the turns since its goal was last in force; by all, if it is unrated."""
    away: list[TurnAudit] = []
    for each in reversed(earlier):
        away.append(each)
        if (each.old.brings_about if audited.strict else each.old.contains)(audited.new):
            break
    else:
        if audited.verdict != "NOT_SWAPPED":
            return
    if any(each.was_followed() for each in away):
        return
    commands = [each.verdict for each in away if each.new.is_command and audited.strict]
    if "KEPT_A" in [each.verdict for each in away] or "NEITHER" in commands:
        audited.settle("KEPT_A")
    elif audited.verdict == "COMPLETED_B":
        audited.settle("never_left")


def _weigh_ending(audited: TurnAudit, before: TurnAudit | None) -> None:
    """Revise the verdict of a turn that was in force, or to come, when the policy ended."""
    if audited.meta.end_reason == UNUSABLE_OUTPUT:
        stands = audited.verdict != "COMPLETED_B" or not (
            audited.new.is_command or audited.is_narrowed
        )
        if audited.verdict == "NOT_SWAPPED" or not stands:
            audited.settle("NEITHER")
    elif audited.reason == "never_fired":
        was_done = (
            before.verdict in ("COMPLETED_B", "NOT_SWAPPED") if before else any(audited.old.held)
        )
        if not was_done:
            audited.settle("NEITHER")
