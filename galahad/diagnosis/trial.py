"""One episode of a diagnosis: what is asked for, how its progress is measured, and its result.

Progress is one number, so that a hopeless episode can be ended early. The stages of a row are too
coarse for this: a search must see the hand come nearer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from galahad.records.schema import Episode, Stage
from galahad.run.verifier import StepView
from galahad.scoring.metrics import lateral_distance
from galahad.sim.contract import Contract
from galahad.sim.world import Snapshot, World

# What each part of a pick and place is worth. A predicate that holds is worth 1.
REACH, TOUCH, GRASP, LIFT, CARRY = 0.3, 0.1, 0.1, 0.1, 0.3
NEARLY_THERE = 0.2
FULL_LIFT = 0.1  # Metres.
SHORTEST_WAY = 0.1
"""Metres. A shorter one would make a twitch count for much."""


@dataclass(frozen=True)
class Patience:
    """An episode has stalled once its progress has grown by under `gain` for so many steps."""

    steps: int
    steps_when_near: int
    """A grasp takes a while, and shows no progress until it is done."""
    gain: float

    def has_run_out(self, curve: Sequence[float], step: int) -> bool:
        steps = self.steps_when_near if curve[step] >= NEARLY_THERE else self.steps
        return step >= steps and curve[step] - curve[step - steps] < self.gain

    def first_stall(self, curve: Sequence[float]) -> int | None:
        return next((step for step in range(len(curve)) if self.has_run_out(curve, step)), None)


BRIEF = Patience(steps=30, steps_when_near=60, gain=0.03)
LONG = Patience(steps=100, steps_when_near=100, gain=0.01)


class ProgressMeter:
    """Measures progress at each step. It is a verifier, which the rollout calls, that never
    refutes.

    `curve` has, for each step, the most that was reached by then, summed over the predicates. Those
    that hold from the start count for nothing. Once one is done, the way to the next counts anew,
    since the hand may have passed over that one's target on its way.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.curve: list[float] = []
        self._best: dict[tuple[str, ...], float] = {}
        self._starts: dict[str, np.ndarray] = {}
        self._done: set[tuple[str, ...]] = set()
        self._banked = 0.0

    def observe(self, view: StepView) -> None:
        for predicate in view.goal:
            if (
                len(view.goal) > 1
                and predicate not in self._done
                and view.world.holds((predicate,))
            ):
                self._done.add(predicate)
                self._best.pop(predicate, None)
                self._banked += (1 + sum(self._best.values())) * bool(self.curve)
                self._best, self._starts = {}, {}
        for predicate in (each for each in view.goal if each not in self._done):
            now = self._towards(view.world, view.snapshot, *predicate[1:])
            self._best[predicate] = max(now, self._best.get(predicate, 0.0))
        self.curve.append(self._banked + sum(self._best.values()))

    def _towards(self, world: World, now: Snapshot, name: str, place: str | None = None) -> float:
        hand, target = now.robot.eef_pos, _position(world, now, name)
        first_hand, first = self._starts.setdefault("", hand), self._starts.setdefault(name, target)
        owner = world.task.problem.owner(name)
        fingers = (
            now.finger_contact[world.body_names.index(owner)].sum()
            if owner in world.body_names
            else 0
        )
        if not fingers:
            # Coming down brings the hand nearer to everything, so it counts for less.
            across = _closed(lateral_distance(hand, target), lateral_distance(first_hand, first))
            direct = _closed(np.linalg.norm(hand - target), np.linalg.norm(first_hand - first))
            return REACH * (across + direct) / 2
        value = REACH + TOUCH + GRASP * (fingers == 2)
        value += LIFT * np.clip((target[2] - first[2]) / FULL_LIFT, 0, 1)
        if place is not None:
            goal = _position(world, now, place)
            value += CARRY * _closed(lateral_distance(target, goal), lateral_distance(first, goal))
        return float(value)


def _position(world: World, now: Snapshot, name: str) -> np.ndarray:
    if name in world.body_names:
        return now.body_pos[world.body_names.index(name)]
    return world.boxes(name)[0].center


def _closed(left: np.ndarray | np.floating, at_first: np.ndarray | np.floating) -> float:
    """The share of a way that has been covered."""
    return max(0.0, float(at_first - left) / max(float(at_first), SHORTEST_WAY))


@dataclass(frozen=True)
class TrialSpec:
    contract: Contract
    episode: Episode
    patience: Patience
    most_queries: int


@dataclass(frozen=True)
class TrialResult:
    stage: Stage | None
    """None for an error."""
    stall: str | None = field(default=None, kw_only=True)
    """That stage in words, unless it is the goal."""
    error: str | None
    is_fatal: bool
    """Whether the error would have stopped a run."""
    ending: str
    """A row's `end_reason`, or STALLED or OUT_OF_QUERIES."""
    curve: list[float]
    """See `ProgressMeter`."""
    queries: int
    instruction: str
    inputs_read: frozenset[str]
    """Among "agentview", "wrist" and "state"."""
    actions: np.ndarray
    """(n, 7), as the simulator got them."""
    own_actions: np.ndarray
    """(m, 7 or 10), as the policy gave them, without those beyond the contract's chunk."""
    longest_reply: int

    @property
    def succeeded(self) -> bool:
        return self.stage in ("placed", "operated")


STALLED, OUT_OF_QUERIES = "stalled", "out_of_queries"


@dataclass(frozen=True)
class FirstInputs:
    """What a policy gets at the first step. Images are (size, size, 3) uint8, by camera."""

    images: dict[str, np.ndarray]
    usual_images: dict[str, np.ndarray]
    """As LIBERO's usual training data has them."""
    state: np.ndarray | None
    """None if the policy's model is sent none."""
