"""Run the `galahad` command as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
DEMO_CELL = ("task.names=[milk]", "task.trials=[0]", "swap.to=orange_juice_1")
QUIET = ("audit=none", "wandb=disabled")
SHORT = ("env.settle_steps=2", "env.max_steps=30")


def command_line(*arguments):
    return [sys.executable, "-m", "galahad", *map(str, arguments)]


def environment(**more):
    return os.environ | {"PYTHONPATH": str(ROOT), "COLUMNS": "200"} | more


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


def run_into(folder, *overrides, **options):
    """One run, with no audit or W&B unless `overrides` ask for them."""
    defaults = [each for each in QUIET if not any(_same_key(each, o) for o in overrides)]
    return galahad(*defaults, *overrides, f"hydra.run.dir={folder}", **options)


def rows_of(folder):
    """The rows as an outside script would read them."""
    return [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]


def _same_key(first, second):
    return str(first).partition("=")[0] == str(second).partition("=")[0]
