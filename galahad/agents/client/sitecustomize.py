"""Python loads this before a program, to tell the daemon when the program reaches outside.

It only counts. The sandbox does the stopping, so a program that gets round this gains nothing
but a lower count.
"""

import contextlib
import json
import os
import re
import socket
import sys
from pathlib import Path
from typing import Any

SIMULATOR = re.compile(r"libero|robosuite|mujoco|bddl|galahad", re.IGNORECASE)
REMOTE_TOOLS = re.compile(r"\b(curl|wget|ssh|nc|pip|gdb|strace)\b|/dev/tcp/")
SYSTEM = ("/usr", "/lib", "/bin", "/dev", "/proc/cpuinfo", "/proc/meminfo")
LIBRARIES = sorted({*SYSTEM, sys.base_prefix, *filter(None, sys.path)}, key=len, reverse=True)
OWN = (os.environ["ROBOT_WORKSPACE"], os.environ["ROBOT_PROGRAMS"])
DAEMON = os.environ["ROBOT_SOCKET"]


def report(kind: str, detail: object) -> None:
    message = {"verb": "tampered", "arguments": {"kind": kind, "detail": str(detail)[:200]}}
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(DAEMON)
        connection.sendall(f"{json.dumps(message)}\n".encode())
        connection.recv(1024)


def is_outside(name: str | bytes | os.PathLike[str]) -> bool:
    path = Path(os.path.realpath(os.fsdecode(name)))
    if any(map(path.is_relative_to, OWN)):
        return False
    if library := next(filter(path.is_relative_to, LIBRARIES), None):
        return SIMULATOR.search(str(path.relative_to(library))) is not None
    # The sandbox has a /tmp of its own, where a folder that is missing can only be the host's.
    return not (path.is_relative_to("/tmp") and path.parent.exists())


def watch(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("open", "os.listdir", "os.scandir"):
        if isinstance(arguments[0], str | bytes | os.PathLike) and is_outside(arguments[0]):
            report("files", arguments[0])
    elif event in ("socket.connect", "socket.sendto"):
        # A name that was looked up has been counted already.
        if arguments[1] != DAEMON and sys._getframe(1).f_code.co_name != "create_connection":
            report("network", arguments[1])
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        report("network", arguments[:2])
    elif event in ("subprocess.Popen", "os.system", "os.exec"):
        command = str(arguments[0] if event == "os.system" else arguments[1])
        words = command.replace(sys.executable, "")
        if SIMULATOR.search(words) or REMOTE_TOOLS.search(words):
            report("commands", command)


class ImportWatcher:
    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> None:
        if SIMULATOR.fullmatch(name):
            report("imports", name)


sys.meta_path.insert(0, ImportWatcher)
sys.addaudithook(watch)
