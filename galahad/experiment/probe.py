"""The `probe` config group: one controlled change to what a policy hears, sees or does."""

import numpy as np

from galahad.records.schema import PolicyTraits
from galahad.sim.catalog import Task


class Probe:
    """Changes nothing. A probe overrides the methods that it needs."""

    def reword(self, instruction: str, task: Task, seed: int) -> str:
        """The sentence to send in place of `instruction`. `seed` follows from the scene alone."""
        return instruction

    def alter_image(self, image: np.ndarray) -> np.ndarray:
        """The (H, W, 3) uint8 image to show in place of `image`."""
        return image

    def alter_actions(self, actions: np.ndarray) -> np.ndarray:
        """The (n, 7) actions to give the simulator in place of `actions`."""
        return actions

    def caveat(self, traits: PolicyTraits) -> str | None:
        """Why the probe means nothing for such a policy, if that is so."""
        return None
