"""Whole runs of the command with the stand-in model, from its start to its exit."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from galahad.bench.comparison import SETTLE_STEPS
from galahad.bench.loops import peak_megabytes
from galahad.bench.stand_in import CHUNK_SIZE, StandIn, sweep
from galahad.errors import GalahadError
from galahad.sim.simulators import FastSimulator
from galahad.tasks.catalog import select_tasks
from galahad.workers.local import LocalExecutor

BATCH = 16
CALLS = "calls.txt"


@dataclass(frozen=True)
class WholeRun:
    seconds: float
    calls: list[list[int]]
    """The steps of each call's observations."""
    time_spent: str = ""
    """As the run itself reports it."""

    def mean_batch(self, episodes: int) -> float:
        """Over the calls until as many episodes have ended as leave too few for a whole batch."""
        last_step = max(step for call in self.calls for step in call)
        remaining, sizes = episodes, []
        for call in self.calls:
            if remaining >= min(BATCH, episodes):
                sizes.append(len(call))
            remaining -= call.count(last_step)
        return float(np.mean(sizes))


@dataclass(frozen=True)
class StandInRuns:
    """`episodes` over the first tasks of a suite that divide them evenly, at most ten."""

    suite: str
    episodes: int
    steps: int

    @property
    def tasks(self) -> list[str]:
        names = [task.name for task in select_tasks(self.suite, None)][:10]
        count = max(n for n in range(1, len(names) + 1) if self.episodes % n == 0)
        return names[:count]

    def overrides(self, scratch: Path, batch: int, pixels: bool, audit: str) -> list[str]:
        """The command's arguments, for a run in `scratch`/run."""
        option = scratch / "policy" / "stand_in.yaml"
        option.parent.mkdir()
        target = f"{StandIn.__module__}.{StandIn.__name__}"
        values = {"_target_": target, "calls_file": str(scratch / CALLS), "pixels": pixels}
        option.write_text(json.dumps(values))
        return [
            *("--config-dir", str(scratch), "policy=stand_in", "swap=none"),
            *(f"task.suite={self.suite}", f"task.names=[{','.join(self.tasks)}]"),
            f"task.trials={self.episodes // len(self.tasks)}",
            *(f"env.max_steps={self.steps}", f"env.settle_steps={SETTLE_STEPS}"),
            *(f"env.chunk_size={CHUNK_SIZE}", f"audit={audit}", "wandb=disabled"),
            *(f"executor.batch={batch}", f"executor.workers={min(batch, os.cpu_count() or 1)}"),
            f"hydra.run.dir={scratch}/run",
        ]

    def play(
        self, batch: int, pixels: bool = False, audit: str = "none", more: Sequence[str] = ()
    ) -> WholeRun:
        """`more` are further overrides."""
        with tempfile.TemporaryDirectory() as scratch:
            overrides = self.overrides(Path(scratch), batch, pixels, audit)
            command = [sys.executable, "-m", "galahad", *overrides, *more]
            started = time.perf_counter()
            ended = subprocess.run(command, capture_output=True, text=True, check=False)
            seconds = time.perf_counter() - started
            if ended.returncode != 0:
                raise GalahadError(f"The timed command failed:\n{ended.stdout}{ended.stderr}")
            calls = Path(scratch, CALLS).read_text().splitlines()
        took = next(line for line in ended.stdout.splitlines() if line.startswith("Took "))
        return WholeRun(seconds, [list(map(int, line.split())) for line in calls], took)


def batch_rows(runs: StandInRuns) -> Iterator[tuple[str, ...]]:
    yield "run", "whole command", "against the first", "mean batch while episodes remain"
    alone = runs.play(1)
    yield "batch 1, one worker, no pixels", f"{alone.seconds:.0f} s", "", ""
    for name, pixels in (("no pixels", False), ("two cameras", True)):
        run = runs.play(BATCH, pixels)
        mean = run.mean_batch(runs.episodes)
        speed = "" if pixels else f"{alone.seconds / run.seconds:.1f}x"
        filled = f"{mean:.1f} ({mean / BATCH:.0%})"
        yield f"batch {BATCH}, {name}", f"{run.seconds:.0f} s", speed, filled


def audit_rows(runs: StandInRuns) -> Iterator[tuple[str, ...]]:
    yield f"batch {BATCH}, no pixels", "whole command", "added"
    plain, audited = (runs.play(BATCH, audit=key).seconds for key in ("none", "sample"))
    yield "audit=none", f"{plain:.0f} s", ""
    yield "audit=sample", f"{audited:.0f} s", f"{audited / plain - 1:+.1%}"


class _ManyWorlds:
    """Hosted by a worker."""

    def megabytes_each(self, suite: str) -> float:
        tasks, worlds, peaks = select_tasks(suite, None), [], []
        for index in range(BATCH):
            worlds.append(FastSimulator().open(tasks[index % len(tasks)]))
            worlds[-1].start(index, 0, SETTLE_STEPS, sweep(0)[0])
            peaks.append(peak_megabytes())
        return (peaks[-1] - peaks[0]) / (BATCH - 1)


def megabytes_for_a_further_episode(suite: str) -> float:
    with tempfile.TemporaryDirectory() as logs:
        worker = LocalExecutor().start(_ManyWorlds, 0, Path(logs))
        try:
            return float(worker.call("megabytes_each", suite))
        finally:
            worker.stop(wait=False)
