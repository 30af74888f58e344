"""Time each feature as users call it, on a small input and on one ten times as large.

Run from the project's root: python -m benchmarks.features [FEATURE ...]
It exits 1 if the large input costs over 15 times the small one, or if a report of many runs takes
over twice as long as that of one run with as many episodes.
"""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from galahad.tasks.catalog import select_tasks
from tests.command import command_line, environment
from tests.reporting.folders import BUDGETS, benchmark_run, make_run

MAX_GROWTH = 15
"""Quadratic growth would make it 100."""
MAX_SWEEP_RATIO = 2


def made_up_run(folder: Path, rows: int) -> None:
    """Two arms on the same cells, so that pairing is measured too. Each has traces and audits."""
    specs = [
        {"verdict": "KEPT_A" if trial % share else "COMPLETED_B", "trial": trial, "arm": arm}
        for arm, share in (("first", 2), ("second", 3))
        for trial in range(rows // 2)
    ]
    make_run(folder, specs, traces=True, audits=True)


def made_up_sweep(folder: Path, rows: int) -> None:
    """2 methods x 3 seeds x 4 suites."""
    draw, records = np.random.default_rng(0), {"traces": True, "audits": True}
    for method, seed, suite in product("ab", range(3), BUDGETS):
        outcomes, arm = (draw.random((10, rows // 240)) < 0.8).tolist(), f"{method}{seed}"
        benchmark_run(folder / arm / suite, arm, suite, outcomes, {"method": method}, **records)


def table(folder: Path, rows: int) -> None:
    draw = np.random.default_rng(0)
    cells = product("ab", list(BUDGETS)[:2], range(10), range(rows // 240), range(6))
    lines = [",".join(map(str, [*cell, draw.random() < 0.8])) for cell in cells]
    folder.mkdir()
    (folder / "table.csv").write_text("\n".join(["policy,suite,task,trial,repeat,success", *lines]))


def real_run(folder: Path, episodes: int) -> None:
    """Of 20 steps each, and not audited."""
    size = [f"task.trials={min(episodes // 2, 50)}", f"repeats={max(episodes // 100, 1)}"]
    keys = ["task.names=[milk,butter]", "env.max_steps=20", "audit=none", "wandb=disabled"]
    measure(command_line(*size, *keys, f"hydra.run.dir={folder}"))


def task_folder(folder: Path, tasks: int) -> None:
    folder.mkdir()
    for task in select_tasks("libero_90", None)[:tasks]:
        shutil.copy(task.bddl_path, folder)


class Feature(NamedTuple):
    make_input: Callable[[Path, int], None] | None
    small: int
    command: str
    call: str
    """Both may name the input {i}, its size {n}, and a new folder {o}."""


REPORT = ("report {i} --out {o}", "load('{i}').report('{o}')")
FEATURES = {
    "plan": Feature(
        None, 2, "plan task.trials=50 repeats={n}", "plan(['task.trials=50', 'repeats={n}'])"
    ),
    "import": Feature(
        table, 1200, "import {i}/table.csv --out {o}", "import_episodes('{i}/table.csv', '{o}')"
    ),
    "report": Feature(made_up_run, 1200, *REPORT),
    "report-sweep": Feature(made_up_sweep, 1200, *REPORT),
    "log": Feature(made_up_run, 1200, "log {i}", "log('{i}')"),
    "rescore": Feature(
        real_run,
        20,
        "rescore {i} detector=geometric",
        "load('{i}').rescore(['detector=geometric'])",
    ),
    "resume": Feature(real_run, 20, "resume {i}", "resume('{i}')"),
    "video": Feature(real_run, 20, "video {i} --out {o}", "load('{i}').video('{o}')"),
    "audit": Feature(real_run, 2, "audit {i}", "load('{i}').audit()"),
    "export": Feature(
        real_run, 2, "export {i} --out {o} --no-clip", "export_bundle('{i}', '{o}', clip=False)"
    ),
    "tasks": Feature(task_folder, 9, "tasks {i} --no-build", "check_tasks('{i}', build=False)"),
}


def measure(command: list[str]) -> tuple[float, float]:
    """CPU seconds, with those of the command's children, and peak MiB."""
    with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(names: list[str], scratch: Path) -> int:
    @functools.cache
    def made(make_input: Callable[[Path, int], None], size: int) -> Path:
        make_input(folder := scratch / f"{make_input.__name__}-{size}", size)
        return folder

    def cost(feature: Feature, size: int, in_python: bool) -> tuple[float, float]:
        source = feature.make_input and made(feature.make_input, size)
        values = {"i": source, "n": size, "o": Path(tempfile.mkdtemp(dir=scratch), "out")}
        if in_python:
            call = feature.call.format(**values)
            return measure([sys.executable, "-c", f"import galahad; galahad.{call}"])
        return measure(command_line(*(word.format(**values) for word in feature.command.split())))

    print("| feature | sizes | command, CPU s | Python, CPU s | peak MiB |\n|---|---|---|---|---|")
    largest, is_too_slow = {}, False
    for name in names:
        feature = FEATURES[name]
        sizes, cells = (feature.small, 10 * feature.small), []
        for in_python in (False, True):
            (small, _), (largest[name], peak) = (cost(feature, size, in_python) for size in sizes)
            is_too_slow |= largest[name] > MAX_GROWTH * small
            cells.append(f"{small:.1f}, {largest[name]:.1f}")
        print(f"| {name} | {sizes[0]}, {sizes[1]} | {' | '.join(cells)} | {peak:.0f} |", flush=True)
    if {"report", "report-sweep"} <= largest.keys():
        is_too_slow |= largest["report-sweep"] > MAX_SWEEP_RATIO * largest["report"]
    return int(is_too_slow)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(sys.argv[1:] or list(FEATURES), Path(temporary)))
