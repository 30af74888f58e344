"""Which GPUs a process may use, and the device that it draws on. Importing this loads no GL."""

import contextlib
import ctypes
import functools
import itertools
import os
import re
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_ssize_t, c_uint, c_void_p, cast
from ctypes import create_string_buffer as buffer
from dataclasses import dataclass
from typing import Any

from galahad.errors import InputError, unknown

CUDA_VARIABLE = "CUDA_VISIBLE_DEVICES"
EGL_VARIABLE = "MUJOCO_EGL_DEVICE_ID"
GPU_NAME = re.compile(r"[0-9]+|(GPU|MIG)-.+")

GL_PACKAGES = "libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libglib2.0-0"
LIBRARIES = {"egl": ("EGL", GL_PACKAGES), "osmesa": ("OSMesa", "libosmesa6")}
"""The library of each back end that needs no screen, and the Debian packages that have it."""
ALSO_EGL = (
    *("", "glfw", "enable", "enabled", "on", "true", "1"),
    *("disable", "disabled", "off", "false", "0"),
)
"""MuJoCo's other values of MUJOCO_GL. robosuite puts egl in their place."""

NVIDIA_ADVICE = (
    "To draw on an NVIDIA GPU, EGL needs the driver's libEGL_nvidia; a container gets it with "
    "NVIDIA_DRIVER_CAPABILITIES=all."
)

MAX_DEVICES = 256  # MuJoCo lists only 10, and a node with 8 GPUs may have 17.
EGL_EXTENSIONS = 0x3055
EGL_PLATFORM_DEVICE_EXT = 0x313F
EGL_CUDA_DEVICE_NV = 0x323A
EGL_DEVICE_UUID_EXT = 0x335C
EGL_OPENGL_API = 0x30A2
GL_RENDERER, GL_VERSION = 0x1F01, 0x1F02
UUID_BYTES = 16


def allotment(environment: Mapping[str, str]) -> list[str] | None:
    """Each GPU's number, UUID or MIG name in CUDA_VISIBLE_DEVICES. None means all of them.

    As for CUDA, the list ends at the first entry that names no GPU, such as -1.
    """
    if CUDA_VARIABLE not in environment:
        return None
    entries = (entry.strip() for entry in environment[CUDA_VARIABLE].split(","))
    return list(itertools.takewhile(GPU_NAME.fullmatch, entries))


def with_one_gpu(
    environment: Mapping[str, str], gpus: Sequence[int], worker: int
) -> dict[str, str]:
    """The environment of a worker that gets its turn of `gpus`, which count in the allotment."""
    allotted = allotment(environment)
    if allotted is not None and max(gpus) >= len(allotted):
        valid = f"Valid: {list(range(len(allotted)))}." if allotted else "Leave executor.gpus out."
        raise InputError(
            f"executor.gpus={list(gpus)} counts from 0 within {CUDA_VARIABLE}="
            f"{environment[CUDA_VARIABLE]!r}, which gives {len(allotted)} GPU(s). {valid}"
        )
    index = gpus[worker % len(gpus)]
    kept = {name: value for name, value in environment.items() if name != EGL_VARIABLE}
    return kept | {CUDA_VARIABLE: str(index) if allotted is None else allotted[index]}


def install(packages: str) -> str:
    return f"run: sudo apt-get install -y {packages}"


def gl_backend() -> str:
    """MuJoCo's GL back end: the user's MUJOCO_GL, or the one that needs no screen.

    Call it before MuJoCo is imported, which reads that variable.
    """
    given = os.environ.setdefault("MUJOCO_GL", "cgl" if sys.platform == "darwin" else "egl")
    backend = given.strip().lower()
    if sys.platform != "linux" or backend == "glx":
        return given
    if backend not in (*LIBRARIES, *ALSO_EGL):
        raise unknown("MUJOCO_GL", given, (*LIBRARIES, "glx"))
    if backend == "osmesa":  # robosuite knows only this spelling, and MuJoCo any.
        given = os.environ["MUJOCO_GL"] = backend
    else:
        backend = "egl"
    if (platform := os.environ.get("PYOPENGL_PLATFORM") or backend).lower() != backend:
        raise InputError(
            f"PYOPENGL_PLATFORM={platform} contradicts MUJOCO_GL={given}. Unset the first, "
            "or give both the same value."
        )
    library(backend)
    return given


@functools.cache
def library(backend: str) -> ctypes.CDLL:
    """Load a back end's shared library, under the names that PyOpenGL tries."""
    name, packages = LIBRARIES[backend]
    for suffix in ("", *(f".{version}" for version in range(9, -1, -1))):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(f"lib{name}.so{suffix}")
    raise InputError(
        f"MUJOCO_GL={backend} needs lib{name}, which can't be loaded; {install(packages)}"
    )


@dataclass(frozen=True)
class Device:
    """What EGL says of one of its devices."""

    software: bool = False
    cuda: int | None = None
    """Its number for CUDA, if it is NVIDIA's and CUDA sees it."""
    uuid: str | None = None
    """As nvidia-smi writes it: GPU-xxxxxxxx-..."""

    def __str__(self) -> str:
        if self.software:
            return "the CPU"
        return (self.uuid or "a GPU") + ("" if self.cuda is None else f" (cuda:{self.cuda})")


def choose(devices: Sequence[Device], environment: Mapping[str, str]) -> int:
    """EGL's number of the device to draw on: the user's choice, or the first allotted GPU.

    EGL ignores CUDA_VISIBLE_DEVICES, and numbers its devices in its own way.
    """
    if not devices:
        raise InputError(f"EGL has no driver. {NVIDIA_ADVICE} For the CPU, {install(GL_PACKAGES)}")
    if named := environment.get(EGL_VARIABLE, "").strip():
        if not (named.isdecimal() and int(named) < len(devices)):
            raise InputError(f"{EGL_VARIABLE}={named} is no device's number. {listed(devices)}")
        return int(named)
    allotted = allotment(environment)
    if allotted is None:
        return 0
    setting = f"{CUDA_VARIABLE}={environment[CUDA_VARIABLE]!r}"
    if not allotted:
        return _cpu(devices, f"{setting} gives no GPU")
    if allotted[0].startswith("MIG-"):
        return _cpu(devices, f"{setting} gives a MIG instance, which can't run OpenGL")
    if all(device.software for device in devices):
        return 0
    if (found := _find_first(devices, allotted)) is None:
        raise InputError(
            f"None of EGL's devices is the first GPU of {setting}. Check that variable, and "
            f"executor.gpus, which sets it. {NVIDIA_ADVICE} {listed(devices)}"
        )
    return found


def listed(devices: Sequence[Device]) -> str:
    each = ", ".join(f"{number} is {device}" for number, device in enumerate(devices))
    return f"Choose one of EGL's devices with {EGL_VARIABLE}: {each}."


def _find_first(devices: Sequence[Device], allotted: list[str]) -> int | None:
    name = allotted[0]
    for number, device in enumerate(devices):
        if device.uuid and device.uuid.lower().startswith(name.lower()):  # A prefix will do.
            return number
    by_cuda = {each.cuda: number for number, each in enumerate(devices) if each.cuda is not None}
    if by_cuda and max(by_cuda) < len(allotted):  # The driver counts within the allotment.
        return by_cuda.get(0)
    if not name.isdecimal():
        return None
    if by_cuda:  # It counts over the whole machine.
        return by_cuda.get(int(name))
    # Without CUDA, as on AMD's GPUs, there are no numbers but EGL's own.
    return int(name) if int(name) < len(devices) and not devices[int(name)].software else None


def _cpu(devices: Sequence[Device], reason: str) -> int:
    for number, device in enumerate(devices):
        if device.software:
            return number
    raise InputError(
        f"{reason}, and EGL has no driver for the CPU. {listed(devices)} Or {install(GL_PACKAGES)}"
    )


def egl_devices() -> list[Device]:
    return [_describe(handle) for handle in _handles()]


def open_display(device_id: int = -1) -> Any:
    """An initialized display, in place of robosuite's, which takes a CUDA number for EGL's."""
    from OpenGL import EGL

    return cast(_display(), EGL.EGLDisplay)


def hardware() -> dict[str, str]:
    """The `gpus` of this process's machine, and the `gl_renderer` that it would draw with.

    A key is left out if there is none, or no answer. A child asks GL, since a driver may crash, and
    so may a model that is loaded after one.
    """
    questions = {}
    if allotment(os.environ) != []:
        questions["gpus"] = [
            "nvidia-smi",
            "--query-gpu=name,driver_version",
            "--format=csv,noheader",
        ]
    if gl_backend().strip().lower() in ("egl", *ALSO_EGL):
        questions["gl_renderer"] = [sys.executable, "-m", __name__]
    found = {}
    for key, command in questions.items():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            answer = subprocess.run(command, capture_output=True, text=True, check=True, timeout=20)
            found[key] = "; ".join(dict.fromkeys(answer.stdout.splitlines()))
    return {key: answer for key, answer in found.items() if answer}


def _renderer_name() -> str:
    """With its driver's version. The context has no config and no surface."""
    display = _display()
    _function("eglBindAPI", c_uint, c_uint)(EGL_OPENGL_API)
    context = _function("eglCreateContext", c_void_p, *[c_void_p] * 4)(display, None, None, None)
    _function("eglMakeCurrent", c_uint, *[c_void_p] * 4)(display, None, None, context)
    names = map(_function("glGetString", c_char_p, c_uint), (GL_RENDERER, GL_VERSION))
    return b", OpenGL ".join(names).decode()


def _display() -> Any:
    found = egl_devices()
    number = choose(found, os.environ)
    get_display = _function("eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
    display = get_display(EGL_PLATFORM_DEVICE_EXT, _handles()[number], None)
    initialize = _function("eglInitialize", c_uint, c_void_p, c_void_p, c_void_p)
    if not (display and initialize(display, None, None)):
        cause = f"Mesa's driver for it may be missing; {install(GL_PACKAGES)}"
        if not found[number].software:
            cause = f"This job may have no right to it, or it has no driver. {NVIDIA_ADVICE}"
        raise InputError(
            f"EGL's device {number}, {found[number]}, can't be opened "
            f"(error {_function('eglGetError', c_int)():#x}). {listed(found)} {cause}"
        )
    print(f"Drawing on EGL's device {number}, {found[number]}.", file=sys.stderr)
    return display


def _handles() -> list[int]:
    handles, count = (c_void_p * MAX_DEVICES)(), c_int()
    query = _function("eglQueryDevicesEXT", c_uint, c_int, c_void_p, c_void_p)
    if query:  # With no driver, there is no such function.
        query(MAX_DEVICES, handles, byref(count))
    return [handle for handle in handles[: count.value] if handle]


def _describe(handle: int) -> Device:
    query = _function("eglQueryDeviceStringEXT", c_char_p, c_void_p, c_int)
    extensions = (query(handle, EGL_EXTENSIONS) or b"").split()
    device = Device(
        software=b"EGL_MESA_device_software" in extensions,
        cuda=_cuda_number(handle) if b"EGL_NV_device_cuda" in extensions else None,
        uuid=_uuid(handle) if b"EGL_EXT_device_persistent_id" in extensions else None,
    )
    _function("eglGetError", c_int)()  # PyOpenGL would blame its next call for a query's error.
    return device


def _cuda_number(handle: int) -> int | None:
    number = c_ssize_t(-1)
    query = _function("eglQueryDeviceAttribEXT", c_uint, c_void_p, c_int, c_void_p)
    answered = query(handle, EGL_CUDA_DEVICE_NV, byref(number))
    return number.value if answered and number.value >= 0 else None


def _uuid(handle: int) -> str | None:
    value, size = buffer(UUID_BYTES), c_int()
    query = _function("eglQueryDeviceBinaryEXT", c_uint, c_void_p, c_int, c_int, c_void_p, c_void_p)
    answered = query and query(handle, EGL_DEVICE_UUID_EXT, UUID_BYTES, value, byref(size))
    return f"GPU-{uuid.UUID(bytes=value.raw)}" if answered else None


def _function(name: str, result: Any, *arguments: Any) -> Any:
    """An EGL function by name. The result is false if EGL has none of that name."""
    address_of = CFUNCTYPE(c_void_p, c_char_p)(("eglGetProcAddress", library("egl")))
    return CFUNCTYPE(result, *arguments)(address_of(name.encode()) or 0)


if __name__ == "__main__":
    print(_renderer_name())
