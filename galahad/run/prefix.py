"""A prefix: the steps before the first switch, computed once for the episodes that begin alike."""

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np

from galahad.errors import GalahadError
from galahad.records.perturbation import Perturbation
from galahad.records.schema import Collisions
from galahad.run.calls import Answer
from galahad.sim.world import Box, Calibration, SavesState, Snapshot, World, perturb
from galahad.tasks.goals import Goal


@dataclass(frozen=True)
class Savings:
    """Queries and steps that were skipped, less those that computed and checked the prefixes."""

    queries: int = 0
    steps: int = 0

    def __add__(self, other: "Savings") -> "Savings":
        return Savings(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class SavedStep:
    """One step: the saved world before it, and what could be read after it."""

    before: Any
    state: np.ndarray
    target_rotation: np.ndarray
    snapshot: Snapshot
    holds: dict[Goal, bool]


@dataclass
class Prefix:
    """Plain data, which goes to a worker with each job. About 5 kB a step."""

    goals: frozenset[Goal] = frozenset()
    """Those that any of its episodes tracks."""
    actions: list[bytes] = field(default_factory=list)
    physics: list[SavedStep] = field(default_factory=list)
    """One for each action, or none where the world can't be saved."""
    answers: dict[int, Answer] = field(default_factory=dict)
    """By step, those of a stateless policy."""


class PrefixWorld:
    """One episode's `World`. It steps the real one only where the prefix can't tell the result.

    It is on the prefix for as long as it gets the same actions, bit for bit, whoever chose them.
    Until the first switch, it also adds the steps that the prefix lacks.
    """

    def __init__(self, world: World, prefix: Prefix) -> None:
        self.task, self.body_names = world.task, world.body_names
        self.region_names = world.region_names
        self._world, self._prefix = world, prefix
        # A user's own objects and predicates may keep state that no saved world holds.
        self._saver = world if isinstance(world, SavesState) and not world.task.module else None
        self._step = self._world_step = self._answered = self.simulated = 0
        self._on_prefix, self._switched = True, False

    @property
    def savings(self) -> Savings:
        return Savings(self._answered, self._step - self.simulated)

    def switch(self) -> None:
        """Call it at the first switch, after which no answer is shared and no step is added."""
        self._switched = True

    def known_answer(self) -> Answer | None:
        if self._switched or not self._on_prefix or self._step not in self._prefix.answers:
            return None
        self._answered += 1
        return copy.deepcopy(self._prefix.answers[self._step])  # A probe may change it in place.

    def use_collisions(self, collisions: Collisions) -> None:
        self._world.use_collisions(collisions)

    def use_perturbation(self, perturbation: Perturbation | None) -> None:
        perturb(self._world, perturbation)

    def start(
        self, trial: int, env_seed: int, settle_steps: int, settle_action: Sequence[float]
    ) -> None:
        self._world.start(trial, env_seed, settle_steps, settle_action)

    def use_absolute_actions(self) -> None:
        self._world.use_absolute_actions()

    def step(self, action: np.ndarray) -> None:
        prefix, index, taken = self._prefix, self._step, action.tobytes()
        is_new = self._on_prefix and not self._switched and index == len(prefix.actions)
        is_known = self._on_prefix and prefix.actions[index : index + 1] == [taken]
        if is_known and index < len(prefix.physics):
            self._step += 1
            return
        world = self._live()
        before = self._saver.save() if is_new and self._saver else None
        world.step(action)
        self._step = self._world_step = index + 1
        self.simulated += 1
        self._on_prefix = is_new or is_known
        if is_new and self._saver:
            after = world.state(), world.target_rotation(), world.snapshot(), self._holding()
            prefix.physics.append(SavedStep(before, *after))
        if is_new:
            prefix.actions.append(taken)

    def snapshot(self) -> Snapshot:
        known = self._known()
        return known.snapshot if known else self._world.snapshot()

    def holds(self, goal: Goal) -> bool:
        known = self._known()
        return known.holds[goal] if known and goal in known.holds else self._live().holds(goal)

    def state(self) -> np.ndarray:
        known = self._known()
        return known.state.copy() if known else self._world.state()

    def target_rotation(self) -> np.ndarray:
        known = self._known()
        return known.target_rotation.copy() if known else self._world.target_rotation()

    def boxes(self, name: str) -> list[Box]:
        return self._live().boxes(name)

    def render(self, camera: str, size: int) -> np.ndarray:
        return self._live().render(camera, size)

    def depth(self, camera: str, size: int) -> np.ndarray:
        return self._live().depth(camera, size)

    def segmentation(self, camera: str, size: int) -> np.ndarray:
        return self._live().segmentation(camera, size)

    def calibration(self, camera: str, size: int) -> Calibration:
        return self._live().calibration(camera, size)

    def close(self) -> None:
        """The world is only lent."""

    def _known(self) -> SavedStep | None:
        """The last step, if the real world has yet to take it."""
        return self._prefix.physics[self._step - 1] if self._world_step < self._step else None

    def _live(self) -> World:
        """The real world, brought up to date. A step works out the contacts and the view anew."""
        if known := self._known():
            assert self._saver is not None
            if self._world_step < self._step - 1:
                self._saver.restore(known.before)
            self._world.step(np.frombuffer(self._prefix.actions[self._step - 1]).copy())
            self._world_step, self.simulated = self._step, self.simulated + 1
            if self._world.state().tobytes() != known.state.tobytes():
                raise GalahadError(
                    f"The simulator did not repeat step {self._step - 1} of a shared prefix from "
                    "its saved state. Add share_prefixes=false."
                )
        return self._world

    def _holding(self) -> dict[Goal, bool]:
        found = {}
        for goal in self._prefix.goals:
            with contextlib.suppress(Exception):  # The episode that has this goal will raise it.
                found[goal] = bool(self._world.holds(goal))
        return found
