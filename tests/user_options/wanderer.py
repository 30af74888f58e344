"""One seeded policy in two forms. Its actions depend on its seed, sentence, state and pixels."""

import contextlib
import os
import signal
from pathlib import Path

import numpy as np

from galahad.records.schema import PolicyTraits


def wander(observation):
    seen = int(observation.image("agentview").sum()) + len(observation.instruction)
    generator = np.random.default_rng([observation.seed, observation.step, seen])
    return generator.uniform(-0.5, 0.5, (observation.chunk_size, 7)) + observation.state[0]


class Wanderer:
    def act(self, observation):
        return wander(observation)


class Herd:
    """The same in batches, with a memory of each episode that shows in its actions."""

    fingerprint = "no weights"

    def __init__(self):
        self.memory, self.sizes = {}, []

    def notify(self, event):
        self.memory[event.slot] += 0.01

    def act_batch(self, observations):
        self.sizes.append(len(observations))
        chunks = []
        for each in observations:
            before = self.memory[each.slot] if each.step else 0.0
            chunks.append(wander(each) + before)
            self.memory[each.slot] = chunks[-1][0, 0] / 10
        return chunks


class Stateless:
    """The same in batches, and declared to need no earlier query. It notes what it is asked."""

    traits = PolicyTraits(stateless=True)
    fingerprint = "no weights"

    def __init__(self):
        self.asked = []

    def act_batch(self, observations):
        self.asked += [(each.seed, each.instruction, each.step) for each in observations]
        return [wander(each) for each in observations]


class Mortal(Stateless):
    """It prints each batch's size and GPU. Once it can delete $KILL_FLAG, it kills its process.

    It tries that after as many queries as $KILL_AFTER says.
    """

    def act_batch(self, observations):
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES")
        print(f"A batch of {len(observations)} on GPU {gpu}.")
        if len(self.asked) > int(os.environ.get("KILL_AFTER", 10**9)):
            with contextlib.suppress(FileNotFoundError):
                Path(os.environ["KILL_FLAG"]).unlink()
                os.kill(os.getpid(), signal.SIGKILL)
        return super().act_batch(observations)


class Queued:
    """It hands its chunk over `size` actions at a time, and nothing can empty its queue."""

    def __init__(self, size=1):
        self.size, self.queue = size, []

    def act_batch(self, observations):
        return [self.act(each) for each in observations]

    def act(self, observation):
        self.queue = self.queue or list(wander(observation))
        return [self.queue.pop(0) for _ in range(self.size)]
