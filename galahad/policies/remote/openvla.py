"""The clients of `vla-scripts/deploy.py` in OpenVLA and in OpenVLA-OFT: JSON over HTTP."""

import json
from abc import abstractmethod
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, NoReturn

import numpy as np

from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.base import Serving
from galahad.policies.checkpoints import require_suite, suite_in
from galahad.policies.remote import codec
from galahad.policies.remote.connections import HttpConnection
from galahad.policies.remote.queueing import ClientQueueClient
from galahad.policies.serving import policy_state
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

MAX_ERRORS_BEFORE_AN_ANSWER = 3


@dataclass(kw_only=True)
class DeployClient(ClientQueueClient[HttpConnection]):
    schemes = ("http",)
    _answered_form: int | None = None
    _errors = 0

    @abstractmethod
    def inputs(self, observation: Observation) -> list[dict[str, Any]]:
        """The request, apart from the images and the sentence, in each form to try in turn."""

    def open_connection(self) -> HttpConnection:
        return HttpConnection(self.address, self.timeout)

    def greet(self) -> dict[str, Any]:
        """The server says nothing of itself. That it refuses a GET shows that the path is there."""
        status, _ = self.connection.ask("GET", self._path)
        if status != HTTPStatus.METHOD_NOT_ALLOWED:
            self.connection.fail(f"has no action endpoint at {self._path} (HTTP {status})")
        return {}

    def query(self, observation: Observation) -> np.ndarray:
        common = self.images(observation, "agentview", "wrist")
        for form, inputs in enumerate(self.inputs(observation)):
            if self._answered_form not in (None, form):
                continue
            reply = self._post(common | inputs | {"instruction": observation.instruction})
            if reply != "error":
                actions = self.connection.decoded(codec.from_json, reply.encode(errors="replace"))
                self._answered_form = form
                return self.actions_in({"actions": actions}, "actions")
        self._fail_without_a_cause()

    def _post(self, request: dict[str, Any]) -> str:
        sent = json.dumps({"encoded": codec.to_json(request)}).encode()
        status, body = self.connection.ask("POST", self._path, sent)
        if status != HTTPStatus.OK:
            self.connection.fail(f"sent an error (HTTP {status}): {body.decode(errors='replace')}")
        reply = self.connection.decoded(codec.from_json, body)
        if not isinstance(reply, str):
            self.connection.fail(f"sent a {type(reply).__name__} in place of encoded actions")
        return reply

    def _fail_without_a_cause(self) -> NoReturn:
        """The greeting can't show a wrong setup, which would make an error of every episode."""
        self._errors += 1
        hopeless = self._answered_form is None and self._errors >= MAX_ERRORS_BEFORE_AN_ANSWER
        self.connection.fail(
            f"sent {'nothing but errors' if hopeless else 'an error'}, whose cause is in its own "
            "log. OpenVLA's server needs policy=openvla, and the task.suite that its checkpoint "
            "is for, or policy.unnorm_key if its statistics aren't named after a suite. OFT's "
            "needs policy=openvla_oft, and must be started with the checkpoint's "
            "--num_images_in_input, which is 2 for LIBERO",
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

    def served_suite(self) -> str | None:
        return suite_in(self.unnorm_key)

    def prepare(self, contract: Contract, normalizer: Any) -> Serving:
        if isinstance(self.suite, list) and not self.unnorm_key:
            why = "OpenVLA's server is asked for one set of statistics throughout a run."
            require_suite(self.checkpoint_suite, self.suite, why)
        return super().prepare(contract, normalizer)

    def inputs(self, observation: Observation) -> list[dict[str, Any]]:
        """The suite's statistics are asked for by name, so a server with another's refuses."""
        suite = suite_in(self.checkpoint_suite or self.suite)
        if self.unnorm_key or suite is None:
            return [{"unnorm_key": self.unnorm_key}]
        return [{"unnorm_key": suite}, {"unnorm_key": f"{suite}_no_noops"}]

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
        require_suite(
            self.checkpoint_suite,
            self.suite,
            "OFT's server scales every action by the statistics of its --unnorm_key, even with "
            "weights for all four suites, and doesn't say which those are.",
        )
        return super().serving(contract)

    def own_record(self) -> dict[str, Any]:
        return {"server_crops": self.server_crops}

    def inputs(self, observation: Observation) -> list[dict[str, Any]]:
        return [{"state": policy_state(observation, self.zero_state)}]
