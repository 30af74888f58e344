"""A policy whose actions show every part of its contract, its seed, and each event it heard."""

import numpy as np

from galahad.policies.base import Serving


class Particular:
    real_time_chunking = True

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
        told += 0 if observation.actions_left is None else observation.actions_left.sum()
        return 0.3 * np.sin(seen + told + self.generator.normal(size=(5, 7)))
