"""msgpack with NumPy arrays. openpi gives an array's fields bytes keys; vla-eval, string keys."""

from typing import Any

import msgpack
import numpy as np

from galahad.errors import GalahadError, describe


def pack(message: dict[str, Any], *, bytes_keys: bool) -> bytes:
    def encode(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        fields = {
            "__ndarray__": True,
            "data": value.tobytes(),
            "dtype": _plain_dtype(value.dtype).str,
            "shape": value.shape,
        }
        return {key.encode() if bytes_keys else key: field for key, field in fields.items()}

    return bytes(msgpack.packb(message, default=encode))


def unpack(frame: bytes) -> dict[str, Any]:
    """A map in either protocol's form."""
    try:
        message = msgpack.unpackb(frame, object_hook=_decode)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise GalahadError(f"A message is not valid msgpack: {describe(error)}") from error
    if not isinstance(message, dict):
        raise GalahadError(f"A message must be a map, not {type(message).__name__}.")
    return message


def _decode(value: dict[Any, Any]) -> Any:
    fields = {key.decode() if isinstance(key, bytes) else key: each for key, each in value.items()}
    if "__ndarray__" in fields:
        flat = np.frombuffer(fields["data"], _plain_dtype(fields["dtype"]))
        return flat.reshape(fields["shape"]).copy()  # A copy can be written to.
    if "__npgeneric__" in fields:
        return fields["data"]
    return fields


def _plain_dtype(name: Any) -> np.dtype:
    dtype = np.dtype(name)
    if dtype.kind not in "biufSU":
        raise ValueError(f"arrays hold numbers or text, not {dtype}")
    return dtype
