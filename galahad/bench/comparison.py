"""Time our loop beside stock LIBERO's on the same actions, and make the tables.

Each episode is played in every loop before the next, so that a change in load meets them all.
"""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from galahad.bench.loops import AuditLoop, OurLoop, StockLoop, TimedEpisode, largest_differences
from galahad.config.compose import compose
from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError
from galahad.experiment.plan import make_plan
from galahad.records.run import ROWS
from galahad.records.schema import Episode
from galahad.workers.base import Worker
from galahad.workers.local import LocalExecutor, LocalWorker, worker_environment

CHUNK_SIZE = 10
SETTLE_STEPS = 10
"""As openpi, OpenVLA, vla-eval and lerobot settle."""

POLL_SECONDS = 0.01

LAPS = 10
TRIALS_PER_LAP = 2

Table = list[tuple[str, ...]]
"""The first row is the header."""


def workload(suite: str, task: str | None, trials: int, steps: int, *overrides: str) -> RunConfig:
    """`obedient` on the plain benchmark, in episodes that a success doesn't cut short."""
    return compose(
        [
            f"task.suite={suite}",
            f"task.names=[{task}]" if task else "task.names=null",
            f"task.trials={trials}",
            *("policy=obedient", "swap=none", "sim=fast"),
            f"env.settle_steps={SETTLE_STEPS}",
            f"env.chunk_size={CHUNK_SIZE}",
            f"env.max_steps={steps}",
            f"env.post_done={steps}",
            *overrides,
        ]
    )


@contextlib.contextmanager
def workers_on_one_core() -> Iterator[Callable[..., Worker]]:
    """Gives `start(host_class, *arguments)`. Each loop has a process, so its memory is its own.

    With `stock=True` it has the C library's usual allocator settings, as in a user's own script.
    """
    if hasattr(os, "sched_setaffinity"):  # Children inherit it. macOS has no such call.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as logs, contextlib.ExitStack() as stack:

        def start(host: Callable[..., Any], *arguments: Any, stock: bool = False) -> Worker:
            make, log = functools.partial(host, *arguments), Path(logs, "worker.log")
            environment = worker_environment(huge_pages=not stock)
            worker = LocalWorker(make, log, LocalExecutor.timeout, environment)
            stack.callback(worker.stop, wait=False)
            return worker

        yield start


@dataclass(frozen=True)
class BenchRound:
    """One episode's costs in each loop. The arrays have been compared, and dropped."""

    stock: TimedEpisode
    stock_blind: TimedEpisode
    ours: TimedEpisode
    ours_blind: TimedEpisode
    ours_every_frame: TimedEpisode
    audit_seconds: float
    startup_seconds: float
    differences: list[dict[str, float]]


def play_rounds(
    start: Callable[..., Worker], suite: str, task: str, rounds: int, steps: int, clock: str
) -> Iterator[BenchRound]:
    """Each round has a trial of its own, so none finds its scene already settled."""
    config = workload(suite, task, rounds + 1, steps)
    warm_up, *episodes = make_plan(config)
    contract = build(config.env, "env")
    stock, stock_blind = (
        start(StockLoop, warm_up, contract, on, clock, stock=True) for on in (True, False)
    )
    ours, ours_blind = (start(OurLoop, config, clock) for _ in range(2))
    every_frame = start(OurLoop, workload(suite, task, 1, steps, "env.chunk_size=1"), clock)
    audit = start(AuditLoop, clock)

    first_action = ours.call("choose_actions", warm_up)[:1]
    for worker, pixels in ((ours, True), (ours_blind, False), (every_frame, True)):
        worker.call("play", warm_up, first_action, pixels)
    audit.call("seconds", warm_up, first_action)

    chooser = start(OurLoop, config, clock)
    for episode in episodes:
        actions = chooser.call("choose_actions", episode)
        played = {
            "ours_blind": ours_blind.call("play", episode, actions, False),
            "stock_blind": stock_blind.call("play", episode, actions),
            "ours": ours.call("play", episode, actions, True),
            "stock": stock.call("play", episode, actions),
            "ours_every_frame": every_frame.call("play", episode, actions, True),
        }
        chunks = {"ours": CHUNK_SIZE, "ours_blind": CHUNK_SIZE, "ours_every_frame": 1}
        yield BenchRound(
            **{name: replace(each, arrays={}) for name, each in played.items()},
            audit_seconds=audit.call("seconds", episode, actions),
            startup_seconds=seconds_to_first_step(episode),
            differences=[
                largest_differences(played[name], played["stock"], chunk)
                for name, chunk in chunks.items()
            ],
        )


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


def play_laps(
    start: Callable[..., Worker], suite: str, steps: int, clock: str
) -> Iterator[tuple[int, float, float]]:
    """For each lap of the suite's tasks: episodes so far, seconds per episode and peak megabytes.

    One worker plays them all, with pixels. A lap's time includes opening each task.
    """
    config = workload(suite, None, LAPS * TRIALS_PER_LAP, steps)
    plan, worker = make_plan(config), start(OurLoop, config, clock)
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, 7))
    for lap in range(LAPS):
        episodes = [episode for episode in plan if episode.trial // TRIALS_PER_LAP == lap]
        costs = []
        for episode in episodes:
            played = worker.call("play", episode, actions, True)
            costs.append(played.seconds)
        yield (lap + 1) * len(episodes), float(np.mean(costs)), played.peak_megabytes


def speed_table(rounds: Sequence[BenchRound]) -> Table:
    def costs(loop: str, field: str = "seconds") -> np.ndarray:
        return np.array([getattr(getattr(each, loop), field) for each in rounds])

    def row(name: str, ours: np.ndarray, stock: str, steps_alone: str = "") -> tuple[str, ...]:
        seconds = (f"{np.median(each):.2f} s" for each in (costs(stock), ours))
        return name, *seconds, spread(costs(stock) / ours, "x"), steps_alone

    def loop_row(name: str, ours: str, stock: str) -> tuple[str, ...]:
        steps_alone = costs(stock, "step_seconds") / costs(ours, "step_seconds")
        return row(name, costs(ours), stock, spread(steps_alone, "x"))

    audits = np.array([each.audit_seconds for each in rounds])
    return [
        ("episode", "stock", "ours", "ratio", "without reset and settling"),
        loop_row(f"two cameras, chunk of {CHUNK_SIZE}", "ours", "stock"),
        row("the same, audited", costs("ours") + audits, "stock"),
        row("floor: mj_step and stock frames", costs("stock", "floor_seconds"), "stock"),
        loop_row("two cameras, every frame read", "ours_every_frame", "stock"),
        loop_row("no pixels", "ours_blind", "stock_blind"),
        row("the same, audited", costs("ours_blind") + audits, "stock_blind"),
        row("floor: mj_step", costs("stock_blind", "floor_seconds"), "stock_blind"),
    ]


def footprint_table(rounds: Sequence[BenchRound]) -> Table:
    last = rounds[-1]
    return [
        ("", "stock", "ours"),
        *(
            (f"peak memory {name}", *(f"{each.peak_megabytes:.0f} MB" for each in pair))
            for name, pair in (
                ("with pixels", (last.stock, last.ours)),
                ("without pixels", (last.stock_blind, last.ours_blind)),
            )
        ),
        ("command to first step", "", spread([each.startup_seconds for each in rounds], " s")),
    ]


def differences(rounds: Sequence[BenchRound]) -> dict[str, float]:
    found = [each for one in rounds for each in one.differences]
    return {kind: float(np.max([each.get(kind, 0) for each in found])) for kind in found[0]}


def spread(values: Sequence[float] | np.ndarray, unit: str) -> str:
    return f"{np.median(values):.1f}{unit} ({np.min(values):.1f}-{np.max(values):.1f})"


def markdown(table: Table) -> str:
    header, *rows = table
    lines = (header, ("---",) * len(header), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
