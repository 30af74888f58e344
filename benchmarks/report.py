"""Show that `galahad report` and `galahad log` grow linearly from 2,000 to 20,000 rows.

Run from the project's root: python -m benchmarks.report
The rows are made up, and each has a trace and an audit. It exits 1 if the cost of a row grows,
or if a report of 24 runs of 500 episodes takes over twice as long as that of one run of 12,000.
"""

import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from tests.command import command_line, environment
from tests.reporting.folders import BUDGETS, benchmark_run, make_run
from tests.tracking.wandb_reader import read_wandb

STARTUP, SMALL, LARGE = 20, 2_000, 20_000
MAX_GROWTH = 1.5
"""Of the cost of one row. Quadratic growth would make it 10."""
MAX_SWEEP_RATIO = 2


def make_folder(folder: Path, rows: int) -> None:
    """Two arms on the same cells, so that pairing is measured too."""
    specs = [
        {"verdict": "KEPT_A" if trial % share else "COMPLETED_B", "trial": trial, "arm": arm}
        for arm, share in (("first", 2), ("second", 3))
        for trial in range(rows // 2)
    ]
    make_run(folder, specs, traces=True, audits=True)


def measure(*arguments: object) -> tuple[float, float]:
    """CPU seconds, with those of the command's children, and peak MiB."""
    with subprocess.Popen(
        command_line(*arguments), env=environment(), stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"galahad {arguments[0]} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def sweep_ratio() -> float:
    """The CPU time of a report of 2 methods x 3 seeds x 4 suites, over that of one run as large."""
    draw, records = np.random.default_rng(0), {"traces": True, "audits": True}
    with tempfile.TemporaryDirectory() as temporary:
        sweep, run = Path(temporary, "sweep"), Path(temporary, "run")
        for method, seed, suite in product("ab", range(3), BUDGETS):
            outcomes, arm = (draw.random((10, 50)) < 0.8).tolist(), f"{method}{seed}"
            benchmark_run(sweep / arm / suite, arm, suite, outcomes, {"method": method}, **records)
        outcomes = (draw.random((10, 1200)) < 0.8).tolist()
        benchmark_run(run, "one", "libero_object", outcomes, **records)
        many, one = (measure("report", each, "--out", f"{each}-out")[0] for each in (sweep, run))
    print(
        f"report: 24 runs of 500 take {many:.1f} CPU s, and one run of 12,000 takes {one:.1f}: "
        f"{many / one:.2f} times as much."
    )
    return many / one


def main() -> int:
    seconds: dict[str, dict[int, float]] = {"report": {}, "log": {}}
    print(f"{'command':8}{'rows':>8}{'CPU s':>8}{'peak MiB':>10}")
    for rows in (STARTUP, SMALL, LARGE):
        with tempfile.TemporaryDirectory() as temporary:
            run = Path(temporary, "run")
            make_folder(run, rows)
            for command, options in (("report", ["--out", run]), ("log", [])):
                seconds[command][rows], peak = measure(command, run, *options)
                print(f"{command:8}{rows:8}{seconds[command][rows]:8.1f}{peak:10.0f}", flush=True)
            print(f"report.html: {(run / 'report.html').stat().st_size / 2**20:.1f} MiB")
            if len({row["episode_id"] for row in read_wandb(run).table()}) != rows:
                sys.exit("W&B's table doesn't have every episode.")

    growths = []
    for command, cost in seconds.items():
        small, large = ((cost[n] - cost[STARTUP]) / (n - STARTUP) for n in (SMALL, LARGE))
        growths.append(large / small)
        print(
            f"{command}: beyond start-up, a row costs {1000 * small:.2f} ms of {SMALL:,} and "
            f"{1000 * large:.2f} ms of {LARGE:,}: {large / small:.2f} times as much."
        )
    return int(sweep_ratio() > MAX_SWEEP_RATIO or max(growths) > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
