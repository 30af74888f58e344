"""Keep a scripted routine in step with its own actions when its replies come late."""

from collections.abc import Callable
from typing import Any

import numpy as np

from galahad.policies.base import Finish
from galahad.records.latency import Latency
from galahad.sim.observation import Observation


class CountsOwnSteps:
    """The base of a policy that tells by `observation.step` how much of its last chunk has run.

    With a latency, its steps leave out those before a reply's first action, and its chunks are long
    enough to run on. It is told nothing else, so it makes no allowance for the delay.
    """

    act: Callable[[Observation], np.ndarray | Finish]

    def use_latency(self, latency: Latency | None) -> None:
        vars(self).pop("act", None)  # That of an earlier run.
        if latency is None:
            return
        act, last, own = self.act, 0, 0

        def act_on_own_steps(observation: Observation) -> np.ndarray | Finish:
            nonlocal last, own
            step = observation.step
            waited = latency.steps - latency.skipped if last else 0
            last, own = step, own + max(0, step - last - waited) if step else 0
            seen: Any = _Retimed(observation, own, latency.horizon(observation.chunk_size))
            return act(seen)

        self.act = act_on_own_steps


class _Retimed:
    def __init__(self, observation: Observation, step: int, chunk_size: int) -> None:
        self._observation, self.step, self.chunk_size = observation, step, chunk_size

    def __getattr__(self, name: str) -> Any:
        return getattr(self._observation, name)
