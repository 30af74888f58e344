"""Scripted policies that react to a new sentence without heeding it, to test the scores with.

`Stubborn`, which doesn't react at all, is one more.
"""

import numpy as np

from galahad.policies.base import Finish
from galahad.policies.scripted.language import Push, Put
from galahad.policies.scripted.motion import OPEN
from galahad.policies.scripted.pickers import Obedient, Stubborn
from galahad.sim.observation import Observation


class InTurn(Obedient):
    """Does every task that it is told, each only once the one before is done."""

    def __init__(self) -> None:
        super().__init__(skills="always")

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._to_do: list[str] = []

    def instruction(self, observation: Observation) -> str:
        if self._to_do[-1:] != [observation.instruction]:
            self._to_do.append(observation.instruction)
        if self._skills.done and len(self._to_do) > 1:
            self._to_do.pop(0)
        return self._to_do[0]


class Freezes(Stubborn):
    """Holds still under any sentence but its first. With `lets_go`, it also opens its fingers."""

    def __init__(self, lets_go: bool) -> None:
        super().__init__(skills="always")
        self._lets_go = lets_go

    def act(self, observation: Observation) -> np.ndarray | Finish:
        first = self.instruction(observation)
        if observation.instruction == first:
            return super().act(observation)
        self._skills.hear(first, observation)
        actions = self._skills.arm.rest(observation.chunk_size)
        if self._lets_go:
            actions[:, -1] = OPEN
        return actions


class Nearest(Stubborn):
    """At any new sentence, takes the other object nearest to its hand to the same place."""

    def __init__(self) -> None:
        super().__init__(skills="always")

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._last_heard: str | None = None

    def act(self, observation: Observation) -> np.ndarray | Finish:
        self._skills.hear(self.instruction(observation), observation)
        if self._last_heard not in (None, observation.instruction):
            self._turn_to_nearest(observation)
        self._last_heard = observation.instruction
        return self._skills.act(observation.chunk_size)

    def _turn_to_nearest(self, observation: Observation) -> None:
        """A task that moves no object has no place for one, so there it carries on."""
        subgoal = next(
            (each for each in self._skills.subgoals if isinstance(each, Put | Push)), None
        )
        if subgoal is None:
            return
        distances = {
            name: float(np.linalg.norm((thing.position - observation.robot.eef_pos)[:2]))
            for name, thing in observation.things.items()
            if thing.movable and name != subgoal.thing and not subgoal.place.startswith(name)
        }
        if distances:
            self._skills.begin([Put(min(distances, key=distances.__getitem__), subgoal.place)])
