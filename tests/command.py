"""Run the `galahad` command. Take the first of these that keeps the test's subject real.

`fake_run`, or `galahad_here(*fake(...))`: in this process, with the fake world.
`galahad_here`: in this process; any workers are real processes.
`inline_run`, `galahad_inline`: in this process, with its workers and the real simulator.
`run_into`, `galahad`, `launch`: in a new process, as a user would.
"""

import contextlib
import io
import json
import logging
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

from galahad import terminal
from galahad.cli.main import main
from galahad.workers.local import LocalExecutor
from tests.inline_executor import InlineExecutor, release_gl_context
from tests.shared_worlds import sharing_worlds

ROOT = Path(__file__).parent.parent
USER_OPTIONS = ROOT / "tests" / "user_options"
DRIFTER = ("--config-dir", USER_OPTIONS, "policy=drifter")
DEMO_CELL = ("task.names=[milk]", "task.trials=[0]", "swap.to=orange_juice_1")
QUIET = ("audit=none", "wandb=disabled")
SHORT = ("env.settle_steps=2", "env.max_steps=30")
FAKE = ("sim=fake", "executor=inline")


def command_line(*arguments):
    return [sys.executable, "-m", "galahad", *map(str, arguments)]


def environment(**more):
    paths = filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths), "COLUMNS": "200"} | more


def galahad(*arguments, code=0, cwd=None, env=None):
    """Check the exit code (None accepts any), and give all that was printed."""
    result = subprocess.run(
        command_line(*arguments),
        cwd=cwd,
        env=environment(**(env or {})),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert code is None or result.returncode == code, result.stdout
    assert "Traceback" not in result.stdout, result.stdout
    return result.stdout


def galahad_here(*arguments, code=0, cwd=None, env=None):
    """As `galahad`, but in this process, which saves the seconds that its imports take."""
    printed = io.StringIO()
    with contextlib.ExitStack() as stack:
        for context in (
            contextlib.chdir(cwd or Path.cwd()),
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
            warnings.catch_warnings(),
            mock.patch.dict(os.environ, environment(**(env or {}))),
            mock.patch.object(sys, "argv", ["galahad", *map(str, arguments)]),
            mock.patch.object(logging, "lastResort", logging.lastResort),
            mock.patch("hydra._internal.logging_config.configure_logging"),  # It mutes our loggers.
            mock.patch.object(terminal.stdout, "_width", 200),
            mock.patch.object(terminal.stderr, "_width", 200),
        ):
            stack.enter_context(context)
        try:
            main()
        except SystemExit as end:
            exit_code = end.code or 0
    assert code is None or exit_code == code, printed.getvalue()
    return printed.getvalue()


@contextlib.contextmanager
def all_inline():
    """Local workers, also those of an audit or a tool, are inline and use the shared worlds."""
    release_gl_context()
    with mock.patch.object(LocalExecutor, "start", InlineExecutor.start), sharing_worlds():
        yield


def galahad_inline(*arguments, **options):
    """The command with the real simulator, all in this process. Use one worker."""
    with all_inline():
        return galahad_here(*arguments, **options)


def inline_run(folder, *overrides, **options):
    """As `run_into`, but through `galahad_inline`."""
    return galahad_inline(*_unless_given(QUIET, overrides), f"hydra.run.dir={folder}", **options)


def run_into(folder, *overrides, **options):
    """One run, with no audit or W&B unless `overrides` ask for them."""
    return galahad(*_unless_given(QUIET, overrides), f"hydra.run.dir={folder}", **options)


def fake(*overrides):
    """The arguments of a quiet run in the fake world, on inline workers, but for `overrides`."""
    folder = () if USER_OPTIONS in overrides else ("--config-dir", USER_OPTIONS)
    return (*folder, *_unless_given((*FAKE, *QUIET), overrides))


def fake_run(folder, *overrides, **options):
    """One `fake` run, through the command but in this process."""
    return galahad_here(*fake(*overrides), f"hydra.run.dir={folder}", **options)


def rows_of(folder):
    """The rows as an outside script would read them."""
    return [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]


def _unless_given(defaults, overrides):
    kept = [each for each in defaults if not any(_same_key(each, given) for given in overrides)]
    return [*kept, *overrides]


def _same_key(first, second):
    return str(first).partition("=")[0] == str(second).partition("=")[0]


def tree_bytes(folder):
    """All of a run that must not depend on how it was executed."""
    files = [folder / "episodes.jsonl", *(folder / "episodes").rglob("*.*")]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def launch(*arguments):
    """Start the command, and leave it running."""
    return subprocess.Popen(
        command_line(*arguments),
        env=environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # A test runner in the background ignores SIGINT, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def wait_for_rows(process, folder, count):
    """Until the runs in `folder` have `count` rows in all, while `process` still runs."""
    for _ in range(90_000):
        assert process.poll() is None, "the command ended before it could be stopped"
        rows = (path.read_bytes().count(b"\n") for path in folder.glob("**/episodes.jsonl"))
        if sum(rows) >= count:
            return
        time.sleep(0.02)
    raise AssertionError(f"{folder} never had {count} rows")
