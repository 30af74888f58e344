"""MuJoCo's GL back ends, and what each needs. Without it, their own errors name something else."""

import contextlib
import ctypes
import functools
import os
import sys

from galahad.errors import InputError, unknown

GL_PACKAGES = "libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libglib2.0-0"
LIBRARIES = {"egl": ("EGL", GL_PACKAGES), "osmesa": ("OSMesa", "libosmesa6")}
"""The library of each back end that needs no screen, and the Debian packages that have it."""
ALSO_EGL = (
    *("", "glfw", "enable", "enabled", "on", "true", "1"),
    *("disable", "disabled", "off", "false", "0"),
)
"""MuJoCo's other values of MUJOCO_GL. robosuite puts egl in their place."""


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
    """It is looked for under the names that PyOpenGL tries."""
    name, packages = LIBRARIES[backend]
    for suffix in ("", *(f".{version}" for version in range(9, -1, -1))):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(f"lib{name}.so{suffix}")
    raise InputError(
        f"MUJOCO_GL={backend} needs lib{name}, which can't be loaded; {install(packages)}"
    )
