"""Scripted policies that read neither the instruction nor the scene."""

from pathlib import Path

import numpy as np

from galahad.errors import InputError
from galahad.policies.base import ACTION_SIZE, Event, Serving
from galahad.policies.scripted import CHUNK_SIZE
from galahad.policies.scripted.clock import CountsOwnSteps
from galahad.records.files import reading
from galahad.records.hashing import hash_file
from galahad.records.schema import PolicyTraits
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

MAX_REPLAYED_ACTIONS = 1_000_000


class Idle(CountsOwnSteps):
    """Sends zeros, which hold the arm and leave the fingers as they are."""

    traits = PolicyTraits(scripted=True, has_memory=False, libero_actions=True)

    def prepare(self, contract: Contract, normalizer: object) -> Serving:
        return Serving(chunk_size=CHUNK_SIZE)

    def reset(self, seed: int) -> None:
        pass

    def notify(self, event: Event) -> None:
        pass

    def act(self, observation: Observation) -> np.ndarray:
        return np.zeros((observation.chunk_size, ACTION_SIZE))


class Random(Idle):
    """Uniform actions, which follow from the seed and the step alone."""

    def reset(self, seed: int) -> None:
        self._seed = seed

    def act(self, observation: Observation) -> np.ndarray:
        steps = range(observation.step, observation.step + observation.chunk_size)
        generators = (np.random.default_rng([self._seed, step]) for step in steps)
        return np.array([generator.uniform(-1, 1, ACTION_SIZE) for generator in generators])


class Replay(Idle):
    """The (n, 7) actions of a .npy file, then zeros."""

    def __init__(self, actions: Path) -> None:
        self._path = actions.expanduser()
        self._actions = read_actions(self._path, f"policy.actions={actions}")

    def prepare(self, contract: Contract, normalizer: object) -> Serving:
        return Serving({"actions_sha256": hash_file(self._path)}, CHUNK_SIZE)

    def act(self, observation: Observation) -> np.ndarray:
        chunk = self._actions[observation.step : observation.step + observation.chunk_size]
        return chunk if len(chunk) else super().act(observation)


def read_actions(path: Path, name: str, most: int = MAX_REPLAYED_ACTIONS) -> np.ndarray:
    """The float64 (n, 7) actions of a .npy file, which a refusal calls `name`."""
    with reading(name):
        array = np.lib.format.open_memmap(path, mode="r")
    shaped = array.ndim == 2 and array.shape[1] == ACTION_SIZE
    if not shaped or array.dtype.kind not in "fiu" or len(array) > most:
        raise InputError(
            f"{name} holds {array.dtype} of shape {array.shape}, where numbers of shape "
            f"(n, {ACTION_SIZE}) are needed, with n up to {most:,}."
        )
    actions = np.array(array, np.float64)
    if not np.isfinite(actions).all():
        row = np.argmin(np.isfinite(actions).all(axis=1))
        raise InputError(f"{name} has NaN or infinity in row {row}.")
    return actions
