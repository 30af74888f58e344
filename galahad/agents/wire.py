"""Messages on a unix socket: one line of JSON each way, and one request a connection.

A request is like `{"verb": "wait", "arguments": {"steps": 5}}`. The reply has `ok`, and then either
`result`, or a failure's `kind`, `message` and `evidence`. An array has `dtype`, `shape`, `base64`.
"""

import base64
import contextlib
import json
import select
import socket
import time
from pathlib import Path
from typing import Any

import numpy as np

from galahad.errors import InputError

SECONDS_TO_SPEAK = 10.0
SECONDS_PER_POLL = 0.02
MAX_PATH_BYTES = 107


class BadMessage(Exception):
    pass


def listen(path: Path) -> socket.socket:
    if len(bytes(path)) > MAX_PATH_BYTES:
        raise InputError(f"{path} is too long for a unix socket. Set TMPDIR to a shorter path.")
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen()
    return listener


def accept(listener: socket.socket, seconds: float = SECONDS_PER_POLL) -> socket.socket | None:
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    return listener.accept()[0] if poller.poll(1000 * seconds) else None


def receive(connection: socket.socket, max_bytes: int) -> bytes:
    deadline, data = time.monotonic() + SECONDS_TO_SPEAK, b""
    while b"\n" not in data and len(data) <= max_bytes:
        connection.settimeout(max(deadline - time.monotonic(), 0.001))
        try:
            part = connection.recv(max_bytes + 1 - len(data))
        except OSError:
            part = b""
        if not part:
            raise BadMessage(f"A request is one line, sent within {SECONDS_TO_SPEAK:g} s.")
        data += part
    if len(data) > max_bytes:
        raise BadMessage(f"A request may have at most {max_bytes} bytes.")
    return data


def send(connection: socket.socket, message: Any) -> None:
    """A peer that has gone, or that doesn't read, loses its reply."""
    connection.settimeout(SECONDS_TO_SPEAK)
    with contextlib.suppress(OSError):
        connection.sendall(f"{json.dumps(message, default=_encode)}\n".encode())


def _encode(value: np.ndarray | bytes) -> dict[str, Any]:
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    return {"dtype": value.dtype.str, "shape": value.shape, **_encode(value.tobytes())}
