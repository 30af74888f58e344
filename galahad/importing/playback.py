"""What stands for the policy of an imported run: in its manifest, and in its workers."""

from pathlib import Path

import numpy as np

from galahad.errors import InputError
from galahad.policies.base import Event, Finish
from galahad.policies.scripted.blind import read_actions
from galahad.records.schema import Control, PolicyTraits
from galahad.sim.observation import Observation

ACTIONS_ENDED = "actions_ended"


class Imported:
    """The `policy` of an imported run's config. It records the file, and can't be run."""

    def __init__(self, file: str, sha256: str, format: str, conditions: list[str]) -> None:
        raise InputError(
            f"These episodes were imported from {file}, so there is no policy to run. To make "
            "the run again, use `galahad import`."
        )


class Playback:
    """Gives the recorded actions of the episode whose policy seed it is reset with."""

    traits = PolicyTraits(reproducible=False)

    def __init__(self, episodes: list[tuple[int, str, int]], control: Control) -> None:
        """Each episode is its policy seed, its file, and the steps of rest after its actions."""
        self._episodes = {seed: (Path(file), rest) for seed, file, rest in episodes}
        self._control = control

    def reset(self, seed: int) -> None:
        file, steps = self._episodes[seed]
        actions = read_actions(file, str(file))
        rest = actions[-1].copy()
        if self._control == "delta":
            rest[:-1] = 0
        self._actions = np.vstack([actions, np.tile(rest, (steps, 1))])

    def notify(self, event: Event) -> None:
        pass

    def act(self, observation: Observation) -> np.ndarray | Finish:
        left = self._actions[observation.step :]
        return left if len(left) else Finish(None, ACTIONS_ENDED)
