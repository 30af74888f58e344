"""The clients of `vla-scripts/deploy.py` in OpenVLA and in OpenVLA-OFT: JSON over HTTP."""

import contextlib
import json
from abc import abstractmethod
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, NoReturn

import numpy as np

from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.base import Serving
from galahad.policies.remote import codec
from galahad.policies.remote.client_queue import ClientQueueClient
from galahad.policies.remote.link import HttpLink
from galahad.policies.serving import policy_state
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

MAX_ERRORS_BEFORE_AN_ANSWER = 3


@dataclass(kw_only=True)
class DeployClient(ClientQueueClient[HttpLink]):
    schemes = ("http",)
    _has_answered = False
    _errors = 0

    @abstractmethod
    def inputs(self, observation: Observation) -> dict[str, Any]:
        """The request, apart from the images and the sentence."""

    def open_link(self, opened: contextlib.ExitStack) -> HttpLink:
        return opened.enter_context(contextlib.closing(HttpLink(self.address, self.timeout)))

    def greet(self) -> dict[str, Any]:
        """The server says nothing of itself. That it refuses a GET shows that the path is there."""
        status, _ = self.link.ask("GET", self._path)
        if status != HTTPStatus.METHOD_NOT_ALLOWED:
            self.link.fail(f"has no action endpoint at {self._path} (HTTP {status})")
        return {}

    def query(self, observation: Observation) -> np.ndarray:
        request = self.images(observation, "agentview", "wrist") | self.inputs(observation)
        encoded = codec.to_json(request | {"instruction": observation.instruction})
        status, body = self.link.ask("POST", self._path, json.dumps({"encoded": encoded}).encode())
        if status != HTTPStatus.OK:
            self.link.fail(f"sent an error (HTTP {status}): {body.decode(errors='replace')}")
        reply = self.link.decoded(codec.from_json, body)
        if reply == "error":
            self._fail_without_a_cause()
        if not isinstance(reply, str):
            self.link.fail(f"sent a {type(reply).__name__} in place of encoded actions")
        actions = self.link.decoded(codec.from_json, reply.encode(errors="replace"))
        self._has_answered = True
        return self.actions_in({"actions": actions}, "actions")

    def _fail_without_a_cause(self) -> NoReturn:
        """The greeting can't show a wrong setup, which would make an error of every episode."""
        self._errors += 1
        hopeless = not self._has_answered and self._errors >= MAX_ERRORS_BEFORE_AN_ANSWER
        self.link.fail(
            f"sent {'nothing but errors' if hopeless else 'an error'}, whose cause is in its own "
            "log. OpenVLA's server needs policy=openvla, with policy.unnorm_key if its checkpoint "
            "has the statistics of several data sets. OFT's needs policy=openvla_oft, and must be "
            "started with the checkpoint's --num_images_in_input, which is 2 for LIBERO",
            FatalError if hopeless else GalahadError,
        )

    @property
    def _path(self) -> str:
        return self.address.path.rstrip("/") or "/act"


@dataclass(kw_only=True)
class OpenVlaClient(DeployClient):
    """The server takes the image as it comes, and gives one action."""

    unnorm_key: str | None = None

    protocol = "openvla"

    def chunk_length(self) -> int:
        return 1

    def own_record(self) -> dict[str, Any]:
        return {"unnorm_key": self.unnorm_key}

    def inputs(self, observation: Observation) -> dict[str, Any]:
        return {"unnorm_key": self.unnorm_key}

    def sent_state(self, observation: Observation) -> None:
        return None


@dataclass(kw_only=True)
class OftClient(DeployClient):
    """The server compresses, resizes and crops with the code of OFT's own evaluation."""

    server_crops: bool = True

    protocol = "openvla_oft"

    def serving(self, contract: Contract) -> Serving:
        if self.server_crops and contract.crop_area < 1:
            raise InputError(
                f"env={contract.name} crops each image, and OFT's server would crop it again. Use "
                "env=openvla_oft, or policy.server_crops=false if it has --center_crop False."
            )
        if "wrist" not in (self.cameras.get("wrist") or "wrist"):
            raise InputError("OFT's server ignores a policy.cameras.wrist without 'wrist' in it.")
        return super().serving(contract)

    def own_record(self) -> dict[str, Any]:
        return {"server_crops": self.server_crops}

    def inputs(self, observation: Observation) -> dict[str, Any]:
        return {"state": policy_state(observation, self.zero_state)}
