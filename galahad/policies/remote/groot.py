"""The client of Isaac-GR00T's policy server, which asks as its LIBERO environment does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from galahad.errors import FatalError, InputError, explain
from galahad.policies.base import Serving
from galahad.policies.checkpoints import require_suite
from galahad.policies.remote import codec
from galahad.policies.remote.client import api_key
from galahad.policies.remote.connections import ZeroMqConnection
from galahad.policies.remote.queueing import ClientQueueClient
from galahad.policies.serving import policy_state
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

PARTS = ("x", "y", "z", "roll", "pitch", "yaw", "gripper")
"""Of the state and of an action. The rotation is axis-angle, despite the names."""
N16_MARK = "__ModalityConfig_class__"


class _Modality(BaseModel):
    modality_keys: list[str] = Field(min_length=1)
    delta_indices: list[int]
    """The steps that it covers, counted from now."""


class _Modalities(BaseModel):
    video: _Modality
    state: _Modality
    action: _Modality
    language: _Modality


@dataclass(kw_only=True)
class GrootClient(ClientQueueClient[ZeroMqConnection]):
    sim_wrapper: bool = True
    """Whether the server has --use-sim-policy-wrapper, which takes flat keys."""
    api_key_env: str | None = None

    protocol = "groot"
    schemes = ("tcp",)

    def open_connection(self) -> ZeroMqConnection:
        self._as_npy = False
        return ZeroMqConnection(self.address, self.timeout, api_key(self.api_key_env))

    def greet(self) -> dict[str, Any]:
        match self._call("get_modality_config"):
            case {"video": {**video}, **others} if all(
                isinstance(each, dict) for each in others.values()
            ):
                self._as_npy = N16_MARK in video
                configs: dict[Any, Any] = {"video": video, **others}
                return {name: config.get("as_json") for name, config in configs.items()}
        self.connection.fail("sent no modality config")

    def serving(self, contract: Contract) -> Serving:
        try:
            modalities = _Modalities.model_validate(self.server)
        except ValidationError as error:
            raise InputError(
                f"The server's modality config isn't that of GR00T N1.6 or later: {explain(error)}"
            ) from error
        sent = {"video": list(filter(None, self.cameras.values())), "state": PARTS}
        for name, modality in ("video", modalities.video), ("state", modalities.state):
            if not set(modality.modality_keys) <= set(sent[name]) or modality.delta_indices != [0]:
                raise InputError(
                    f"The server needs {name} {modality.modality_keys} of steps "
                    f"{modality.delta_indices}, but is sent {list(sent[name])} of step 0. Check "
                    "policy.cameras, and that its --embodiment-tag is LIBERO_PANDA."
                )
        if sorted(modalities.action.modality_keys) != sorted(PARTS):
            raise InputError(
                f"The server's actions are {modalities.action.modality_keys}, not {list(PARTS)}. "
                "Check that its --embodiment-tag is LIBERO_PANDA."
            )
        if contract.state_layout != "axis_angle":
            raise InputError("GR00T's state needs env.state_layout=axis_angle.")
        require_suite(
            self.checkpoint_suite,
            self.suite,
            "NVIDIA trains one GR00T for each suite, and the server doesn't say which it has.",
        )
        self._language_key = modalities.language.modality_keys[0]
        return super().serving(contract)

    def chunk_length(self) -> int:
        return len(self.server["action"]["delta_indices"])

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._call("reset", options=None)

    def query(self, observation: Observation) -> np.ndarray:
        reply = self._call("get_action", observation=self._inputs(observation), options=None)
        names = [f"action.{part}" if self.sim_wrapper else part for part in PARTS]
        match reply:
            case [{**action}, _] if set(names) <= action.keys():
                parts: list[Any] = [action[name] for name in names]
            case _:
                self.connection.fail(f"sent no action with {', '.join(names)}")
        shapes = [part.shape if isinstance(part, np.ndarray) else () for part in parts]
        if len(set(shapes)) > 1 or len(shapes[0]) != 3 or shapes[0][::2] != (1, 1):
            self.connection.fail(f"sent an action whose parts have shapes {shapes}, not (1, n, 1)")
        return self.actions_in({"actions": np.concatenate(parts, axis=2)[0]}, "actions")

    def _inputs(self, observation: Observation) -> dict[str, Any]:
        """Each array is a batch of one, with one step."""
        images = self.images(observation, "agentview", "wrist")
        state = policy_state(observation, self.zero_state).astype(np.float32)[None, None]
        arrays = {
            "video": {name: image[None, None] for name, image in images.items()},
            "state": dict(zip(PARTS, np.split(state, range(1, len(PARTS)), axis=2), strict=True)),
        }
        if not self.sim_wrapper:
            return arrays | {"language": {self._language_key: [[observation.instruction]]}}
        flat = {f"{kind}.{name}": each for kind in arrays for name, each in arrays[kind].items()}
        return flat | {self._language_key: [observation.instruction]}

    def _call(self, endpoint: str, **data: Any) -> Any:
        request = {"endpoint": endpoint, "data": data, "api_token": api_key(self.api_key_env)}
        frame = self.connection.ask(codec.pack_for_groot(request, as_npy=self._as_npy))
        match self.connection.decoded(codec.unpack_from_groot, frame):
            case {"error": str(error)} if "must contain" in error or "must be in obs" in error:
                self.connection.fail(
                    f"sent an error: {error}. policy.sim_wrapper must say whether it was started "
                    "with --use-sim-policy-wrapper",
                    FatalError,
                )
            case {"error": error}:
                self.connection.fail(f"sent an error: {error}")
            case reply:
                return reply
