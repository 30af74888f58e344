"""Show that `galahad report` and `galahad log` grow linearly from 2,000 to 20,000 rows.

Run from the project's root: python -m benchmarks.report
The rows are made up, and each has a trace and an audit. It exits 1 if the cost of a row grows.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.command import command_line, environment
from tests.reporting.folders import make_run
from tests.tracking.wandb_reader import read_wandb

STARTUP, SMALL, LARGE = 20, 2_000, 20_000
MAX_GROWTH = 1.5
"""Of the cost of one row. Quadratic growth would make it 10."""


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
    return int(max(growths) > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
