"""A scripted policy with randomness, memory and a queue."""

import numpy as np

from galahad.policies.base import EpisodeReport, Finish, Serving


class Stateful:
    """It hands over two of its six queued actions at a time. They depend on all that it sees."""

    def prepare(self, contract, normalizer):
        return Serving({"weights": "made up", "zero_state": True}, chunk_size=2, log=("loaded",))

    def reset(self, seed):
        self.generator, self.queue, self.inferences = np.random.default_rng(seed), [], 0

    def act(self, observation):
        if observation.instruction == "give up":
            return Finish(False, "unable")
        if observation.instruction == "look deep":
            observation.depth("wrist", 16)
        if not self.queue:
            self.inferences += 1
            actions = self.generator.uniform(-0.2, 0.2, (6, 7))
            actions[:, 0] = len(observation.instruction) / 100
            actions[:, 1] = observation.image("agentview")[:4, :4].mean() / 1000
            actions[:, 2] = observation.image("wrist")[:4, :4].mean() / 1000
            actions[:, 3] = observation.state.sum() / 100 + observation.step / 1000
            self.queue = list(actions)
        chunk, self.queue = self.queue[:2], self.queue[2:]
        return np.array(chunk)

    def notify(self, event):
        if getattr(event, "flush", True):
            self.queue = []

    def queued_actions(self):
        return len(self.queue)

    def end_episode(self):
        return EpisodeReport({"inferences": self.inferences}, series={"n": {3: self.inferences}})
