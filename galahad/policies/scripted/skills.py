"""Carry out sentence after sentence, from whatever state the one before has left."""

import numpy as np

from galahad.policies.base import Finish
from galahad.policies.scripted.arm import Arm, GiveUp
from galahad.policies.scripted.jobs import Job, jobs_of
from galahad.policies.scripted.moves import Move
from galahad.policies.scripted.ordering import do_all
from galahad.sim.observation import Observation


class Skills:
    """One episode's state. With `claim_after`, it claims completion that long after its jobs."""

    def __init__(self, claim_after: int | None) -> None:
        self._claim_after = claim_after
        self._sentence: str | None = None
        self.sentences_heard = 0
        self.done = False
        self.arm: Arm

    def hear(self, sentence: str, observation: Observation) -> bool:
        """Call it at every query. It says whether the sentence is a new one."""
        if self._sentence is None:
            self.arm = Arm(observation)
        self.arm.see(observation)
        if sentence == self._sentence:
            return False
        self._sentence = sentence
        self.sentences_heard += 1
        # "The bowl on the stove" is the one that began there, wherever it has been carried since.
        self.begin(jobs_of(sentence, self.arm.start, self.arm.last_held))
        return True

    def begin(self, jobs: list[Job]) -> None:
        """Leave the present jobs for these."""
        self.jobs, self._moves = jobs, do_all(self.arm, jobs)
        self._move: Move | None = None
        self._since, self.done = self.arm.step, False

    def act(self, length: int) -> np.ndarray | Finish:
        arm = self.arm
        while not self.done:
            if self._move and not arm.has_made(self._move, arm.step - self._since):
                return arm.chunk(self._move, arm.step - self._since, length)
            try:
                self._move = next(self._moves, None)
            except GiveUp as reason:
                return Finish(False, str(reason))
            self._since, self.done = arm.step, self._move is None
        if self._claim_after is not None and arm.step - self._since >= self._claim_after:
            return Finish(True)
        return arm.rest(length)
