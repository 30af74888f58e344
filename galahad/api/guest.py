"""Leave the caller's process as it was found, however a call ends."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from galahad import terminal


@contextmanager
def as_guest(quiet: bool = False) -> Iterator[None]:
    """Inside, a run may export a secret for its workers, extend `sys.path` and change folder."""
    environment, path, folder = dict(os.environ), list(sys.path), Path.cwd()
    try:
        with terminal.silenced(quiet):
            yield
    finally:
        _restore_environment(environment)
        sys.path[:] = path
        os.chdir(folder)


def _restore_environment(environment: Mapping[str, str]) -> None:
    """Never emptied on the way, since the caller's other threads may be reading it."""
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update({k: value for k, value in environment.items() if os.environ.get(k) != value})
