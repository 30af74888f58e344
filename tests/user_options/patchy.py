"""A scripted checkpoint whose skill is known."""

import weakref
from typing import ClassVar

import numpy as np

from galahad.policies.scripted.pickers import UNABLE, Obedient


class Patchy(Obedient):
    """It tries a share `skill` of the episodes. It gives up the others, or `crashes` in them."""

    fingerprint = "no weights"

    def __init__(self, skill=1.0, crashes=False):
        super().__init__()
        self.skill, self.crashes = skill, crashes
        self.fingerprint = f"{skill} {crashes}"

    def reset(self, seed):
        super().reset(seed)
        self.tries = np.random.default_rng(seed).random() < self.skill

    def act(self, observation):
        if not self.tries and self.crashes:
            raise ValueError("out of its depth")
        return super().act(observation) if self.tries else UNABLE


class Large:
    """Only one fits in memory. As a real model may, it refers to itself."""

    loaded: ClassVar = weakref.WeakSet()

    def __init__(self, skill, crashes):
        if Large.loaded:
            raise MemoryError("Another checkpoint is still loaded.")
        Large.loaded.add(self)
        self.itself = self

    def act_batch(self, observations):
        return [UNABLE for _ in observations]
