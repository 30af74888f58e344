"""When a judge is asked: gates that follow what a policy takes a phrase to mean (a binding).

They need no simulator and no model, so they run alike on a live episode and on a recorded one.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from galahad.policies.base import Belief
from galahad.records.episode import Trace
from galahad.records.schema import ENDED_BY_THE_LOOP, Meta, turn_heard_at
from galahad.tasks.bddl import Problem
from galahad.tasks.catalog import Task
from galahad.tasks.goals import Goal
from galahad.tasks.phrases import phrase_of
from galahad.verifiers.checks import Gate, Gates


@dataclass(frozen=True)
class GateInput:
    """What the gates see once an action is chosen. Metres, world frame."""

    index: int
    action: np.ndarray | None  # (7,); None when the policy is about to finish
    belief: Belief | None
    goal: Goal
    hand: np.ndarray  # (3,)
    body_pos: np.ndarray  # (bodies, 3)
    finger_contact: np.ndarray  # (bodies, 2) bool


@dataclass(frozen=True)
class Firing:
    """The gates that fired at a step. `declared` is whether the policy stated the binding."""

    step: int
    gates: list[Gate]
    binding: Belief
    declared: bool


class GateTracker:
    """Follows one episode. Each gate fires at most once a binding, whatever the model answers."""

    def __init__(self, gates: Gates, problem: Problem, body_names: Sequence[str]) -> None:
        self._gates, self._problem, self._body_names = gates, problem, body_names
        self._hands: deque[np.ndarray] = deque(maxlen=gates.approach_steps + 1)
        self._declares = False
        self._closed = False
        self._gripped = False
        """Whether the gripper was closed since the binding last moved, which may be a chunk ago."""
        self._binding: Belief | None = None
        self._begin_binding()

    def watch(self, step: GateInput) -> Firing | None:
        self._hands.append(step.hand)
        closed = step.action is not None and bool(step.action[-1] > 0)
        arriving = step.action is None or (closed and not self._closed)
        self._closed = closed
        # A policy that has declared a belief and now has none isn't given one by guesswork.
        self._declares |= step.belief is not None
        binding = step.belief if self._declares else self._infer(step)
        if binding is None or not binding.phrase or not np.isfinite(binding.position).all():
            self._unmeasured_steps = 0
            return None
        if not self._continues(binding, step.hand):
            self._begin_binding()
        self._binding = replace(binding, position=np.array(binding.position))
        self._confirmed |= binding.measured
        self._unmeasured_steps = 0 if binding.measured else self._unmeasured_steps + 1

        due: dict[Gate, bool] = {
            "carried": self._unmeasured_steps >= self._gates.carried_steps,
            "rejected": binding.overruled,
            "arriving": arriving and not self._confirmed,
        }
        fired = [gate for gate in due if due[gate] and gate in self._armed]
        self._armed.difference_update(fired)
        return Firing(step.index, fired, binding, self._declares) if fired else None

    def _begin_binding(self) -> None:
        self._armed = set(self._gates.use)
        self._unmeasured_steps = 0
        self._confirmed = False

    def _continues(self, binding: Belief, hand: np.ndarray) -> bool:
        """The same phrase at the same place, or at one to which the hand has carried it."""
        last = self._binding
        if last is None or last.phrase != binding.phrase:
            return False
        moved = np.linalg.norm(binding.position - last.position)
        from_hand = np.linalg.norm((binding.position - hand)[:2])
        carried, self._gripped = self._gripped, self._closed or (self._gripped and not moved)
        return bool((min(moved, from_hand) if carried else moved) < self._gates.same_place)

    def _infer(self, step: GateInput) -> Belief | None:
        """What the instruction asks for, at the object that the hand holds or is making for."""
        problem = self._problem
        subject = problem.subject(step.goal)
        if subject is None:
            return None
        # Going to the basket is no belief that the basket is the milk.
        places = {problem.owner(name) for predicate in step.goal for name in predicate[2:]}
        objects = [
            index
            for index, name in enumerate(self._body_names)
            if name in problem.objects and name not in places
        ]
        held = [index for index in objects if step.finger_contact[index].all()]
        candidates = held or [index for index in objects if self._approached(step.body_pos[index])]
        if not candidates:
            return None
        nearest = min(candidates, key=lambda i: np.linalg.norm((step.body_pos[i] - step.hand)[:2]))
        return Belief(phrase_of(problem.objects[subject]), step.body_pos[nearest])

    def _approached(self, position: np.ndarray) -> bool:
        """Seen from above: the hand is at `position`, or its line of travel leads there."""
        offset = (position - self._hands[-1])[:2]
        if np.linalg.norm(offset) < self._gates.same_place:
            return True
        travel = (self._hands[-1] - self._hands[0])[:2]
        length = np.linalg.norm(travel)
        if length < self._gates.approach_gain:
            return False
        ahead = offset @ travel / length
        miss = np.linalg.norm(offset - ahead * travel / length)
        return bool(ahead > 0 and miss < self._gates.same_place)


def recorded_steps(meta: Meta, trace: Trace) -> list[GateInput]:
    """What a live verifier's gates would have seen: each action, then a finish if there was one."""
    actions = [*trace.actions, *([] if meta.end_reason in ENDED_BY_THE_LOOP else [None])]
    return [
        GateInput(
            index,
            action,
            _belief(trace, index),
            turn.goal if (turn := turn_heard_at(meta, index)) else meta.old_goal,
            trace.eef[index],
            trace.body_pos[index],
            trace.finger_contact[index],
        )
        for index, action in enumerate(actions)
    ]


def firings_of(meta: Meta, trace: Trace, gates: Gates, task: Task) -> tuple[list[Firing], int]:
    """Where the gates fire in a recorded episode, and how many steps they watched."""
    tracker = GateTracker(gates, task.problem, trace.body_names.tolist())
    steps = recorded_steps(meta, trace)
    return [firing for step in steps if (firing := tracker.watch(step))], len(steps)


def _belief(trace: Trace, index: int) -> Belief | None:
    if not trace.belief_phrase[index]:
        return None
    return Belief(
        str(trace.belief_phrase[index]),
        trace.belief_position[index],
        bool(trace.belief_measured[index]),
        bool(trace.belief_overruled[index]),
    )
