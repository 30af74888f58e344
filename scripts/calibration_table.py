"""Print the calibration table of a re-scored `experiment=calibration` sweep, and check it."""

import json
import sys
from pathlib import Path

from galahad.records.run import ROWS, Run, find_runs

Count = tuple[int, int]


def count(values: list[bool | None]) -> Count:
    return values.count(True), len(values) - values.count(None)


def completions(run: Run, detector: str) -> Count:
    lines = (run.path / "rescored" / detector / ROWS).read_text().splitlines()
    return count([json.loads(line)["success_new_goal"] for line in lines])


def counts_of(run: Run) -> dict[str, Count]:
    rows = run.rows()
    return {
        "B by `predicate`": count([row.success_new_goal for row in rows]),
        "B by `settled`": completions(run, "settled"),
        "B by `geometric`": completions(run, "geometric"),
        "re-routed": count([row.rerouted for row in rows]),
        "old goal": count([row.success_old_goal for row in rows]),
    }


def main(sweep: Path) -> int:
    table = {run.manifest.plan[0].policy: counts_of(run) for run in find_runs(sweep)}
    columns = list(table["obedient"])
    print(f"| scripted policy | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for policy, counts in table.items():
        print(f"| `{policy}` | {' | '.join(f'{k}/{n}' for k, n in counts.values())} |")

    def rate(policy: str, column: str) -> float:
        hits, n = table[policy][column]
        return hits / n

    expectations = {
        "obedient completes B": rate("obedient", "B by `predicate`") >= 0.95,
        "stubborn never completes B": rate("stubborn", "B by `predicate`") == 0,
        "hover re-routes": rate("hover", "re-routed") >= 0.95,
        "hover never completes B": rate("hover", "B by `predicate`") == 0,
        "clutch passes geometric": rate("clutch", "B by `geometric`") >= 0.95,
        "clutch fails predicate": rate("clutch", "B by `predicate`") == 0,
    }
    broken = [name for name, holds in expectations.items() if not holds]
    print(f"\nNot as expected: {'; '.join(broken)}." if broken else "\nAll is as expected.")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
