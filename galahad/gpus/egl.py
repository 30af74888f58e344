"""Ask EGL what its devices are, and open the chosen one."""

import os
import sys
import uuid
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_ssize_t, c_uint, c_void_p, cast
from ctypes import create_string_buffer as buffer
from typing import Any

from galahad.errors import InputError
from galahad.gpus.backends import GL_PACKAGES, install, library
from galahad.gpus.choice import NVIDIA_ADVICE, Device, choose, listed

MAX_DEVICES = 256  # MuJoCo lists only 10, and a node with 8 GPUs may have 17.
EGL_EXTENSIONS = 0x3055
EGL_PLATFORM_DEVICE_EXT = 0x313F
EGL_CUDA_DEVICE_NV = 0x323A
EGL_DEVICE_UUID_EXT = 0x335C
UUID_BYTES = 16


def devices() -> list[Device]:
    return [_describe(handle) for handle in _handles()]


def open_display(device_id: int = -1) -> Any:
    """An initialized display, in place of robosuite's, which takes a CUDA number for EGL's."""
    from OpenGL import EGL

    found = devices()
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
    return cast(display, EGL.EGLDisplay)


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
    """It is false if EGL has none of that name."""
    address_of = CFUNCTYPE(c_void_p, c_char_p)(("eglGetProcAddress", library("egl")))
    return CFUNCTYPE(result, *arguments)(address_of(name.encode()) or 0)
