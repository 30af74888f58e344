"""The two kinds of client, by which side keeps the queue of actions that a switch must empty.

Neither kind of server is told a seed or a switch.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from galahad.config.options import PositiveCount
from galahad.errors import InputError
from galahad.policies.base import EpisodeReport, Event, Serving, Swap
from galahad.policies.remote.client import CLIENT_QUEUE, PolicyClient
from galahad.policies.remote.connections import Connection
from galahad.records.latency import Latency
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation
from galahad.sim.transforms import Gripper


@dataclass(kw_only=True)
class ServerQueueClient[C: Connection](PolicyClient[C]):
    """The server hands over one action a query. It hides its queue, so the client counts them."""

    server_queue: PositiveCount | None
    """How many actions the server takes from one inference; None if that isn't known."""

    flush_method: ClassVar[str]

    @abstractmethod
    def start_on_server(self, instruction: str) -> None:
        """Begin an episode on the server, which is the only way to empty its queue."""

    @abstractmethod
    def query(self, observation: Observation) -> np.ndarray:
        """(n, 7), where n is 1 unless the server keeps no queue."""

    def use_latency(self, latency: Latency | None) -> None:
        if latency and self.server_queue is None:
            raise InputError(
                "With a latency, only the queries at which the server's model runs are delayed. "
                "Set policy.server_queue to the number of actions that it takes from one inference."
            )

    def serving(self, contract: Contract) -> Serving:
        length = self.server_queue
        if length is not None and contract.chunk_size not in (None, length):
            raise InputError(
                f"env.chunk_size={contract.chunk_size} can't take effect, since the server keeps "
                f"its own queue, of policy.server_queue={length}. Set both to that queue's length."
            )
        record = {
            "seeded": False,
            "flush": self.flush_method,
            "server_queue": length,
            "new_instruction": {"flush": "reset", "drain": "unverified"},
        }
        return Serving(record, length or 1)

    def reset(self, seed: int) -> None:
        self._handed_over: int | None = None  # None until the server's episode has begun.
        self._got_chunk = False
        self._flushes = 0
        self.reconnect()

    def act(self, observation: Observation) -> np.ndarray:
        if self._handed_over is None:
            self.start_on_server(observation.instruction)
            self._handed_over = 0
        actions = self.query(observation)
        self._handed_over += 1
        self._got_chunk = len(actions) > 1
        return actions

    def notify(self, event: Event) -> None:
        drains = isinstance(event, Swap) and not event.flush
        if drains and self._handed_over is None and self._flushes == 0:
            raise InputError(
                "The server chose none of the actions before the switch, as in a counterfactual, "
                "so it has no queue to drain. Use swap.queue=flush."
            )
        if not drains and self._handed_over is not None:
            self._handed_over = None
            self._flushes += 1

    def queued_actions(self) -> int:
        if self._handed_over is None or self._got_chunk:
            return 0
        if self.server_queue is None:
            return 1  # No step can be shown to be the first under a new instruction.
        return -self._handed_over % self.server_queue

    def end_episode(self) -> EpisodeReport:
        self.close()
        return EpisodeReport({"flush_method": self.flush_method, "server_flushes": self._flushes})


@dataclass(kw_only=True)
class ClientQueueClient[C: Connection](PolicyClient[C]):
    """The server answers with a chunk, which the rollout queues, so a flush is our own affair."""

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
