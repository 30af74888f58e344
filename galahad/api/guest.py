"""Leave the caller's process as it was found, however a call ends."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from galahad import terminal
from galahad.policies.process_state import save_generators


@contextmanager
def as_guest(quiet: bool = False) -> Iterator[None]:
    """Inside, a run may export a secret, extend `sys.path`, change folder and seed generators."""
    environment, path, folder = dict(os.environ), list(sys.path), Path.cwd()
    restore_generators = save_generators()
    try:
        with terminal.silenced(quiet):
            yield
    finally:
        restore_generators()
        _restore_environment(environment)
        sys.path[:] = path
        os.chdir(folder)


def _restore_environment(environment: Mapping[str, str]) -> None:
    """Never emptied on the way, since the caller's other threads may be reading it."""
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update({k: value for k, value in environment.items() if os.environ.get(k) != value})
