"""Write the episodes of π0.5 that ArmBench publishes as a table for `galahad import`.

python benchmarks/armbench_table.py CLONE OUT

CLONE is a clone of github.com/Shiraikuroko123/armbench-vla-runtime.
"""

import csv
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

SETS = {
    "fresh": "evidence/pi05_rtc_overlap_pairing_smoke_v3_001/evaluation",
    "reused": "evidence/pi05_rtc_overlap_pilot_001/evaluation",
}
"""By whether each episode had an env of its own."""


def actions_by_episode(folder: Path) -> dict[str, np.ndarray]:
    """Each row of the archive is one query, with the actions that ran until the next."""
    rows = json.loads((folder / "transition_descriptor.json").read_bytes())["rows"]
    with np.load(folder / "transitions.npz") as archive:
        windows, lengths = archive["executed_window"], archive["executed_length"]
    parts = defaultdict(list)
    for row, window, length in zip(rows, windows, lengths, strict=True):
        parts[row["episode_id"]].append(window[:length])
    return {name: np.concatenate(each) for name, each in parts.items()}


def table_rows(clone: Path, out: Path) -> Iterator[dict[str, object]]:
    for envs, place in SETS.items():
        actions = actions_by_episode(clone / place)
        for episode in json.loads((clone / place / "episodes.json").read_bytes()):
            name = episode["episode_id"]
            if len(actions[name]) != episode["task_action_steps"]:
                raise SystemExit(f"The archive doesn't have every action of {name}.")
            np.save(out / "actions" / f"{name}.npy", actions[name])
            yield {
                "policy": "pi05",
                "suite": episode["task_suite"],
                "task": episode["task_id"],
                "trial": episode["episode_index"],
                "success": episode["success"],
                "actions": f"actions/{name}.npy",
                "condition": episode["method"],
                "envs": envs,
                "their_id": name,
            }


def main(clone: Path, out: Path) -> None:
    for place in SETS.values():
        if not (clone / place / "transitions.npz").is_file():
            raise SystemExit(f"{clone} is not a clone of armbench-vla-runtime: it lacks {place}.")
    (out / "actions").mkdir(parents=True, exist_ok=True)
    rows = list(table_rows(clone, out))
    with (out / "episodes.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]).expanduser(), Path(sys.argv[2]))
