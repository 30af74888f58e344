"""The client of the Galahad authors' servers: pickles over TCP."""

import contextlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from galahad.policies.remote.link import PickleLink
from galahad.policies.remote.server_queue import ServerQueueClient
from galahad.policies.serving import policy_state
from galahad.records.hashing import hash_value
from galahad.sim.observation import Observation


@dataclass(kw_only=True)
class GalahadTcpClient(ServerQueueClient[PickleLink]):
    protocol = "galahad_tcp"
    flush_method = "server_reset"
    for_slot = None  # type: ignore[assignment]  # Its server takes one connection at a time.

    def open_link(self, opened: contextlib.ExitStack) -> PickleLink:
        # The server has one queue and takes one connection at a time. A second worker could not
        # tell waiting for its turn from a hang, so this machine's workers take turns by a lock.
        name = hash_value([os.getuid(), str(self.address)])[:16]
        opened.enter_context(FileLock(Path(tempfile.gettempdir()) / f"galahad-tcp-{name}.lock"))
        return opened.enter_context(contextlib.closing(PickleLink(self.address, self.timeout)))

    def greet(self) -> dict[str, Any]:
        if not self.link.ask({"cmd": "ping"}).get("ok"):
            self.link.fail("did not answer the ping with ok")
        return {}

    def start_on_server(self, instruction: str) -> None:
        self.link.ask({"cmd": "reset"})

    def query(self, observation: Observation) -> np.ndarray:
        state = policy_state(observation, self.zero_state).astype(np.float32)
        request: dict[str, Any] = {"instruction": observation.instruction, "state": state.tolist()}
        for name, image in self.images(observation, "agentview", "wrist").items():
            request[f"{name}_b"] = image.tobytes()
            request[f"{name}_shape"] = list(image.shape)
            request[f"{name}_dtype"] = str(image.dtype)
        return self.actions_in(self.link.ask({"cmd": "act", "obs": request}), "action")
