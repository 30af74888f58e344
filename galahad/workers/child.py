"""The program of a local worker: answer calls on a socket until the parent closes it."""

import contextlib
import faulthandler
import importlib
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path

from galahad.workers import wire
from galahad.workers.base import HostedObject


def _die_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)  # Nothing is ever written: this returns when the parent is gone.
    os.killpg(0, signal.SIGKILL)


def _log_to(path: Path) -> None:
    with path.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())


def main() -> None:
    socket, lifeline = map(int, sys.argv[1:3])
    preload = sys.argv[3]
    del sys.argv[1:]
    faulthandler.enable()
    for descriptor in (socket, lifeline):
        os.set_inheritable(descriptor, False)
    threading.Thread(target=_die_with_parent, args=(lifeline,), daemon=True).start()
    connection = Connection(socket)
    # A process that the policy forks would hold the socket open, and so hide our death.
    os.register_at_fork(after_in_child=connection.close)
    if preload:
        with contextlib.suppress(Exception):  # The host meets the same fault, and explains it.
            importlib.import_module(preload)
    _log_to(wire.receive(connection))
    host = HostedObject(wire.receive(connection))
    while (request := wire.receive(connection)) is not None:
        if isinstance(request, Path):
            _log_to(request)
        else:
            wire.send(connection, host.call(*request))
    host.close()
    os._exit(0)  # Tearing down GL and MuJoCo is slow, and gains nothing.
