"""Print the calibration table of a re-scored `experiment=calibration` sweep, and check it."""

import sys
from collections import defaultdict
from pathlib import Path

from galahad.analysis.results import load_results
from galahad.records.schema import Row

Count = tuple[int, int]


def count(values: list[bool | None]) -> Count:
    return values.count(True), len(values) - values.count(None)


def rows_by_policy(sweep: Path, scores: str | None = None) -> dict[str, list[Row]]:
    """Those that a report rates, by the run's own scores or by those of a rescoring."""
    results = load_results([sweep], scores)
    if left_out := results.counts.left_out():
        print(f"By {scores or 'predicate'}, {left_out}.\n")
    rows = defaultdict(list)
    for arm in results.groups:
        rows[arm.plan.policy] += arm.rows
    return rows


def counts_of(sweep: Path) -> dict[str, dict[str, Count]]:
    own = rows_by_policy(sweep)
    rescored = {name: rows_by_policy(sweep, name) for name in ("settled", "geometric")}
    return {
        policy: {
            f"new goal by `{detector}`": count([row.success_new_goal for row in by_policy[policy]])
            for detector, by_policy in {"predicate": own, **rescored}.items()
        }
        | {
            "turned to the new object": count([row.rerouted for row in rows]),
            "reached the first goal": count([row.success_old_goal for row in rows]),
        }
        for policy, rows in own.items()
    }


def main(sweep: Path) -> int:
    table = counts_of(sweep)
    columns = list(table["obedient"])
    print(f"| scripted policy | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for policy, counts in table.items():
        print(f"| `{policy}` | {' | '.join(f'{k}/{n}' for k, n in counts.values())} |")

    def rate(policy: str, column: str) -> float:
        hits, n = table[policy][column]
        return hits / n

    expectations = {
        "obedient completes B": rate("obedient", "new goal by `predicate`") >= 0.95,
        "stubborn never completes B": rate("stubborn", "new goal by `predicate`") == 0,
        "hover re-routes": rate("hover", "turned to the new object") >= 0.95,
        "hover never completes B": rate("hover", "new goal by `predicate`") == 0,
        "clutch passes geometric": rate("clutch", "new goal by `geometric`") >= 0.95,
        "clutch fails predicate": rate("clutch", "new goal by `predicate`") == 0,
    }
    broken = [name for name, holds in expectations.items() if not holds]
    print(f"\nNot as expected: {'; '.join(broken)}." if broken else "\nAll is as expected.")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
