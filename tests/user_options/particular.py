"""A policy whose actions show every part of its contract, its seed, and each event it heard."""

import numpy as np

from galahad.policies.base import Serving


class Particular:
    def prepare(self, contract, normalizer):
        return Serving({"weights": "fixed", "cameras": {"agentview": "image"}}, chunk_size=3)

    def reset(self, seed):
        self.generator, self.events = np.random.default_rng(seed), 0

    def notify(self, event):
        self.events += 1

    def act(self, observation):
        image = observation.image("agentview")
        seen = image[: len(image) // 3].mean() + image.size + observation.state.sum()
        told = len(observation.instruction) + self.events + observation.step
        return 0.3 * np.sin(seen + told + self.generator.normal(size=(5, 7)))
