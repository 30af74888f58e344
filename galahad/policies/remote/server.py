"""`galahad serve`: a policy behind openpi's protocol."""

import contextlib
import copy
import hmac
import socket
import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import Server, ServerConnection, serve

from galahad import terminal
from galahad.errors import GalahadError, InputError, describe
from galahad.policies.adapting import as_policy
from galahad.policies.base import Closes, Policy, Serving, traits_of
from galahad.policies.remote import codec
from galahad.policies.remote.openpi import (
    CAMERA_KEYS,
    EXTENSION,
    EXTENSION_VERSION,
    POLICY_FACING,
    PROMPT_KEY,
    STATE_KEY,
)
from galahad.policies.remote.session import NotInRequest, Session
from galahad.policies.serving import Forks
from galahad.sim.contract import Contract

MAX_REQUEST_BYTES = 32 * 2**20  # Two images of the largest size that a contract allows.
SECONDS_TO_STOP = 10.0  # For calls in progress: a policy may be stuck in one.


class PolicyServer:
    """Each connection has a policy to itself, and calls to policies are made one at a time."""

    def __init__(
        self,
        load: Callable[[], tuple[Policy, Serving]],
        *,
        name: str,
        contract: Contract,
        seed: int,
        api_key: str | None,
    ) -> None:
        self._load, self._seed, self._api_key = load, seed, api_key
        self._lock = threading.Lock()
        self._first, serving = load()
        self.serving = copy.deepcopy(serving)  # The policy may go on using the record's parts.
        self._idle = [] if isinstance(self._first, Forks) else [self._first]
        expected = asdict(contract.for_policy(self.serving.chunk_size))
        self._chunk_size = expected["chunk_size"]
        traits = traits_of(self._first)
        if traits.privileged:
            self._rehearse(name, contract.image_size)
        self._metadata = {
            "version": EXTENSION_VERSION,
            "policy": name,
            "contract": {key: expected[key] for key in ("name", *POLICY_FACING)},
            "chunk_limits": self.serving.chunk_limits,
            "traits": traits.model_dump(),
            "serving": self.serving.record,
            "log": self.serving.log,
            "caveats": self.serving.caveats,
        }

    def listen(self, listener: socket.socket) -> Server:
        return serve(
            self._converse,
            sock=listener,
            process_request=self._admit,
            compression=None,
            max_size=MAX_REQUEST_BYTES,
            ping_interval=None,  # A client that is busy with its simulator may answer no ping.
        )

    @contextlib.contextmanager
    def accepting(self, listener: socket.socket) -> Iterator[threading.Thread]:
        """Accept connections in the thread that this yields, until the block ends.

        websockets' shutdown waits for the accept loop to end, even if it never began. So the loop
        starts first, and in a thread, where no interrupt reaches it.
        """
        listening = self.listen(listener)
        thread = threading.Thread(target=listening.serve_forever, daemon=True)
        thread.start()
        try:
            yield thread
        finally:
            stopping = threading.Thread(target=listening.shutdown, daemon=True)
            stopping.start()
            stopping.join(SECONDS_TO_STOP)

    def close(self) -> None:
        for policy in [self._first] if isinstance(self._first, Forks) else self._idle:
            if isinstance(policy, Closes):
                policy.close()

    def _rehearse(self, name: str, image_size: int) -> None:
        """A policy that may read true object poses can be served only if it doesn't."""
        black = np.zeros((image_size, image_size, 3), np.uint8)
        request = dict.fromkeys(CAMERA_KEYS.values(), black) | {STATE_KEY: np.zeros(8)}
        session = Session(self._first, self._seed, self._chunk_size)
        try:
            session.answer(request | {PROMPT_KEY: "pick up the milk"})
        except NotInRequest as error:
            raise InputError(
                f"policy={name} can't be served. {error} Name another, as in: "
                "galahad serve policy=lerobot policy.path=FOLDER"
            ) from error
        session.end_episode()

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        if "Origin" in request.headers:  # Any web page could otherwise reach a loopback server.
            return connection.respond(HTTPStatus.FORBIDDEN, "Browsers are not served.\n")
        given = "".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if self._api_key and not hmac.compare_digest(given, f"Api-Key {self._api_key}".encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "The API key is missing or wrong.\n")
        return None

    def _converse(self, connection: ServerConnection) -> None:
        try:
            connection.send(codec.pack({EXTENSION: self._metadata}, bytes_keys=True))
            while True:
                self._lend_policy(connection, _receive(connection))
        except ConnectionClosed:
            pass
        except Exception as error:  # A policy's fault ends its connection, not the server.
            terminal.stderr.print(f"A request failed: {describe(error)}", style="yellow")
            with contextlib.suppress(ConnectionClosed):
                connection.send(describe(error))
            connection.close(CloseCode.INTERNAL_ERROR, "The last frame gives the cause.")

    def _lend_policy(self, connection: ServerConnection, request: dict[str, Any]) -> None:
        """Answer requests until the episode ends.

        The policy is idle again before the last reply leaves, so that the client's next episode
        finds it, and doesn't make us load a second.
        """
        with self._lock:
            session = Session(self._take(), self._seed, self._chunk_size)
        try:
            while True:
                with self._lock:
                    reply = codec.pack(session.answer(request), bytes_keys=True)
                if request.get(EXTENSION) == {"command": "end"}:
                    break
                connection.send(reply)
                request = _receive(connection)
        finally:
            with self._lock:
                session.end_episode()
                self._idle.append(session.policy)
        connection.send(reply)

    def _take(self) -> Policy:
        if self._idle:
            return self._idle.pop()
        if isinstance(self._first, Forks):
            return as_policy(self._first.fork())
        policy, serving = self._load()
        if serving.record != self.serving.record:
            raise GalahadError("The policy's files have changed since the server started.")
        return policy


def open_listener(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except (OSError, OverflowError, UnicodeError) as error:
        raise InputError(f"Can't listen on {host}, port {port}: {error}") from error


def _receive(connection: ServerConnection) -> dict[str, Any]:
    if isinstance(frame := connection.recv(), str):
        raise GalahadError("A request must be a binary frame of msgpack, not text.")
    return codec.unpack(frame)
