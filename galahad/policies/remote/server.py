"""`galahad serve`: a policy behind openpi's protocol."""

import contextlib
import copy
import functools
import hmac
import ipaddress
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from http import HTTPStatus
from typing import Any

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from galahad import terminal
from galahad.config.options import Closes
from galahad.errors import GalahadError, InputError, Postponed, describe
from galahad.policies.adapting import ActsInBatches, as_policy
from galahad.policies.base import HasSlots, Policy, Serving, traits_of
from galahad.policies.checks import Sample, check_batches, check_state
from galahad.policies.remote import codec
from galahad.policies.remote.client import API_KEY_ENV
from galahad.policies.remote.connections import POSTPONED
from galahad.policies.remote.handlers import (
    BATCH_KEY,
    EpisodeHandler,
    NotInRequest,
    RequestBatcher,
    RequestObservation,
)
from galahad.policies.remote.openpi import (
    CAMERA_KEYS,
    EXTENSION,
    EXTENSION_VERSION,
    POLICY_FACING,
    PROMPT_KEY,
    STATE_KEY,
)
from galahad.policies.serving import Forks
from galahad.policies.slots import NO_BATCHES, refuse_missed_resets, slot_of, why_unslotted
from galahad.sim.contract import Contract
from galahad.sim.world import RobotState

MAX_REQUEST_BYTES = 32 * 2**20  # Two images of the largest size that a contract allows.
SECONDS_TO_STOP = 10.0  # For calls in progress: a policy may be stuck in one.
PROMPTS = ("pick up the milk", "put the black bowl in the top drawer of the cabinet and close it")


class PolicyServer:
    """Each episode has a slot to itself, and calls to policies are made one at a time.

    With a `batch` above 1, up to that many connections' queries go to `act_batch` together.
    """

    def __init__(
        self,
        load: Callable[[], tuple[Policy, Serving]],
        *,
        name: str,
        contract: Contract,
        seed: int,
        api_key: str | None,
        batch: int = 1,
    ) -> None:
        self._load, self._seed, self._api_key = load, seed, api_key
        self._lock = threading.Condition()
        self._first, serving = load()
        self.serving = copy.deepcopy(serving)  # The policy may go on using the record's parts.
        self._slots: list[Policy] = []
        self._in_flight: set[int] = set()
        self._batcher: RequestBatcher | None = None
        expected = asdict(contract.for_policy(self.serving.chunk_size))
        self._chunk_size = expected["chunk_size"]
        traits = traits_of(self._first)
        if traits.privileged:
            self._refuse_object_poses(name, contract)
        samples = [functools.partial(self._sample, contract, prompt) for prompt in PROMPTS]
        player = slot_of(self._first, 0) if isinstance(self._first, HasSlots) else self._first
        check_state(player, ("reset", "notify"), samples)
        batching = {}
        if batch > 1:
            caveat = self._check_batches(name, samples, batch)
            self._batcher = RequestBatcher(self._first, batch, self._lock, self._in_flight)
            batching = {"batch_changes_floats": caveat is not None if traits.reproducible else None}
            if caveat is not None:
                traits = traits.model_copy(update={"reproducible": False})
                self.serving = replace(self.serving, caveats=(*self.serving.caveats, caveat))
        self._metadata = {
            "version": EXTENSION_VERSION,
            "policy": name,
            "contract": {key: expected[key] for key in ("name", *POLICY_FACING)},
            "chunk_limits": self.serving.chunk_limits,
            "traits": traits.model_dump(),
            "serving": self.serving.record,
            "log": self.serving.log,
            "caveats": self.serving.caveats,
            **batching,
        }

    @contextlib.contextmanager
    def accepting(self, listener: socket.socket) -> Iterator[threading.Thread]:
        """Accept connections in the thread that this yields, until the block ends.

        websockets' shutdown waits for the accept loop to end, even if it never began. So the loop
        starts first, and in a thread, where no interrupt reaches it.
        """
        listening = serve(
            self._serve_connection,
            sock=listener,
            process_request=self._check_headers,
            compression=None,
            max_size=MAX_REQUEST_BYTES,
            ping_interval=None,  # A client that is busy with its simulator may answer no ping.
        )
        thread = threading.Thread(target=listening.serve_forever, daemon=True)
        thread.start()
        try:
            yield thread
        finally:
            stopping = threading.Thread(target=listening.shutdown, daemon=True)
            stopping.start()
            stopping.join(SECONDS_TO_STOP)

    def close(self) -> None:
        is_shared = isinstance(self._first, HasSlots | Forks) or self._batcher is not None
        idle = [each for slot, each in enumerate(self._slots) if slot not in {0, *self._in_flight}]
        for policy in (self._first, *([] if is_shared else idle)):
            if isinstance(policy, Closes):
                policy.close()

    @property
    def can_batch(self) -> bool:
        return self._why_unbatched() is None

    def _why_unbatched(self) -> str | None:
        return why_unslotted(self._first) if isinstance(self._first, ActsInBatches) else NO_BATCHES

    def _check_batches(self, name: str, samples: Sequence[Sample], size: int) -> str | None:
        """The caveat on its batches, if they need one."""
        if (reason := self._why_unbatched()) is not None:
            raise InputError(f"{BATCH_KEY} {size} can't take effect, since policy={name} {reason}.")
        refuse_missed_resets(self._first, BATCH_KEY)
        slots = [slot_of(self._first, slot) for slot in range(size)]
        return check_batches(self._first, slots, samples, key=BATCH_KEY)

    def _sample(self, contract: Contract, prompt: str, slot: int, step: int) -> Any:
        request, steps = _made_up_request(contract, prompt), contract.max_steps
        return RequestObservation(request, step, self._chunk_size, steps, len(prompt), slot)

    def _refuse_object_poses(self, name: str, contract: Contract) -> None:
        """A policy that may read true object poses can be served only if it doesn't."""
        handler = EpisodeHandler(self._first, self._seed, self._chunk_size)
        try:
            handler.answer(_made_up_request(contract, PROMPTS[0]))
        except NotInRequest as error:
            raise InputError(
                f"policy={name} can't be served. {error} Name another, as in: "
                "galahad serve policy=lerobot policy.path=FOLDER"
            ) from error
        handler.end_episode()

    def _check_headers(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        if "Origin" in request.headers:  # Any web page could otherwise reach a loopback server.
            return connection.respond(HTTPStatus.FORBIDDEN, "Browsers are not served.\n")
        given = "".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if self._api_key and not hmac.compare_digest(given, f"Api-Key {self._api_key}".encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "The API key is missing or wrong.\n")
        return None

    def _serve_connection(self, connection: ServerConnection) -> None:
        try:
            connection.send(codec.pack({EXTENSION: self._metadata}, bytes_keys=True))
            while True:
                self._serve_episode(connection, _receive(connection))
        except ConnectionClosed:
            pass
        except Exception as error:  # A policy's fault ends its connection, not the server.
            terminal.stderr.print(f"A request failed: {describe(error)}", style="yellow")
            with contextlib.suppress(ConnectionClosed):
                connection.send(POSTPONED * isinstance(error, Postponed) + describe(error))
            connection.close(CloseCode.INTERNAL_ERROR, "The last frame gives the cause.")

    def _serve_episode(self, connection: ServerConnection, request: dict[str, Any]) -> None:
        """Answer requests until the episode ends.

        The slot is free again before the last reply leaves, so that the client's next episode
        finds it, and doesn't make us load a second policy.
        """
        with self._lock:
            slot = self._take_slot()
        told = slot if self._batcher or isinstance(self._first, HasSlots) else None
        act = self._batcher.act if self._batcher else None
        handler = EpisodeHandler(self._slots[slot], self._seed, self._chunk_size, told, act)
        try:
            while True:
                with self._lock:
                    reply = codec.pack(handler.answer(request), bytes_keys=True)
                if request.get(EXTENSION) == {"command": "end"}:
                    break
                connection.send(reply)
                request = _receive(connection)
        finally:
            with self._lock:
                self._in_flight.remove(slot)
                self._lock.notify_all()  # A batch may have been waiting for this episode.
                handler.end_episode()
        connection.send(reply)

    def _take_slot(self) -> int:
        slot = min(set(range(len(self._slots) + 1)) - self._in_flight)
        if slot == len(self._slots):
            self._slots.append(self._new_slot(slot))
        self._in_flight.add(slot)
        return slot

    def _new_slot(self, slot: int) -> Policy:
        if self._batcher or isinstance(self._first, HasSlots):
            return slot_of(self._first, slot)
        if isinstance(self._first, Forks):
            return as_policy(self._first.fork())
        if slot == 0:
            return self._first
        policy, serving = self._load()
        if serving.record != self.serving.record:
            raise GalahadError("The policy's files have changed since the server started.")
        return policy


def _made_up_request(contract: Contract, prompt: str) -> dict[str, Any]:
    """With noise for images, since black ones could hide how a batch is rounded."""
    generator, size = np.random.default_rng(len(prompt)), contract.image_size
    images = generator.integers(0, 256, (len(CAMERA_KEYS), size, size, 3), np.uint8)
    hand, fingers = generator.uniform(0, 0.2, 3), np.array([0.04, -0.04])
    robot = RobotState(hand, np.array([1.0, 0, 0, 0]), fingers, generator.uniform(-1, 1, 7))
    request = dict(zip(CAMERA_KEYS.values(), images, strict=True))
    return request | {STATE_KEY: contract.state(robot), PROMPT_KEY: prompt}


def open_listener(host: str, port: int, any_host: bool = False) -> socket.socket:
    """Without `any_host`, only an address that no other machine can reach is accepted."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not any_host and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(
                f"With --host {host} and no key, anyone who can reach the port could use the "
                f"policy. Set {API_KEY_ENV} here and for the client, or add --no-key."
            )
        return socket.create_server(address, family=family)
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(f"Can't listen on {host}, port {port}: {error}") from error


def _receive(connection: ServerConnection) -> dict[str, Any]:
    if isinstance(frame := connection.recv(), str):
        raise GalahadError("A request must be a binary frame of msgpack, not text.")
    return codec.unpack(frame)
