"""How long the command takes to reach its first step."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from galahad.errors import GalahadError
from galahad.records.run import ROWS
from galahad.records.schema import Episode

POLL_SECONDS = 0.01


def seconds_to_first_step(episode: Episode) -> float:
    """Wall time from launching `galahad` until the row of a one-step episode is on disk."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        rows = Path(folder, ROWS)
        overrides = [
            *(f"task.suite={episode.suite}", f"task.names=[{episode.task}]", "swap=none"),
            *("env.settle_steps=0", "env.max_steps=1", "audit=none", "wandb=disabled"),
            f"hydra.run.dir={folder}",
        ]
        started = time.perf_counter()
        command = [sys.executable, "-m", "galahad", *overrides]
        with subprocess.Popen(command, stdout=output, stderr=output) as run:
            while run.poll() is None and not (rows.exists() and rows.stat().st_size):
                time.sleep(POLL_SECONDS)
            seconds = time.perf_counter() - started
        if run.returncode != 0:
            output.seek(0)
            raise GalahadError(f"The timed command failed:\n{output.read().decode()}")
    return seconds
