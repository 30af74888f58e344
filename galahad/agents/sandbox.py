"""Run one program in bubblewrap's namespaces, and stop it when it passes a limit."""

import contextlib
import mmap
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from galahad.config.options import Positive, PositiveCount
from galahad.errors import GalahadError, InputError

CLIENT = Path(__file__).with_name("client")
PYTHON = Path(sys.executable).resolve()  # Past a virtual environment's link, and so outside it.
SYSTEM = ("/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
MEGABYTE = 2**20
OPT_OUT = "To run programs unprotected, with all your rights, add policy.sandbox.enabled=false."

Limit = Literal["seconds", "memory_mb", "output_kb", "workspace_mb", "processes"]
SECONDS_BETWEEN_SURVEYS = 0.25
BYTES_PER_ENTRY = 4096  # What even an empty file is taken to cost.


@dataclass(frozen=True)
class SandboxPaths:
    """The folders and the socket that a program uses, on the host or inside the sandbox."""

    workspace: Path
    programs: Path
    socket: Path
    client: Path = CLIENT


INSIDE = SandboxPaths(Path("/workspace"), Path("/programs"), Path("/run/robot"), Path("/opt/robot"))


@dataclass(frozen=True)
class Sandbox:
    """`policy.sandbox`. The limits are for one program, and hold when it is not `enabled` too.

    Totals are surveyed only now and then, and not during a request, so a program can pass them for
    that long. Shared memory that no process maps isn't counted, and root has no cap on processes.
    """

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

    def command(self, host: SandboxPaths, program: str, status_fd: int) -> list[str]:
        """The command line that runs `program` under the limits.

        bubblewrap writes JSON to `status_fd`, with an "exit-code" only if the program ran.
        """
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

    def environment(self, host: SandboxPaths) -> dict[str, str]:
        """A program's whole environment. bubblewrap gets it too, since a program can read that."""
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


class SandboxFailed(GalahadError):
    """The program never started, which is no failure of the agent's."""


@dataclass(frozen=True)
class ProgramResult:
    exit_code: int | None
    """None if it was killed."""
    limit: Limit | None
    """The limit that stopped it."""
    output: str


class RunningProgram:
    """One program's process. Poll `running`, which checks the limits, and then call `stop`."""

    def __init__(self, sandbox: Sandbox, paths: SandboxPaths, program: str) -> None:
        self._sandbox, self._workspace = sandbox, paths.workspace
        # A program may start in a workspace that another overfilled, or it could never tidy up.
        self._max_workspace = max(sandbox.workspace_mb * MEGABYTE, _size(paths.workspace))
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        self._status = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            sandbox.command(paths, program, self._status.fileno()),
            env=sandbox.environment(paths),
            cwd=paths.workspace,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            pass_fds=[self._status.fileno()] if sandbox.enabled else [],
        )
        self._surveyed = time.monotonic()
        self._limit: Limit | None = None
        self.seconds = 0.0
        """How long it has kept the daemon waiting."""

    def running(self) -> bool:
        """False once it has exited, or has passed a limit and is to be stopped."""
        exited = self._process.poll() is not None
        self._limit = self._limit or self._passed_limit(exited)
        return not exited and self._limit is None

    def stop(self) -> ProgramResult:
        exit_code = self._process.poll()
        if exit_code is None:
            for pid in _process_tree(self._process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._process.wait()
        with self._output, self._status:
            data = os.pread(self._output.fileno(), self._sandbox.output_kb * 1024, 0)
            ran = b"exit-code" in os.pread(self._status.fileno(), 4096, 0)
        output = data.decode(errors="replace")
        if self._sandbox.enabled and exit_code is not None and not ran:
            raise SandboxFailed(f"The sandbox did not start: {output.strip()}")
        out_of_memory = exit_code and "MemoryError" in output.rstrip().rpartition("\n")[2]
        return ProgramResult(exit_code, "memory_mb" if out_of_memory else self._limit, output)

    def _passed_limit(self, exited: bool) -> Limit | None:
        sandbox, now = self._sandbox, time.monotonic()
        if os.fstat(self._output.fileno()).st_size > sandbox.output_kb * 1024:
            return "output_kb"
        if not exited and self.seconds > sandbox.seconds:
            return "seconds"
        if not exited and now < self._surveyed + SECONDS_BETWEEN_SURVEYS:
            return None
        self._surveyed = now
        family = {} if exited else _process_tree(self._process.pid)
        if len(family) > sandbox.processes:
            return "processes"
        if sum(family.values()) > sandbox.memory_mb * MEGABYTE:
            return "memory_mb"
        if _size(self._workspace) > self._max_workspace:
            return "workspace_mb"
        return None


def _process_tree(root: int) -> dict[int, int]:
    """The resident bytes of a process and of each of its descendants, by process id."""
    children, resident = defaultdict(list), {}
    for pid in (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()):
        with contextlib.suppress(OSError, IndexError):  # It may have ended since.
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            resident[pid] = int(fields[21]) * mmap.PAGESIZE
            children[int(fields[1])].append(pid)
    family = [root]
    for pid in family:
        family += children.pop(pid, [])
    return {pid: resident.get(pid, 0) for pid in family}


def _size(folder: Path) -> int:
    total = 0
    for parent, folders, files in folder.walk():
        for name in folders + files:
            with contextlib.suppress(OSError):
                total += max(BYTES_PER_ENTRY, (parent / name).lstat().st_size)
    return total
