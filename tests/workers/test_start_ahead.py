import os
import subprocess
import sys

import pytest

from galahad.workers import local
from galahad.workers.local import LocalExecutor, start_ahead


class Probe:
    def look(self):
        print("into the log")
        return "colorsys" in sys.modules, os.environ.get("SET_LATER")


@pytest.mark.parametrize(
    ("preload", "later", "is_loaded"),
    [("colorsys", None, True), ("colorsys", "1", False), ("no_such_module", None, False)],
)
def test_a_worker_that_was_started_ahead_is_as_a_new_one(
    tmp_path, monkeypatch, preload, later, is_loaded
):
    start_ahead(preload)
    if later:
        monkeypatch.setenv("SET_LATER", later)
    worker = LocalExecutor().start(Probe, 0, tmp_path)
    try:
        assert worker.call("look") == (is_loaded, later)
    finally:
        worker.stop(wait=True)
    assert (tmp_path / "worker-0.log").read_text() == "into the log\n"


def test_the_preload_leaves_gl_for_after_the_policy():
    code = "import sys, galahad.run.preload; print({'mujoco', 'OpenGL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_one_that_no_run_took_is_ended_by_the_next(tmp_path):
    start_ahead("colorsys")
    unused = local._ahead[-1].process
    start_ahead("colorsys")
    LocalExecutor().start(Probe, 0, tmp_path).stop(wait=False)
    assert unused.poll() is not None and not local._ahead
