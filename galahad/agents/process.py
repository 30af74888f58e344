"""One running program, and the watch on its limits."""

import contextlib
import mmap
import os
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from galahad.agents.sandbox import MEGABYTE, Places, Sandbox
from galahad.errors import GalahadError

Limit = Literal["seconds", "memory_mb", "output_kb", "workspace_mb", "processes"]
SECONDS_BETWEEN_SURVEYS = 0.25
BYTES_PER_ENTRY = 4096  # What even an empty file is taken to cost.


class SandboxFailed(GalahadError):
    """The program never started, which is no failure of the agent's."""


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None
    """None if it was killed."""
    limit: Limit | None
    """The limit that stopped it."""
    output: str


class Process:
    def __init__(self, sandbox: Sandbox, places: Places, program: str) -> None:
        self._sandbox, self._workspace = sandbox, places.workspace
        # A program may start in a workspace that another overfilled, or it could never tidy up.
        self._max_workspace = max(sandbox.workspace_mb * MEGABYTE, _size(places.workspace))
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        self._status = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            sandbox.command(places, program, self._status.fileno()),
            env=sandbox.environment(places),
            cwd=places.workspace,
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

    def stop(self) -> Outcome:
        exit_code = self._process.poll()
        if exit_code is None:
            for pid in _family(self._process.pid):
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
        return Outcome(exit_code, "memory_mb" if out_of_memory else self._limit, output)

    def _passed_limit(self, exited: bool) -> Limit | None:
        sandbox, now = self._sandbox, time.monotonic()
        if os.fstat(self._output.fileno()).st_size > sandbox.output_kb * 1024:
            return "output_kb"
        if not exited and self.seconds > sandbox.seconds:
            return "seconds"
        if not exited and now < self._surveyed + SECONDS_BETWEEN_SURVEYS:
            return None
        self._surveyed = now
        family = {} if exited else _family(self._process.pid)
        if len(family) > sandbox.processes:
            return "processes"
        if sum(family.values()) > sandbox.memory_mb * MEGABYTE:
            return "memory_mb"
        if _size(self._workspace) > self._max_workspace:
            return "workspace_mb"
        return None


def _family(root: int) -> dict[int, int]:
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
