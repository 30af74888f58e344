"""A scripted checkpoint whose skill is known."""

import numpy as np

from galahad.policies.scripted.pickers import UNABLE, Obedient


class Patchy(Obedient):
    """It tries a share `skill` of the episodes. It gives up the others, or `crashes` in them."""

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
