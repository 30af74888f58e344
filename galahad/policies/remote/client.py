"""What the clients of all protocols share: the config, the checks, and a connection an episode."""

import contextlib
import copy
import json
import os
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from filelock import FileLock
from pydantic import Field

from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.adapting import as_array
from galahad.policies.base import ACTION_SIZE, Serving
from galahad.policies.checkpoints import CheckpointSuite, RunSuites, check_suite
from galahad.policies.remote.connections import WEBSOCKET_SCHEMES, Address, Connection
from galahad.policies.serving import MIXES_EPISODES, Requirements, enforce
from galahad.records.hashing import hash_value
from galahad.records.schema import PolicyTraits
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

Port = Annotated[int, Field(ge=1, le=65535, strict=True)]
Seconds = Annotated[float, Field(gt=0, le=86400, strict=True)]
Cameras = dict[Literal["agentview", "wrist"], str | None]

API_KEY_ENV = "OPENPI_API_KEY"
UNSEEDED = (
    "The server's protocol takes no seed, so its randomness is uncontrolled: "
    "another run may give other episodes, and conditions share no sampling noise."
)
UNVERIFIED = (
    "With swap.queue={queues}, a new sentence is sent but nothing shows that the model reads it: "
    "one that encodes its prompt once an episode would be scored as ignoring the switch."
)

# A server that is told of no swap. With no seed, a trial can't tell a sentence from noise.
CLIENT_QUEUE = {
    "seeded": False,
    "flush": "client_queue",
    "new_instruction": {"flush": "unverified", "drain": "unverified"},
}


@dataclass(kw_only=True)
class PolicyClient[C: Connection](ABC):
    """Each episode has a connection of its own, so that no fault or late reply carries over."""

    host: str
    port: Port
    timeout: Seconds
    cameras: Cameras
    """The server's name for each camera, or None for one that isn't sent."""
    zero_state: bool = False
    has_memory: bool = False
    """Whether the server's model remembers earlier queries of an episode."""
    require: Requirements = field(default_factory=dict)
    suite: RunSuites = None
    checkpoint_suite: CheckpointSuite | None = None

    takes_suites: ClassVar[bool] = True
    protocol: ClassVar[str]
    schemes: ClassVar[tuple[str, ...]] = WEBSOCKET_SCHEMES
    """Those that a URL in `host` may have."""
    one_connection: ClassVar[bool] = False
    """Whether the server takes one at a time. Waiting for it could not be told from a hang."""

    def __post_init__(self) -> None:
        self.address = Address.parse(self.host, self.port, self.schemes)
        self.traits = PolicyTraits(reproducible=False, has_memory=self.has_memory)
        self._opened = contextlib.ExitStack()
        self._slots: dict[int, Self] = {}
        names = [name for name in self.cameras.values() if name is not None]
        if len(set(names)) < len(names):
            raise InputError(f"policy.cameras gives both cameras the name {names[0]}.")

    @abstractmethod
    def open_connection(self) -> C:
        """Connect to `self.address`."""

    @abstractmethod
    def greet(self) -> dict[str, Any]:
        """What the server says about itself on a new connection."""

    @abstractmethod
    def serving(self, contract: Contract) -> Serving:
        """Check `self.server` against the contract, and give the protocol's part of the record."""

    def served_suite(self) -> str | None:
        """The one suite that the server's weights or statistics are known to be for."""
        return None

    def prepare(self, contract: Contract, normalizer: Any) -> Serving:
        self.server = self.connect(in_turn=self.one_connection)
        self.close()
        serving = self.serving(contract)
        check_suite(self.checkpoint_suite or self.served_suite(), self.suite)
        self._action_size = ACTION_SIZE if self.traits.libero_actions else contract.action_size
        record = {
            "protocol": self.protocol,
            "cameras": self.cameras,
            "zero_state": self.zero_state,
            "server": self.server,
            **serving.record,
        }
        enforce(self.require, record)
        return replace(
            serving, record=record, caveats=(*serving.caveats, *_caveats_of_protocol(record))
        )

    def for_slot(self, slot: int) -> Self:
        """A client like this prepared one, with connections of its own."""
        if slot > 0 and self.shares_memory():
            raise FatalError(MIXES_EPISODES.format(key="executor.batch"))
        twin = copy.copy(self)
        twin._opened, twin._slots = contextlib.ExitStack(), {}
        return self._slots.setdefault(slot, twin)

    def shares_memory(self) -> bool:
        """Whether one connection's queries can change the answers on another."""
        return self.has_memory

    def reconnect(self) -> None:
        # The lock also holds between the jobs of a sweep, which may run side by side.
        if self.connect(in_turn=self.one_connection or self.shares_memory()) != self.server:
            self.close()
            raise FatalError(
                f"The server at {self.address} now describes itself otherwise than when the run "
                "began, so it may serve another policy."
            )

    def connect(self, in_turn: bool) -> dict[str, Any]:
        """A server that can't even greet would spoil every episode, so that stops the run."""
        self.close()
        if in_turn:
            name = f"galahad-server-{hash_value([os.getuid(), str(self.address)]):.16}.lock"
            self._opened.enter_context(FileLock(Path(tempfile.gettempdir()) / name))
        try:
            self.connection = self.open_connection()
            self._opened.callback(self.connection.close)
            greeting = json.dumps(self.greet(), default=_as_json)
        except FatalError:
            raise
        except GalahadError as error:
            self.close()
            raise FatalError(
                f"{error} Is a server of the {self.protocol} protocol up at policy.host and "
                "policy.port?"
            ) from None
        return dict(json.loads(self.connection.redact(greeting), parse_constant=str))

    def close(self) -> None:
        for client in self._slots.values():
            client.close()
        self._opened.close()

    def images(self, observation: Observation, *cameras: Any) -> dict[str, np.ndarray]:
        """The images by the server's names, in the order of `cameras`."""
        names = {camera: self.cameras.get(camera) for camera in cameras}
        return {name: observation.image(camera) for camera, name in names.items() if name}

    def actions_in(self, reply: dict[str, Any], key: str) -> np.ndarray:
        """A reply's one action or chunk of them, as float64 (n, the contract's action size)."""
        size = self._action_size
        if key not in reply:
            self.connection.fail(f"sent no {key!r}, only {list(reply)}")
        try:
            actions = np.asarray(reply[key])
        except ValueError:
            self.connection.fail("sent actions whose rows differ in shape")
        if actions.dtype.kind not in "iuf":
            self.connection.fail(f"sent actions of type {actions.dtype}, not numbers")
        chunk = as_array(actions)
        if chunk.shape[1:] != (size,) or not chunk.size:
            self.connection.fail(
                f"sent actions of shape {actions.shape}, not ({size},) or (n, {size})"
            )
        return chunk

    def whole_chunk(self, actions: np.ndarray, observation: Observation) -> np.ndarray:
        """With too few, the record would state a number of actions a query that never ran."""
        if len(actions) < observation.chunk_size:
            self.connection.fail(
                f"sent actions of shape {actions.shape}, too few for "
                f"env.chunk_size={observation.chunk_size}. Set env.chunk_size={len(actions)}"
            )
        return actions


def api_key(variable: str | None) -> str | None:
    key = os.environ.get(variable or "", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key in ${variable} has characters that a header can't carry.")
    return key or None


def _caveats_of_protocol(record: dict[str, Any]) -> tuple[str, ...]:
    """One caveat for all that the protocol hides, if it hides anything."""
    limits = [] if record["seeded"] else [UNSEEDED]
    hearing = record.get("new_instruction", {})
    if queues := [queue for queue in hearing if hearing[queue] == "unverified"]:
        limits.append(UNVERIFIED.format(queues=" or ".join(queues)))
    return (" ".join(limits),) if limits else ()


def _as_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else repr(value)
