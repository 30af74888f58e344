"""Init states: their layout, their checks, and their files, which are read with no torch.

A row holds the time, then positions, then velocities. Both go through the robot's nine joints,
each movable object's free joint, and the fixtures' hinges and slides, in that order. LIBERO takes
any row as it is. Nothing that a pickle names is ever run.
"""

import functools
import io
import math
import pickle
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from galahad.errors import InputError, describe
from galahad.tasks.bddl import Problem
from galahad.tasks.models import JOINTS

FIRST_OBJECT_COLUMN = 10  # After the time, seven arm joints and two fingers.
FREE_JOINT_SIZE = 7
ROBOT_JOINTS = 9
FREE_JOINT_VELOCITIES = 6

MAX_BYTES = 50_000_000
"""Of a file, and of what it unpacks to."""
SUFFIXES = (
    *(".pruned_init", ".pruned_init.npz", ".pruned_init.npy"),
    *(".init", ".init.npz", ".init.npy", ".npy", ".npz"),
)
"""Best first: LIBERO evaluates on `.pruned_init`."""
KEYS = ("states", "init_states")
"""What the states may be called, in a file that holds several arrays."""
_LEGACY_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_DATA_NAMES = {
    "numpy": {"_reconstruct", "_frombuffer", "ndarray", "dtype"},
    "torch": {"_rebuild_tensor_v2", "DoubleStorage", "FloatStorage"},
    "_codecs": {"encode"},
    "collections": {"OrderedDict"},
    "builtins": {"bytes"},
    "__builtin__": {"bytes"},
}
"""All that a pickle of arrays or tensors names, by package."""


def pose_columns(problem: Problem, name: str) -> slice:
    """Where a row holds a movable object's position in metres, and its wxyz quaternion."""
    start = FIRST_OBJECT_COLUMN
    for other, category in problem.objects.items():
        if other == name:
            return slice(start, start + FREE_JOINT_SIZE)
        start += FREE_JOINT_SIZE + JOINTS.get(category, 0)
    raise KeyError(name)


def state_width(problem: Problem) -> int | None:
    """How many numbers a row must have. None if only the simulator knows a body's joints."""
    if problem.extended or not JOINTS.keys() >= set(problem.fixtures.values()):
        return None
    categories = [*problem.objects.values(), *problem.fixtures.values()]
    joints = ROBOT_JOINTS + sum(JOINTS.get(category, 0) for category in categories)
    return 1 + 2 * joints + (FREE_JOINT_SIZE + FREE_JOINT_VELOCITIES) * len(problem.objects)


def check_init_states(states: np.ndarray, problem: Problem, path: Path) -> None:
    """Refuse rows that aren't states of this scene, naming the file that they came from."""
    if states.ndim != 2 or states.dtype.kind not in "fiu":
        raise InputError(
            f"{path} must hold one row of real numbers for each initial state, but holds "
            f"{states.dtype} of shape {states.shape}."
        )
    if not np.isfinite(states).all():
        row, column = np.argwhere(~np.isfinite(states))[0]
        raise InputError(f"{path}: row {row} has {states[row, column]} in column {column}.")
    if (width := state_width(problem)) is not None:
        check_width(states, width, path)
    for name in problem.objects:
        lengths = np.linalg.norm(states[:, pose_columns(problem, name)][:, 3:], axis=1)
        if len(rows := np.flatnonzero(abs(lengths - 1) > 0.01)):
            raise InputError(
                f"{path}: row {rows[0]} has no unit quaternion where {name}'s orientation belongs. "
                "The file is damaged, or was made for another scene."
            )


def check_width(states: np.ndarray, width: int, path: Path) -> None:
    if states.shape[1] != width:
        raise InputError(
            f"{path} has rows of {states.shape[1]} numbers, but a state of its task's scene has "
            f"{width}. The file was made for a scene with other objects or fixtures."
        )


def read_init_states(path: Path) -> np.ndarray:
    """The array in a torch archive, a pickle, a .npy or a .npz file, whatever the file's suffix.

    A lone state, as LIBERO-Plus saves it, is given as one row.
    """
    try:
        _check_size(path.stat().st_size)
        if not path.is_file():
            raise InputError("It is not a file.")
        states = _read(path.read_bytes())
        return states[None] if states.ndim == 1 and states.size else states
    except Exception as error:  # Zip files, pickles and NumPy each fail in many ways.
        raise InputError(f"{path} can't be read: {describe(error)}") from error


def as_npy(states: np.ndarray) -> bytes:
    np.save(buffer := io.BytesIO(), states, allow_pickle=False)
    return buffer.getvalue()


def as_torch_archive(states: np.ndarray) -> bytes:
    """What `torch.save` writes for an array, which is how LIBERO ships its init states."""
    # NumPy 2 names a module that NumPy 1, which most LIBERO installations have, lacks.
    pickled = pickle.dumps(states, protocol=2).replace(b"cnumpy._core.", b"cnumpy.core.", 1)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("archive/data.pkl"), pickled)
        archive.writestr(zipfile.ZipInfo("archive/version"), "3\n")
    return buffer.getvalue()


def _read(content: bytes) -> np.ndarray:
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if content.startswith(b"PK"):
        return _read_archive(zipfile.ZipFile(io.BytesIO(content)))
    if content.startswith(pickle.PROTO):
        return _read_pickles(io.BytesIO(content))
    if content.startswith(b"version https://git-lfs"):
        raise InputError("It is a Git LFS pointer. Fetch the file with `git lfs pull`.")
    raise InputError("It is no torch archive, pickle, .npy or .npz file.")


def _read_archive(archive: zipfile.ZipFile) -> np.ndarray:
    _check_size(sum(entry.file_size for entry in archive.infolist()))
    for name in archive.namelist():
        if name.endswith("/data.pkl"):
            folder, value = name.removesuffix(".pkl"), _Reader(archive.open(name)).load()
            return _states(value, functools.cache(lambda key: archive.read(f"{folder}/{key}")))  # noqa: B023
    entries = {name.removesuffix(".npy"): name for name in archive.namelist()}
    return np.lib.format.read_array(archive.open(_chosen(entries)), allow_pickle=False)


def _read_pickles(file: io.BytesIO) -> np.ndarray:
    """One pickle or, as torch wrote before 1.6, five of them and then each tensor's numbers."""
    value, storages = _Reader(file).load(), {}
    if value == _LEGACY_TORCH_MAGIC:
        _version, _system, reader = _Reader(file).load(), _Reader(file).load(), _Reader(file)
        value = reader.load()
        for key in _Reader(file).load():
            count = int.from_bytes(file.read(8), "little")
            storages[key] = file.read(count * reader.dtypes[key].itemsize)
    return _states(value, storages.__getitem__)


@dataclass(eq=False)
class _Call:
    """A call that the pickle asks for. It is only noted."""

    name: str
    arguments: tuple[Any, ...]
    state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle.Unpickler):
    def __init__(self, file: Any) -> None:
        super().__init__(file, encoding="bytes")
        self.dtypes: dict[str, np.dtype[Any]] = {}

    def find_class(self, module: str, name: str) -> Callable[..., _Call]:
        if name not in _DATA_NAMES.get(module.partition(".")[0], ()):
            raise InputError(
                f"Its pickle would run code ({module:.60}.{name:.60}), and initial states are only "
                "numbers. Nothing was run."
            )
        return lambda *arguments: _Call(name, arguments)

    def persistent_load(self, saved: Any) -> tuple[str, np.dtype[Any]]:
        """Which entry of the file holds a tensor's numbers, and their type."""
        _, kind, key, *_ = saved
        self.dtypes[key] = np.dtype({"DoubleStorage": "<f8", "FloatStorage": "<f4"}[kind().name])
        return key, self.dtypes[key]


def _states(value: Any, storage: Callable[[str], bytes]) -> np.ndarray:
    """An array or a tensor, or a list with one for each row, perhaps under a key."""
    value = _chosen(value) if isinstance(value, dict) else value
    if not isinstance(value, list | tuple):
        return _array(value, storage)
    rows, size = [], 0
    for row in value:
        rows.append(_array(row, storage))
        _check_size(size := size + rows[-1].nbytes)
    if len({row.shape for row in rows}) > 1:
        raise InputError("Its rows are not all of one length.")
    return np.array(rows)


def _array(value: Any, storage: Callable[[str], bytes]) -> np.ndarray:
    match value:
        case _Call("_reconstruct", _, (_, shape, dtype, is_fortran, data)):
            return _from_bytes(data, dtype, shape, "F" if is_fortran else "C")
        case _Call("_frombuffer", (data, dtype, shape, order)):
            return _from_bytes(data, dtype, shape, order)
        case _Call("_rebuild_tensor_v2", ((key, dtype), offset, shape, strides, *_)):
            _check_size(math.prod(shape) * dtype.itemsize)
            steps = [stride * dtype.itemsize for stride in strides]
            return np.ndarray(shape, dtype, storage(key), offset * dtype.itemsize, steps).copy()
        case [*numbers] if all(isinstance(each, int | float) for each in numbers):
            return np.array(numbers, np.float64)
    raise InputError("It holds something other than an array of numbers.")


def _from_bytes(data: Any, dtype: _Call, shape: tuple[int, ...], order: Any) -> np.ndarray:
    kind = np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1])
    if kind.kind not in "fiu":
        raise InputError(f"It holds an array of {kind}, and not of numbers.")
    if isinstance(data, _Call):  # Protocol 2 writes bytes as text.
        data = data.arguments[0].encode("latin-1") if data.arguments else b""
    return np.frombuffer(data, kind).reshape(shape, order=order).copy()


def _chosen(entries: Mapping[str, Any]) -> Any:
    named = [entries[key] for key in KEYS if key in entries] or [*entries.values()]
    if len(named) != 1:
        raise InputError(
            f"It holds {len(entries)} arrays ({', '.join(map(str, entries)):.200}). Keep one, or "
            f"call the right one {KEYS[0]}."
        )
    return named[0]


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It holds more than the limit of {MAX_BYTES:,} bytes.")
