"""Checks of the installed packages and of rendering."""

import os

from galahad.doctor.finding import Finding
from galahad.errors import InputError
from galahad.gpus import egl
from galahad.gpus.allotment import allotment
from galahad.gpus.backends import gl_backend
from galahad.gpus.choice import NVIDIA_ADVICE
from galahad.run.provenance import MUJOCO_VERSION, mujoco_caveats
from galahad.sim.graphics import gl_context
from galahad.tasks.installation import (
    INSTALL,
    PINNED_LIBERO,
    check_installation,
    installed_packages,
)


def check_mujoco(allow_other: bool) -> Finding:
    try:
        caveats = mujoco_caveats(allow_other)
    except InputError as error:
        return Finding("FAILED", "MuJoCo", str(error))
    if caveats:
        return Finding("warning", "MuJoCo", caveats[0])
    return Finding("ok", "MuJoCo", MUJOCO_VERSION)


def check_libero() -> Finding:
    found = installed_packages()
    if not found:
        return Finding("FAILED", "LIBERO", f"No LIBERO package is installed. Run: {INSTALL}")
    try:
        check_installation()
    except InputError as error:
        return Finding("FAILED", "LIBERO", str(error))
    ((name, version),) = found.items()
    if name != PINNED_LIBERO:
        return Finding(
            "warning", "LIBERO", f"{name} {version}; galahad is tested with {PINNED_LIBERO}."
        )
    return Finding("ok", "LIBERO", f"{name} {version}")


class Graphics:
    """Hosted by a worker of its own: a bad driver crashes, and so can a policy loaded after GL."""

    def renderer(self) -> str:
        gl_context().make_current()
        from OpenGL import GL  # Only now is its platform chosen.

        found = f"{gl_backend()}, {GL.glGetString(GL.GL_RENDERER).decode()}"
        allotted = gl_backend() == "egl" and allotment(os.environ)
        if allotted and all(device.software for device in egl.devices()):
            return f"{found}. EGL sees no GPU, so the CPU draws. {NVIDIA_ADVICE}"
        return found
