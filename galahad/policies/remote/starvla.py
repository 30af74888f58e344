"""The client of starVLA's policy server, which asks as starVLA's LIBERO evaluation does."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.config.options import PositiveCount
from galahad.errors import InputError
from galahad.policies.base import Serving
from galahad.policies.checkpoints import suite_in
from galahad.policies.remote.client import api_key
from galahad.policies.remote.connections import WebSocketConnection
from galahad.policies.remote.queueing import ClientQueueClient
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

OLD_FORWARD_CHECKPOINT = "Qwen3-VL-PI-LIBERO-4in1"
OLD_FORWARD_FLAG = (
    "--config_override framework.action_model.diffusion_model_cfg.use_canonical_forward=false"
)


@dataclass(kw_only=True)
class StarVlaClient(ClientQueueClient[WebSocketConnection]):
    unnorm_key: str | None = None
    num_ddim_steps: PositiveCount = 10
    use_canonical_forward: bool | None = None
    """How the server was started, which it doesn't report."""
    check_image_size: bool = True
    api_key_env: str | None = None

    protocol = "starvla"

    def open_connection(self) -> WebSocketConnection:
        return WebSocketConnection(
            self.address, self.timeout, api_key(self.api_key_env), bytes_keys=True
        )

    def greet(self) -> dict[str, Any]:
        return self.connection.receive()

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
        path = str(self.server.get("ckpt_path")).lower()
        if OLD_FORWARD_CHECKPOINT.lower() in path and self.use_canonical_forward is None:
            raise InputError(
                f"{OLD_FORWARD_CHECKPOINT} was trained with an older forward pass than the "
                "server's default, with which it scores far lower. Start the server with "
                f"{OLD_FORWARD_FLAG}. Since it doesn't report that, then add "
                "policy.use_canonical_forward=false."
            )
        size, trained = contract.image_size, self.server.get("training_obs_image_size")
        if self.check_image_size and trained not in (None, [size, size]):
            mend = f"Set env.resize={trained[0]}. " if trained[0] == trained[1] else ""
            raise InputError(
                f"The checkpoint was trained on images of {trained}, and would get {[size, size]}. "
                f"{mend}To send this size all the same, set policy.check_image_size=false."
            )
        return super().serving(contract)

    def served_suite(self) -> str | None:
        key = self.unnorm_key or self.server.get("default_unnorm_key")
        return suite_in(key) or suite_in(self.server.get("training_data_mix"))

    def chunk_length(self) -> int:
        return int(self.server["action_chunk_size"])

    def own_record(self) -> dict[str, Any]:
        return {"unnorm_key": self.unnorm_key, "num_ddim_steps": self.num_ddim_steps}

    def query(self, observation: Observation) -> np.ndarray:
        images = list(self.images(observation, "agentview", "wrist").values())
        examples = [{"image": images, "lang": observation.instruction}]
        self.connection.send(
            {"examples": examples, "do_sample": False, "use_ddim": True, **self.own_record()}
        )
        match self.connection.receive():
            case {"ok": True, "data": {"actions": np.ndarray(shape=(1, *_)) as batch}}:
                actions = self.actions_in({"actions": batch[0]}, "actions")
            case {"error": error}:
                self.connection.fail(f"sent an error: {error}")
            case _:
                self.connection.fail("sent no array of shape (1, n, 7) as data.actions")
        if self.gripper == "one_is_open":
            gripper = actions[:, -1]  # The contract alone would hold still at 0.5.
            actions[:, -1] = np.where(np.isfinite(gripper), gripper > 0.5, gripper)
        return actions

    def sent_state(self, observation: Observation) -> None:
        return None
