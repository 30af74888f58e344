"""`galahad doctor`'s checks of the machine: the installed packages, and rendering."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from galahad import terminal
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError, InputError
from galahad.gpus import NVIDIA_ADVICE, allotment, egl_devices, gl_backend
from galahad.run.provenance import MUJOCO_VERSION, mujoco_caveats
from galahad.tasks.installation import (
    INSTALL,
    PINNED_LIBERO,
    check_installation,
    installed_packages,
)
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool

STYLES = {"ok": "green", "": None, "warning": "yellow", "FAILED": "red"}


@dataclass(frozen=True)
class CheckResult:
    level: Literal["ok", "", "warning", "FAILED"]
    """Empty for a fact that only the user can judge."""
    topic: str
    text: str

    def show(self) -> None:
        terminal.stdout.print(f"{self.level:8}", style=STYLES[self.level], end="")
        terminal.stdout.print(f"{self.topic:13}{self.text}")


def check_machine(config: RunConfig, folder: Path) -> Iterator[CheckResult]:
    yield check_mujoco(config.allow_other_mujoco)
    yield check_libero()
    with Pool(LocalExecutor(), Graphics, folder / "logs") as pool:
        try:
            yield CheckResult("ok", "GL", pool.call("renderer"))
        except GalahadError as error:
            yield CheckResult("FAILED", "GL", str(error))


def check_mujoco(allow_other: bool) -> CheckResult:
    try:
        caveats = mujoco_caveats(allow_other)
    except InputError as error:
        return CheckResult("FAILED", "MuJoCo", str(error))
    if caveats:
        return CheckResult("warning", "MuJoCo", caveats[0])
    return CheckResult("ok", "MuJoCo", MUJOCO_VERSION)


def check_libero() -> CheckResult:
    found = installed_packages()
    if not found:
        return CheckResult("FAILED", "LIBERO", f"No LIBERO package is installed. Run: {INSTALL}")
    try:
        check_installation()
    except InputError as error:
        return CheckResult("FAILED", "LIBERO", str(error))
    ((name, version),) = found.items()
    if name != PINNED_LIBERO:
        return CheckResult(
            "warning", "LIBERO", f"{name} {version}; galahad is tested with {PINNED_LIBERO}."
        )
    return CheckResult("ok", "LIBERO", f"{name} {version}")


class Graphics:
    """Hosted by a worker of its own: a bad driver crashes, and so can a policy loaded after GL."""

    def renderer(self) -> str:
        from galahad.sim.cameras import gl_context  # Only that worker needs MuJoCo.

        gl_context().make_current()
        from OpenGL import GL  # Only now is its platform chosen.

        found = f"{gl_backend()}, {GL.glGetString(GL.GL_RENDERER).decode()}"
        allotted = gl_backend() == "egl" and allotment(os.environ)
        if allotted and all(device.software for device in egl_devices()):
            return f"{found}. EGL sees no GPU, so the CPU draws. {NVIDIA_ADVICE}"
        return found
