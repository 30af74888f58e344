"""The client of the Galahad authors' servers: pickles over TCP."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.policies.remote.connections import PickleConnection
from galahad.policies.remote.queueing import ServerQueueClient
from galahad.policies.serving import policy_state
from galahad.sim.observation import Observation


@dataclass(kw_only=True)
class GalahadTcpClient(ServerQueueClient[PickleConnection]):
    protocol = "galahad_tcp"
    flush_method = "server_reset"
    one_connection = True
    for_slot = None  # type: ignore[assignment]

    def shares_memory(self) -> bool:
        return False  # An episode has the server to itself.

    def open_connection(self) -> PickleConnection:
        return PickleConnection(self.address, self.timeout)

    def greet(self) -> dict[str, Any]:
        if not self.connection.ask({"cmd": "ping"}).get("ok"):
            self.connection.fail("did not answer the ping with ok")
        return {}

    def start_on_server(self, instruction: str) -> None:
        self.connection.ask({"cmd": "reset"})

    def query(self, observation: Observation) -> np.ndarray:
        state = policy_state(observation, self.zero_state).astype(np.float32)
        request: dict[str, Any] = {"instruction": observation.instruction, "state": state.tolist()}
        for name, image in self.images(observation, "agentview", "wrist").items():
            request[f"{name}_b"] = image.tobytes()
            request[f"{name}_shape"] = list(image.shape)
            request[f"{name}_dtype"] = str(image.dtype)
        return self.actions_in(self.connection.ask({"cmd": "act", "obs": request}), "action")
