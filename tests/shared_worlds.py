"""One real world for each task in this process, since its first frame takes seconds."""

import functools
from unittest import mock

from galahad.sim.simulators import FastSimulator

_open_new = FastSimulator().open


@functools.cache
def shared_world(task):
    """Start it before use. It is never closed."""
    world = _open_new(task)
    world.close = lambda: None
    return world


def sharing_worlds():
    """A context in which `sim=fast` gives the shared worlds."""
    return mock.patch.object(FastSimulator, "open", lambda _, task: shared_world(task))
