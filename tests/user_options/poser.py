import numpy as np

from galahad.policies.base import Finish


class Poser:
    """Scripted, under env=xvla: aims 10 cm ahead of the state's pose, with the gripper closed."""

    def __init__(self, finish_at: int | None, size: int):
        self._finish_at, self._size = finish_at, size

    def reset(self, seed):
        pass

    def notify(self, event):
        pass

    def act(self, observation):
        if self._finish_at is not None and observation.step >= self._finish_at:
            return Finish(True)
        action = np.append(observation.state, 0.9)
        action[0] += 0.1
        return np.tile(action[: self._size], (observation.chunk_size, 1))
