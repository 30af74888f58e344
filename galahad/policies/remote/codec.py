"""Messages with NumPy arrays in them, in each project's form. Only plain arrays are ever read."""

import base64
import io
import json
from collections.abc import Callable
from typing import Any

import msgpack
import numpy as np

from galahad.errors import GalahadError, describe

_DAMAGED = (ValueError, TypeError, KeyError, OverflowError, MemoryError, RecursionError)


def pack(message: dict[str, Any], *, bytes_keys: bool) -> bytes:
    """msgpack. openpi gives an array's fields bytes keys; vla-eval, string keys."""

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
    """A map in either form of `pack`."""
    message = _unpack(frame, _decode)
    if not isinstance(message, dict):
        raise GalahadError(f"A message must be a map, not {type(message).__name__}.")
    return message


def pack_for_groot(message: dict[str, Any], *, as_npy: bool) -> bytes:
    """msgpack. N1.6 holds an array as a .npy file; later versions, as msgpack-numpy does."""

    def encode(array: np.ndarray) -> dict[Any, Any]:
        if as_npy:
            np.save(file := io.BytesIO(), array, allow_pickle=False)
            return {"__ndarray_class__": True, "as_npy": file.getvalue()}
        layout = {b"type": array.dtype.str, b"kind": b"", b"shape": array.shape}
        return {b"nd": True, **layout, b"data": array.tobytes()}

    return bytes(msgpack.packb(message, default=encode))


def unpack_from_groot(frame: bytes) -> Any:
    def decode(fields: dict[Any, Any]) -> Any:
        if "__ndarray_class__" in fields:
            return np.lib.format.read_array(io.BytesIO(fields["as_npy"]), allow_pickle=False)
        if b"nd" in fields:
            return _array(fields[b"data"], fields[b"type"], fields.get(b"shape", ()))
        return fields

    return _unpack(frame, decode)


def to_json(message: dict[str, Any]) -> str:
    """With arrays as the json-numpy package writes them."""

    def encode(array: np.ndarray) -> dict[str, Any]:
        data = base64.b64encode(array.tobytes()).decode()
        return {"__numpy__": data, "dtype": array.dtype.str, "shape": array.shape}

    return json.dumps(message, default=encode)


def from_json(text: bytes) -> Any:
    def decode(fields: dict[str, Any]) -> Any:
        if "__numpy__" in fields:
            return _array(base64.b64decode(fields["__numpy__"]), fields["dtype"], fields["shape"])
        return fields

    try:
        return json.loads(text, object_hook=decode)
    except _DAMAGED as error:
        raise GalahadError(f"A message is not valid JSON: {describe(error)}") from error


def _unpack(frame: bytes, decode: Callable[[dict[Any, Any]], Any]) -> Any:
    try:
        return msgpack.unpackb(frame, object_hook=decode)
    except _DAMAGED as error:
        raise GalahadError(f"A message is not valid msgpack: {describe(error)}") from error


def _decode(value: dict[Any, Any]) -> Any:
    fields = {key.decode() if isinstance(key, bytes) else key: each for key, each in value.items()}
    if "__ndarray__" in fields:
        return _array(fields["data"], fields["dtype"], fields["shape"])
    if "__npgeneric__" in fields:
        return fields["data"]
    return fields


def _array(data: bytes, dtype: Any, shape: Any) -> np.ndarray:
    """A copy, which can be written to."""
    return np.frombuffer(data, _plain_dtype(dtype)).reshape(shape).copy()


def _plain_dtype(name: Any) -> np.dtype:
    dtype = np.dtype(name)
    if dtype.kind not in "biufSU":
        raise ValueError(f"arrays hold numbers or text, not {dtype}")
    return dtype
