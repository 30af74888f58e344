"""One connection to a policy server, on which every exchange has a deadline and a size limit."""

import contextlib
import http.client
import io
import pickle
import socket
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect

from galahad.errors import GalahadError, InputError, Postponed, describe
from galahad.policies.remote import codec

MAX_REPLY_BYTES = 16 * 2**20
MAX_CONNECT_SECONDS = 20
MAX_ERROR_CHARACTERS = 2000
POSTPONED = "No episode is at fault. "
"""Begins the error frame with which `galahad serve` stops its client's run, to be resumed."""
WEBSOCKET_SCHEMES = ("ws", "wss")
TOO_LARGE = f"sent a reply over the limit of {MAX_REPLY_BYTES // 2**20} MiB"


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    scheme: str = "ws"
    path: str = ""

    @classmethod
    def parse(cls, host: str, port: int, schemes: tuple[str, ...] = WEBSOCKET_SCHEMES) -> "Address":
        """`host` is a name, an IP address or a URL of `schemes`. A port in it beats `port`."""
        host = host.strip()
        if "@" in host or "?" in host:
            raise InputError(
                "policy.host may hold no user, password or query, since the config is recorded. "
                "Put a key in the environment variable that policy.api_key_env names."
            )
        if host.count(":") > 1 and "[" not in host and "/" not in host:
            return cls(host, port, schemes[0])  # A bare IPv6 address.
        try:
            url = urlsplit(host if "://" in host else f"{schemes[0]}://{host}")
            if url.hostname and url.scheme in schemes:
                return cls(url.hostname, url.port or port, url.scheme, url.path)
        except ValueError as error:
            raise InputError(f"policy.host={host!r} can't be read: {error}") from error
        urls = " or ".join(f"{scheme}://" for scheme in schemes)
        raise InputError(f"policy.host={host!r} is no name, IP address, or {urls} URL.")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Connection:
    """A TCP connection. Whatever goes wrong on it is a GalahadError that names the server."""

    def __init__(self, address: Address, timeout: float, secret: str | None = None) -> None:
        self._address = address
        self.timeout = timeout
        self._secret = secret
        self._timed_out = False
        self._connect()

    def _connect(self) -> None:
        try:
            self._socket = socket.create_connection(
                (self._address.host, self._address.port), min(self.timeout, MAX_CONNECT_SECONDS)
            )
        except (OSError, UnicodeError) as error:
            self.fail(f"can't be reached: {error}")
        self._socket.settimeout(None)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def fail(self, what: str, kind: type[GalahadError] = GalahadError) -> NoReturn:
        what = self.redact(what)
        if len(what) > MAX_ERROR_CHARACTERS:  # A traceback ends with its cause.
            what = f"{what[:100]} ... {what[-MAX_ERROR_CHARACTERS:]}"
        raise kind(f"The server at {self._address} {what.rstrip().rstrip('.')}.") from None

    def decoded[Message](self, decode: Callable[[bytes], Message], data: bytes) -> Message:
        try:
            return decode(data)
        except GalahadError as error:
            self.fail(f"sent what can't be read. {error}")

    def redact(self, text: str) -> str:
        """A server may repeat the key that it was sent."""
        return text.replace(self._secret, "<api key>") if self._secret else text

    def close(self) -> None:
        self._socket.close()

    @contextlib.contextmanager
    def _deadline(self) -> Iterator[None]:
        """A socket's own timeout would not stop a reply that drips, or a websocket's send."""
        timer = threading.Timer(self.timeout, self._give_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (OSError, EOFError, WebSocketException, http.client.HTTPException) as error:
            if self._timed_out:
                self.fail(f"did not answer within policy.timeout={self.timeout:g} seconds")
            sent = error.sent if isinstance(error, ConnectionClosed) else None
            if sent is not None and sent.code == CloseCode.MESSAGE_TOO_BIG:
                self.fail(TOO_LARGE)
            self.fail(f"dropped or refused the connection: {error}")
        finally:
            timer.cancel()

    def _read(self, size: int) -> bytes:
        if size > MAX_REPLY_BYTES:
            self.fail(f"{TOO_LARGE}, or speaks another protocol")
        data = bytearray()
        while len(data) < size:
            if not (part := self._socket.recv(size - len(data))):
                raise EOFError("it closed the socket; see its log")
            data += part
        return bytes(data)

    def _give_up(self) -> None:
        self._timed_out = True
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


class WebSocketConnection(Connection):
    """msgpack maps in binary frames. A text frame is the server's error."""

    def __init__(
        self, address: Address, timeout: float, api_key: str | None, *, bytes_keys: bool
    ) -> None:
        super().__init__(address, timeout, api_key)
        self._bytes_keys = bytes_keys
        with contextlib.ExitStack() as opened, self._deadline():
            opened.callback(self._socket.close)
            self._websocket: ClientConnection = opened.enter_context(
                connect(
                    f"{address.scheme}://{address}{address.path}",
                    sock=self._socket.dup(),  # TLS takes over the socket that it is given.
                    additional_headers={"Authorization": f"Api-Key {api_key}"} if api_key else {},
                    compression=None,
                    max_size=MAX_REPLY_BYTES,
                    open_timeout=None,
                    close_timeout=1,
                    ping_interval=None,  # A server that is busy with inference answers no ping.
                )
            )
            self._opened = opened.pop_all()

    def send(self, message: dict[str, Any]) -> None:
        with self._deadline():
            self._websocket.send(codec.pack(message, bytes_keys=self._bytes_keys))

    def receive(self) -> dict[str, Any]:
        with self._deadline():
            frame = self._websocket.recv()
        if isinstance(frame, str):
            kind = Postponed if frame.startswith(POSTPONED) else GalahadError
            self.fail(f"sent an error: {frame}", kind)
        return self.decoded(codec.unpack, frame)

    def close(self) -> None:
        with self._deadline():
            self._opened.close()


class HttpConnection(Connection):
    """Each request has a new socket, since a server drops one that has been idle for seconds."""

    def ask(self, method: str, path: str, json_body: bytes | None = None) -> tuple[int, bytes]:
        """The reply's status and body."""
        if self._socket.fileno() < 0:
            self._connect()
        connection = http.client.HTTPConnection(self._address.host, self._address.port)
        connection.sock = self._socket.dup()  # It may close its own while the body is being read.
        with contextlib.closing(self), contextlib.closing(connection), self._deadline():
            connection.request(method, path, json_body, {"Content-Type": "application/json"})
            with connection.getresponse() as reply:
                body = reply.read(MAX_REPLY_BYTES + 1)
                if len(body) > MAX_REPLY_BYTES:
                    self.fail(TOO_LARGE)
                if reply.length or self._timed_out:
                    raise EOFError("its reply broke off")
                return reply.status, body


class ZeroMqConnection(Connection):
    """The asking side of ZeroMQ's REQ/REP, on the wire that its specification 23 (ZMTP 3.0) gives.

    libzmq hides a refused connection, a dropped one and a reply that is too large: each would be a
    wait for the whole timeout, with no cause.
    """

    MORE, LONG, COMMAND = 1, 2, 4  # A frame's flags.
    GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
    READY = b"\x05READY\x0bSocket-Type\0\0\0\x03REQ"

    def __init__(self, address: Address, timeout: float, secret: str | None) -> None:
        super().__init__(address, timeout, secret)
        with contextlib.ExitStack() as on_failure, self._deadline():
            on_failure.callback(self.close)
            self._socket.sendall(self.GREETING)
            if self._read(len(self.GREETING))[:1] != self.GREETING[:1]:
                self.fail("does not speak ZeroMQ")
            self._socket.sendall(self._frame(self.COMMAND, self.READY))
            self._read_frame()  # Its own READY.
            on_failure.pop_all()

    def ask(self, request: bytes) -> bytes:
        with self._deadline():
            self._socket.sendall(self._frame(self.MORE, b"") + self._frame(0, request))
            while True:  # Past the empty frame that comes before each message.
                flags, body = self._read_frame()
                if not flags & (self.MORE | self.COMMAND):
                    return body

    def _frame(self, flags: int, body: bytes) -> bytes:
        return bytes([flags | self.LONG]) + len(body).to_bytes(8, "big") + body

    def _read_frame(self) -> tuple[int, bytes]:
        [flags] = self._read(1)
        return flags, self._read(int.from_bytes(self._read(8 if flags & self.LONG else 1), "big"))


class PickleConnection(Connection):
    """Pickled dicts, each after its length in four big-endian bytes."""

    def ask(self, message: dict[str, Any]) -> dict[str, Any]:
        request = pickle.dumps(message, protocol=4)
        with self._deadline():
            self._socket.sendall(len(request).to_bytes(4, "big") + request)
            data = self._read(int.from_bytes(self._read(4), "big"))
        try:
            reply = _BuiltinsUnpickler(io.BytesIO(data)).load()
        except Exception as error:  # pickle documents no limit to the errors of damaged data.
            self.fail(f"sent what can't be read: {describe(error)}")
        if not isinstance(reply, dict):
            self.fail(f"sent a {type(reply).__name__} in place of a dict")
        if "err" in reply:
            self.fail(f"sent an error: {reply['err']}")
        return reply


class _BuiltinsUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        """Loading any class or function would let the server run code here."""
        raise pickle.UnpicklingError(f"a reply may hold builtins only, not {module}.{name}")
