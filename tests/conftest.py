import ctypes
import gc
import os
import sys

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.command import DEMO_CELL, galahad

pytest_plugins = ["tests.hydra_cache", "tests.quick"]

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # From glibc's malloc.h.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare this process the collector's passes over its imports, and most page faults."""
    gc.freeze()
    gc.set_threshold(20_000)
    if sys.platform == "linux":  # Each of LIBERO's resets frees 300 MB and asks for them again.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)


@pytest.fixture(scope="session")
def demo_sweep(simulator, tmp_path_factory):
    """The demo, audited and logged: job 0 is `obedient`, job 1 `stubborn`. Copy it to change it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = shared / "demo-sweep"
    with FileLock(shared / "demo-sweep.lock"):
        if not folder.exists():
            galahad("-m", "policy=obedient,stubborn", *DEMO_CELL, f"hydra.sweep.dir={folder}")
    return folder
