"""One seeded policy in two forms. Its actions depend on its seed, sentence, state and pixels."""

import numpy as np


def wander(observation):
    seen = int(observation.image("agentview").sum()) + len(observation.instruction)
    generator = np.random.default_rng([observation.seed, observation.step, seen])
    return generator.uniform(-0.5, 0.5, (observation.chunk_size, 7)) + observation.state[0]


class Wanderer:
    def act(self, observation):
        return wander(observation)
