"""The command ends with a word and no traceback, and a lost terminal costs it no record."""

import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest

from galahad.records.run import Run
from tests.command import (
    DEMO_CELL,
    SHORT,
    command_line,
    environment,
    fake,
    fake_run,
)

pytestmark = pytest.mark.slow

SLOW_TO_LOAD = """
import os, pathlib, time

class Slow:
    def __init__(self):
        pathlib.Path(__file__).with_name("pid.tmp").write_text(str(os.getpid()))
        pathlib.Path(__file__).with_name("pid.tmp").rename(pathlib.Path(__file__).with_name("pid"))
        time.sleep(900)
"""


def unread(ends, *arguments):
    """The exit code, when the reader has closed its end. A traceback would make that 1 or 120."""
    reader, writer = ends
    os.close(reader)
    with os.fdopen(writer, "wb") as output:
        command = command_line(*arguments)
        return subprocess.call(command, env=environment(), stdout=output, stderr=output)


@pytest.mark.parametrize(
    ("arguments", "code"), [(["--help"], 0), (["log", "--help"], 0), (["audti"], 2)]
)
def test_a_closed_pipe_changes_no_exit_code(arguments, code):
    assert unread(os.pipe(), *arguments) == code


def test_a_run_whose_terminal_has_gone_still_finishes(tmp_path):
    overrides = fake(
        "policy=idle", "executor=local", *DEMO_CELL, *SHORT, f"hydra.run.dir={tmp_path}"
    )
    assert unread(pty.openpty(), *overrides) == 0
    assert Run(tmp_path).status().state == "complete" and (tmp_path / "report.html").exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP], ids=lambda stop: stop.name)
def test_a_signal_during_start_up_is_named_and_leaves_nothing_in_the_way(tmp_path, stop):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/slow.yaml").write_text("_target_: slow.Slow")
    (tmp_path / "slow.py").write_text(SLOW_TO_LOAD)
    folder = tmp_path / "run"
    process = subprocess.Popen(
        command_line("-cd", tmp_path, "policy=slow", *DEMO_CELL, f"hydra.run.dir={folder}"),
        env=environment(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # Under nohup too.
    )
    while process.poll() is None and not (tmp_path / "pid").exists():
        time.sleep(0.02)
    process.send_signal(stop)
    assert process.communicate()[1].strip() == f"Interrupted by {stop.name}."
    assert process.returncode == 130
    assert not Path("/proc", (tmp_path / "pid").read_text()).exists()
    if stop == signal.SIGTERM:
        fake_run(folder, "policy=idle", *DEMO_CELL, *SHORT)
