"""Messages on a local worker's socket. A large array, such as a frame, is sent from where it lies,
and read into the memory where it will stay."""

import os
import pickle
import struct
from multiprocessing.connection import Connection
from typing import Any

LARGE_BYTES = 2**14
"""A smaller array costs less to copy into the pickle than to send by itself."""
_COUNT = struct.Struct("=Q")


def send(connection: Connection, message: Any) -> None:
    apart: list[memoryview] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < LARGE_BYTES:
            return True
        apart.append(buffer.raw())
        return False

    pickled = pickle.dumps(message, protocol=5, buffer_callback=stays_in_pickle)
    sizes = [len(pickled), *map(len, apart)]
    head = b"".join(map(_COUNT.pack, [len(sizes), *sizes]))
    for part in (memoryview(head + pickled), *apart):
        sent = 0
        while sent < len(part):
            sent += os.write(connection.fileno(), part[sent:])


def receive(connection: Connection) -> Any:
    """Raises EOFError if the other end has closed."""
    (count,) = _COUNT.unpack(_read(connection, _COUNT.size))
    sizes = _COUNT.iter_unpack(_read(connection, count * _COUNT.size))
    pickled, *apart = (_read(connection, size) for (size,) in sizes)
    return pickle.loads(pickled, buffers=apart)


def _read(connection: Connection, size: int) -> bytearray:
    data, filled = bytearray(size), 0
    while filled < size:
        if not (more := os.readv(connection.fileno(), [memoryview(data)[filled:]])):
            raise EOFError
        filled += more
    return data
