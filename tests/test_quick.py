import subprocess
import sys

import pytest

from tests.command import environment

pytestmark = pytest.mark.slow

TESTS = """
import contextlib, functools, importlib, subprocess, sys
import pytest
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool
from tests.command import environment

def test_here():
    with contextlib.suppress(ImportError):
        import mujoco

def test_command():
    subprocess.run([sys.executable, "-c", "import mujoco"], env=environment())

def test_worker(tmp_path):
    host = functools.partial(importlib.import_module, "mujoco")
    with Pool(LocalExecutor(), host, tmp_path) as pool, contextlib.suppress(Exception):
        pool.call("mj_version")

def test_innocent():
    pass

@pytest.mark.simulator
def test_marked():
    import mujoco
"""


def test_a_quick_test_fails_wherever_it_loads_the_simulator_even_if_it_hides_the_error(tmp_path):
    (tmp_path / "test_some.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "tests.quick", "--quick"]
    env = environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    printed = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout
    assert "3 failed, 1 passed, 1 deselected" in printed
    assert printed.count("\nThis test loaded the real simulator") == 3
