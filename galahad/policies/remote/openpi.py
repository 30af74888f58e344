"""The client of openpi's protocol, and of what `galahad serve` adds to it."""

import contextlib
import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.base import EpisodeReport, Event, Finish, Serving
from galahad.policies.remote.client import API_KEY_ENV, CLIENT_QUEUE, PolicyClient, api_key
from galahad.policies.remote.connections import WebSocketConnection
from galahad.policies.serving import policy_state
from galahad.records.schema import PolicyTraits
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

CAMERA_KEYS = {"agentview": "observation/image", "wrist": "observation/wrist_image"}
STATE_KEY = "observation/state"
PROMPT_KEY = "prompt"
EXTENSION = "galahad"
"""The key, in metadata, requests and replies, of all that only our own two sides use."""
EXTENSION_VERSION = 1
POLICY_FACING = (
    *("render_size", "flip", "jpeg_quality", "resize", "resample", "crop_area"),
    *("state_layout", "gripper", "chunk_size"),
    *("wrist_flip", "jpeg_decoder", "channels", "swap_cameras", "quaternion_sign"),
    *("control", "action_layout", "translation_scale", "rotation_scale"),
    *("sentence_case", "full_stop"),
)
"""The keys of a contract that say what a policy sees and means, on which both sides must agree."""


@dataclass(kw_only=True)
class OpenpiClient(PolicyClient[WebSocketConnection]):
    """A reply is a chunk, so the rollout holds the queue and a flush needs nothing from openpi."""

    state_key: str = STATE_KEY
    prompt_key: str = PROMPT_KEY
    api_key_env: str | None = API_KEY_ENV
    check_contract: bool = True

    protocol = "openpi"
    _has_answered = False

    def open_connection(self) -> WebSocketConnection:
        return WebSocketConnection(
            self.address, self.timeout, api_key(self.api_key_env), bytes_keys=True
        )

    def greet(self) -> dict[str, Any]:
        return self.connection.receive()

    def serving(self, contract: Contract) -> Serving:
        record: dict[str, Any] = {"state_key": self.state_key, "prompt_key": self.prompt_key}
        self._ours = EXTENSION in self.server
        if not self._ours:
            return Serving(record | CLIENT_QUEUE)
        served = self.server[EXTENSION]
        lacks_keys = served.get("contract") and not served["contract"].keys() >= set(POLICY_FACING)
        if served["version"] != EXTENSION_VERSION or lacks_keys:
            raise InputError(f"The server at {self.address} runs another version of galahad.")
        _check_chunk_size(served, contract)
        self.traits = PolicyTraits(**served["traits"] | {"takes_normalizer": False})
        record |= {"seeded": True, "flush": "client_queue_and_server", "server": served}
        record["zero_state"] = self.zero_state or served["serving"].get("zero_state", False)
        caveats, chunk_size = tuple(served["caveats"]), None
        if served["contract"] is not None:  # The server in one file knows none.
            caveats += tuple(_check_contract(served, contract, self.check_contract))
            chunk_size = served["contract"]["chunk_size"]
        return Serving(record, chunk_size, tuple(served["log"]), caveats)

    def served_suite(self) -> str | None:
        return self.server[EXTENSION]["serving"].get("checkpoint_suite") if self._ours else None

    def shares_memory(self) -> bool:
        return self.has_memory and not self._ours  # Ours keeps a policy for each connection.

    def reset(self, seed: int) -> None:
        self._queued = 0
        self._in_episode = False
        self.reconnect()
        if self._ours:
            self._command("reset", {}, seed=seed)

    def act(self, observation: Observation) -> np.ndarray | Finish:
        request: dict[str, Any] = {
            **self.images(observation, "agentview", "wrist"),
            self.state_key: policy_state(observation, self.zero_state),
            self.prompt_key: observation.instruction,
        }
        if self._ours:
            counts = {
                "step": observation.step,
                "chunk_size": observation.chunk_size,
                "max_steps": observation.max_steps,
            }
            reply = self._command("act", request, counts=counts, slot=observation.slot)
            finish = reply[EXTENSION].get("finish")
            return Finish(**finish) if finish else self.actions_in(reply, "actions")
        return self.whole_chunk(self.actions_in(self._ask(request), "actions"), observation)

    def notify(self, event: Event) -> None:
        if self._ours:
            self._command("notify", {}, kind=type(event).__name__, event=asdict(event))

    def queued_actions(self) -> int:
        return self._queued

    def end_episode(self) -> EpisodeReport:
        with contextlib.closing(self):
            if self._in_episode:
                ended = self._command("end", {})[EXTENSION]
                series = {name: dict(pairs) for name, pairs in ended.get("series", {}).items()}
                return EpisodeReport(ended["fields"], series=series)
        return EpisodeReport()

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        """openpi's greeting doesn't name its robot, but another robot's policy lacks an input."""
        self.connection.send(request)
        try:
            reply = self.connection.receive()
        except GalahadError as error:
            if self._has_answered or "KeyError" not in str(error):
                raise
            raise FatalError(
                f"{error} Its policy reads other inputs than LIBERO's. Start openpi's "
                "serve_policy.py with --env LIBERO, since its default is ALOHA. For another "
                "server, set policy.cameras, policy.state_key and policy.prompt_key."
            ) from None
        self._has_answered = True
        return reply

    def _command(self, name: str, request: dict[str, Any], **arguments: Any) -> dict[str, Any]:
        self._in_episode = False  # After a fault the connection can't be asked for a report.
        self.connection.send(request | {EXTENSION: {"command": name, **arguments}})
        reply = self.connection.receive()
        if EXTENSION not in reply:
            raise GalahadError(f"The server at {self.address} ignored the command {name!r}.")
        self._queued, self._in_episode = reply[EXTENSION]["queued"], True
        return reply


def _check_chunk_size(served: dict[str, Any], contract: Contract) -> None:
    """Else the record would state a number of actions a query that never took effect."""
    size, limits = contract.chunk_size, served.get("chunk_limits")
    if size is not None and limits and not limits[0] <= size <= limits[1]:
        raise InputError(
            f"env.chunk_size={size} can't take effect, since the served policy chooses "
            f"{limits[1]} action(s) at a time. Use that number, or give `galahad serve` "
            f"env.chunk_size={size} too."
        )


def _check_contract(served: dict[str, Any], contract: Contract, strict: bool) -> list[str]:
    """Refuse another contract than the served policy's, or give a caveat if not `strict`.

    Only the simulator's side applies a contract, so the server can't impose its policy's.
    """
    theirs = served["contract"]
    ours = asdict(contract.for_policy(theirs["chunk_size"]))
    keys = [key for key in POLICY_FACING if theirs[key] != ours[key]]
    if not keys or served["traits"]["scripted"]:
        return []
    differences = ", ".join(f"{key}={ours[key]} (not {theirs[key]})" for key in keys)
    fact = (
        f"The policy is served for env={theirs['name']}, but this run's contract has {differences}."
    )
    # Poses that are run as deltas, or the reverse, fail in every episode.
    if not strict and "control" not in keys:
        return [fact]
    mend = " ".join(f"env.{key}={as_override(theirs[key])}" for key in keys)
    or_else = "" if "control" in keys else " If it is meant, set policy.check_contract=false."
    raise InputError(
        f"{fact} Use the command that `galahad serve` printed, or add {mend}.{or_else}"
    )


def as_override(value: Any) -> str:
    """A scalar or a list as it is typed after `key=`."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
