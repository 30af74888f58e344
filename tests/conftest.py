import os

import pytest
from filelock import FileLock
from hypothesis import settings

from tests.command import DEMO_CELL, galahad

pytest_plugins = ["tests.quick"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def demo_sweep(tmp_path_factory):
    """The demo, audited and logged: job 0 is `obedient`, job 1 `stubborn`. Copy it to change it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = shared / "demo-sweep"
    with FileLock(shared / "demo-sweep.lock"):
        if not folder.exists():
            galahad("-m", "policy=obedient,stubborn", *DEMO_CELL, f"hydra.sweep.dir={folder}")
    return folder
