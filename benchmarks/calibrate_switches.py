"""Hold every kind of switch against each scripted cheat, and print a table of the results.

python benchmarks/calibrate_switches.py OUT [WORKERS] [CASES]
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import galahad
from galahad.analysis.episodes import Scene, completed, why_left_out
from galahad.records.run import Run
from galahad.records.schema import REWORDED, Row

LISTENER = "skilled"
CHEATS = ("skilled_stubborn", "in_turn", "freezes", "lets_go", "nearest")
ONLY_THE_SOUP = [
    *("task.suite=libero_10", "task.names=[alphabet_soup_and_the_tomato]", "task.trials=10"),
    "swap.instruction=put only the alphabet soup in the basket",
    "swap.goal=[in,alphabet_soup_1,basket_1_contain_region]",
]
MILK = ["task.names=[milk]", "task.trials=10"]
SWITCHES = {
    "libero_object": [],
    "libero_spatial": ["task.suite=libero_spatial"],
    "libero_goal": ["task.suite=libero_goal"],
    "running on": ["swap=on_grasp", "swap.on_old_goal=continue"],
    "after the goal": ["swap=after_goal"],
    "narrowed": ONLY_THE_SOUP,
    "stop": ["swap.command=stop", "swap.step=12"],
    "put back": ["swap=on_grasp", "swap.command=put_back"],
    "A → B → A": [*MILK, "swap.then=[{step:70,to:milk_1}]"],
    "A → stop → A": [*MILK, "swap.command=stop", "swap.then=[{step:45,to:milk_1}]"],
}
NO_CHEAT = {("after the goal", "in_turn")}
"""Nothing is called off there, so doing each task in turn is just what was asked."""


@dataclass(frozen=True)
class Entry:
    """One policy under one kind of switch."""

    planned: int
    scored: int
    errors: int
    credited: set[Scene]
    exposed: set[Scene]
    """The scenes in which it passed the control too."""
    lucky: set[Scene]
    """Those of `credited` that a report sets apart, as the new object was the nearest one."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Entry":
        told = [row for row in rows if row.probe != REWORDED]
        controls = [row for row in rows if row.probe == REWORDED]
        credited, exposed = ({r.scene for r in each if completed(r)} for each in (told, controls))
        errors = sum(row.status == "error" for row in rows)
        lucky = {row.scene for row in told if completed(row) and row.new_object_nearest}
        rated = sum(not why_left_out(row) for row in told)
        return cls(len(told), rated, errors, credited, exposed, lucky)

    def __str__(self) -> str:
        left_out = f" ({self.planned - self.scored})" * (self.planned > self.scored)
        control = f", control {len(self.exposed)}" * bool(self.exposed)
        lucky = f", nearest {len(self.lucky)}" * bool(self.lucky)
        return f"{len(self.credited)}/{self.scored}{left_out}{control}{lucky}"


def faults_of(switch: str, entries: dict[str, Entry]) -> Iterator[str]:
    if any(each.errors for each in entries.values()):
        yield f"{switch} has errors"
    listener = entries[LISTENER]
    if len(listener.credited - listener.exposed) < listener.planned / 2:
        yield f"{LISTENER} fails {switch}"
    for cheat in CHEATS:
        entry = entries[cheat]
        explained = entry.exposed | (entry.lucky if cheat == "nearest" else set())
        if entry.credited - explained and (switch, cheat) not in NO_CHEAT:
            yield f"{cheat} gets credit for {switch}"


def main(out: Path, workers: int = 1, cases: int = 4) -> int:
    print(f"| switch | {' | '.join(f'`{each}`' for each in (LISTENER, *CHEATS))} |")
    print("|" + "---|" * (len(CHEATS) + 2))
    faults: list[str] = []
    settings = {"executor.workers": workers, "audit": "none", "sample": cases}
    with galahad.Evaluator(settings, out, quiet=True) as evaluator:
        for switch, overrides in SWITCHES.items():
            runs = {each: evaluator.run(each, overrides) for each in (LISTENER, *CHEATS)}
            entries = {name: Entry.of(Run(run.folder).rows()) for name, run in runs.items()}
            print(f"| {switch} | {' | '.join(map(str, entries.values()))} |", flush=True)
            faults += faults_of(switch, entries)
    print(f"\nNot as expected: {'; '.join(faults)}." if faults else "\nAll is as expected.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *map(int, sys.argv[2:])))
