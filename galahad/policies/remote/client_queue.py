"""A client whose server answers each query with a chunk, and is told of no seed and no swap."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.errors import InputError
from galahad.policies.base import EpisodeReport, Event, Serving
from galahad.policies.remote.client import CLIENT_QUEUE, Client
from galahad.policies.remote.link import Link
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation
from galahad.sim.transforms import Gripper


@dataclass(kw_only=True)
class ClientQueueClient[L: Link](Client[L]):
    """The rollout holds the queue, so a flush needs nothing from the server."""

    gripper: Gripper = "one_is_open"
    """How the server's actions give the gripper."""

    @abstractmethod
    def query(self, observation: Observation) -> np.ndarray:
        """(n, 7)."""

    def serving(self, contract: Contract) -> Serving:
        if contract.gripper != self.gripper:
            raise InputError(
                f"The server's gripper is {self.gripper}, but env={contract.name} reads it as "
                f"{contract.gripper}, so the hand would not open and close when it should. Set "
                f"env.gripper={self.gripper}, or policy.gripper if your checkpoint differs."
            )
        length = self.chunk_length()
        if length is not None and (contract.chunk_size or 0) > length:
            raise InputError(
                f"The server gives {length} action(s) a query, but env={contract.name} runs "
                f"{contract.chunk_size}. Use the policy's own env, or set env.chunk_size={length}."
            )
        return Serving(CLIENT_QUEUE | self.own_record(), length)

    def chunk_length(self) -> int | None:
        """The actions in each reply, if that is known before the first."""
        return None

    def own_record(self) -> dict[str, Any]:
        """The protocol's own keys that change what the model does."""
        return {}

    def reset(self, seed: int) -> None:
        self.reconnect()

    def act(self, observation: Observation) -> np.ndarray:
        return self.whole_chunk(self.query(observation), observation)

    def notify(self, event: Event) -> None:
        """The next query carries the new sentence."""

    def end_episode(self) -> EpisodeReport:
        self.close()
        return EpisodeReport()
