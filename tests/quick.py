"""`pytest --quick`: leave out the tests of the other tiers, and fail any that loads MuJoCo."""

import os
import tempfile
from pathlib import Path

import pytest

STAND_IN = Path(__file__).parent / "no_simulator"
ADVICE = (
    "This test loaded the real simulator. Move it to the fake world (tests/fake_world.py) or, "
    "if the simulator is its subject, mark it with @pytest.mark.simulator. It was loaded from:\n"
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests without a simulator")


def pytest_configure(config):
    if config.getoption("quick"):
        config.pluginmanager.register(Guard(config))


@pytest.fixture(scope="session")
def simulator():
    """A fixture that needs the real simulator asks for this one, which marks all of its tests."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "simulator" in item.fixturenames:
            item.add_marker("simulator")
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


def _is_quick(item):
    return not any(map(item.get_closest_marker, ("simulator", "slow", "extras")))


class Guard:
    def __init__(self, config):
        folder, patch = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
        config.add_cleanup(folder.cleanup)
        config.add_cleanup(patch.undo)
        self._load = Path(folder.name, "load")
        patch.setenv("GALAHAD_TEST_SIMULATOR_LOAD", str(self._load))
        patch.setenv("PYTHONPATH", str(STAND_IN), prepend=os.pathsep)
        patch.syspath_prepend(STAND_IN)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        report = yield
        if self._load.exists():
            report.outcome, report.longrepr = "failed", ADVICE + self._load.read_text()
            self._load.unlink()
        return report
