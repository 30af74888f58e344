"""Where a program runs: bubblewrap's namespaces, and limits on what it may use."""

import os
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from galahad.config.options import Positive, PositiveCount
from galahad.errors import InputError

CLIENT = Path(__file__).with_name("client")
PYTHON = Path(sys.executable).resolve()  # Past a virtual environment's link, and so outside it.
SYSTEM = ("/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
MEGABYTE = 2**20
OPT_OUT = "To run programs unprotected, with all your rights, add policy.sandbox.enabled=false."


@dataclass(frozen=True)
class Places:
    workspace: Path
    programs: Path
    socket: Path
    client: Path = CLIENT


INSIDE = Places(Path("/workspace"), Path("/programs"), Path("/run/robot"), Path("/opt/robot"))


@dataclass(frozen=True)
class Sandbox:
    """`policy.sandbox`. The limits are for one program, and hold when it is not `enabled` too."""

    enabled: bool = True
    seconds: Positive = 60.0
    """The time that the simulator takes over its requests is not counted."""
    memory_mb: Annotated[int, Field(ge=256, strict=True)] = 2048
    output_kb: PositiveCount = 256
    workspace_mb: PositiveCount = 256
    processes: Annotated[int, Field(ge=4, strict=True)] = 32

    def check_installed(self) -> None:
        if self.enabled and shutil.which("bwrap") is None:
            raise InputError(
                "An agent's programs run in a sandbox, which needs bubblewrap: "
                f"sudo apt-get install -y bubblewrap\n{OPT_OUT}"
            )
        if shutil.which("prlimit") is None:
            raise InputError("The limits on a program need prlimit, which is part of util-linux.")

    def command(self, host: Places, program: str, status_fd: int) -> list[str]:
        """bubblewrap writes JSON to `status_fd`, with an "exit-code" only if the program ran."""
        seen = INSIDE if self.enabled else host
        limits = [f"--as={self.memory_mb * MEGABYTE}", f"--fsize={self.workspace_mb * MEGABYTE}"]
        if self.enabled:  # Outside a user namespace, this would count all of the user's processes.
            limits.append(f"--nproc={2 * self.processes}")
        run = [_which("prlimit"), *limits, "--core=0", str(PYTHON), str(seen.programs / program)]
        if not self.enabled:
            return run
        return [
            *(_which("bwrap"), "--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
            *("--die-with-parent", "--new-session", "--hostname", "robot"),
            *("--json-status-fd", str(status_fd)),
            *("--proc", "/proc", "--dev", "/dev"),
            *("--size", str(self.workspace_mb * MEGABYTE), "--tmpfs", "/tmp"),
            *_python_mounts(),
            *("--ro-bind", str(host.client), str(seen.client)),
            *("--ro-bind", str(host.programs), str(seen.programs)),
            *("--ro-bind", str(host.socket), str(seen.socket)),
            *("--bind", str(host.workspace), str(seen.workspace), "--chdir", str(seen.workspace)),
            *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
            *run,
        ]

    def environment(self, host: Places) -> dict[str, str]:
        """Also bubblewrap's own, since a program can read that of process 1."""
        seen = INSIDE if self.enabled else host
        importable = (seen.client, _numpy_folders()[0].parent, seen.workspace)
        return {
            "PATH": f"{PYTHON.parent}:/usr/bin:/bin",
            "HOME": str(seen.workspace),
            "LANG": "C.UTF-8",
            "PYTHONPATH": os.pathsep.join(map(str, importable)),
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONHASHSEED": "0",
            "OPENBLAS_NUM_THREADS": "1",
            "ROBOT_SOCKET": str(seen.socket),
            "ROBOT_WORKSPACE": str(seen.workspace),
            "ROBOT_PROGRAMS": str(seen.programs),
        }


def _python_mounts() -> list[str]:
    """The system's programs and libraries, Python and NumPy, and no other Python package."""
    python_libraries = Path(sysconfig.get_path("stdlib")).parent
    mounts, libraries = [], []
    for path in dict.fromkeys([*map(Path, SYSTEM), python_libraries]):
        if path.is_symlink():
            mounts += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            mounts += ["--ro-bind", str(path), str(path)]
            libraries.append(path)
    # In an image or a conda environment, the simulator is installed among those libraries.
    hidden = {
        str(packages.resolve())
        for path in libraries
        for packages in path.glob("python*/*-packages")
    }
    for folder in sorted(hidden):
        mounts += ["--tmpfs", folder]
    for path in (PYTHON, *_numpy_folders()):
        mounts += ["--ro-bind", str(path), str(path)]
    for folder in sorted(hidden):
        mounts += ["--remount-ro", folder]
    return mounts


def _numpy_folders() -> list[Path]:
    package = Path(np.__file__).parent.resolve()
    return [path for path in (package, package.with_name("numpy.libs")) if path.exists()]


def _which(program: str) -> str:
    return shutil.which(program) or program
