"""The CPU time of a whole default run, against that of the stock loop on the same actions."""

import contextlib
import ctypes
import gc
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from galahad.bench.comparison import Table, workers_on_one_core
from galahad.bench.loops import StockLoop
from galahad.config.options import build
from galahad.errors import GalahadError
from galahad.records.audit import read_audit
from galahad.records.run import Run
from galahad.records.schema import Episode
from galahad.tasks.catalog import select_tasks

EPISODES = 200
PR_SET_CHILD_SUBREAPER = 36


def rows(suite: str, episodes: int, rounds: int) -> Table:
    """`episodes` is rounded up to whole trials. The stock loop plays `rounds` of each task's."""
    trials = math.ceil(episodes / len(select_tasks(suite, None)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        ours = _cpu_seconds(
            f"task.suite={suite}", f"task.trials={trials}", f"hydra.run.dir={folder}"
        )
        run = Run(folder)
        ended = run.rows()
        audited = sum(read_audit(run, row) is not None for row in ended)
        with workers_on_one_core() as start:
            stock = start(_StockRun, stock=True).call("seconds", folder, rounds)
    scaled = f", scaled from {rounds} of each task's {trials}" if rounds < trials else ""
    return [
        (f"{len(ended)} episodes of {suite}, no pixels", "CPU time", "ratio"),
        (f"the stock loop{scaled}", f"{stock:.0f} s", ""),
        (f"a default run, with {audited} audited", f"{ours:.0f} s", f"{stock / ours:.1f}x"),
    ]


def _cpu_seconds(*overrides: str) -> float:
    """Of the command and of all processes that it starts."""
    if sys.platform == "linux":  # A process whose parent has ended, as W&B's, then counts too.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before = os.times()
    command = [sys.executable, "-m", "galahad", *overrides]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode != 0:
        raise GalahadError(f"The timed command failed:\n{ended.stdout}{ended.stderr}")
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


class _StockRun:
    """Hosted by a worker."""

    def seconds(self, folder: Path, rounds: int) -> float:
        """For the whole run: each task's env is built once, and each episode reset and played."""
        run = Run(folder)
        contract = build(run.manifest.config["env"], "env")
        by_task = defaultdict[str, list[tuple[Episode, np.ndarray]]](list)
        for episode in run.manifest.plan:
            by_task[episode.task].append((episode, run.trace(episode.episode_id).actions))
        total = 0.0
        for own in by_task.values():
            started = time.process_time()
            loop = StockLoop(own[0][0], contract, cameras=False, clock="cpu")
            total += time.process_time() - started
            played = [loop.play(*each) for each in own[:rounds]]
            steps = [len(actions) for _, actions in own]
            stepping = sum(each.step_seconds for each in played)
            resetting = sum(each.seconds for each in played) - stepping
            total += resetting * len(own) / len(played)
            total += stepping * sum(steps) / sum(steps[:rounds])
            del loop
            gc.collect()  # An env refers to itself, and takes 2 GB.
        return total
