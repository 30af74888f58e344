"""The client of starVLA's policy server, which asks as starVLA's LIBERO evaluation does."""

import contextlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from galahad.config.options import PositiveCount
from galahad.errors import InputError
from galahad.policies.base import Serving
from galahad.policies.remote.client import api_key
from galahad.policies.remote.client_queue import ClientQueueClient
from galahad.policies.remote.link import WebSocketLink
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation


@dataclass(kw_only=True)
class StarVlaClient(ClientQueueClient[WebSocketLink]):
    unnorm_key: str | None = None
    num_ddim_steps: PositiveCount = 10
    api_key_env: str | None = None

    protocol = "starvla"

    def open_link(self, opened: contextlib.ExitStack) -> WebSocketLink:
        link = WebSocketLink(self.address, self.timeout, api_key(self.api_key_env), bytes_keys=True)
        return opened.enter_context(contextlib.closing(link))

    def greet(self) -> dict[str, Any]:
        return self.link.receive()

    def serving(self, contract: Contract) -> Serving:
        if not isinstance(self.server.get("action_chunk_size"), int):
            raise InputError(
                f"The server at {self.address} states no action_chunk_size. Either it isn't "
                "starVLA's, or it is an older one, whose actions are still normalized."
            )
        keys = self.server.get("available_unnorm_keys") or []
        key = self.unnorm_key or self.server.get("default_unnorm_key")
        if keys and key not in keys and (key is not None or len(keys) > 1):
            raise InputError(f"Set policy.unnorm_key to one of the server's: {', '.join(keys)}.")
        serving = super().serving(contract)
        size, trained = contract.image_size, self.server.get("training_obs_image_size")
        if trained in (None, [size, size]):
            return serving
        caveat = f"The checkpoint was trained on images of {trained}, and gets {[size, size]}."
        return replace(serving, caveats=(f"{caveat} env.resize sets their size.",))

    def chunk_length(self) -> int:
        return int(self.server["action_chunk_size"])

    def own_record(self) -> dict[str, Any]:
        return {"unnorm_key": self.unnorm_key, "num_ddim_steps": self.num_ddim_steps}

    def query(self, observation: Observation) -> np.ndarray:
        images = list(self.images(observation, "agentview", "wrist").values())
        examples = [{"image": images, "lang": observation.instruction}]
        self.link.send(
            {"examples": examples, "do_sample": False, "use_ddim": True, **self.own_record()}
        )
        match self.link.receive():
            case {"ok": True, "data": {"actions": np.ndarray(shape=(1, *_)) as batch}}:
                actions = self.actions_in({"actions": batch[0]}, "actions")
            case {"error": error}:
                self.link.fail(f"sent an error: {error}")
            case _:
                self.link.fail("sent no array of shape (1, n, 7) as data.actions")
        if self.gripper == "one_is_open":
            actions[:, -1] = actions[:, -1] > 0.5  # The contract alone would hold still at 0.5.
        return actions

    def sent_state(self, observation: Observation) -> None:
        return None
