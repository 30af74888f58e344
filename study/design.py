"""What the study records, trains and evaluates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

SETS = ("confounded", "deconfounded")


@dataclass(frozen=True)
class Design:
    tasks: str
    """The value of `task.names`, in libero_object."""
    decoys: int
    """How many of a scene's other objects are targets in the deconfounded set."""
    swap_steps: tuple[int, ...]
    """When its episodes change target. None of them is the step that is evaluated."""
    training_steps: int
    rows_of_seed: tuple[range, ...]
    """For each training seed, the init rows on which both of its networks are evaluated."""
    max_steps: int
    probes: tuple[str, ...]
    """Of the battery. It and the wrong statistics get the first seed, on its first row."""

    def demonstrations(self) -> dict[str, list[str]]:
        """The overrides of each run, by folder. Both sets get as many episodes of each task."""
        per_target = 1 + len(self.swap_steps)
        decoys = f"swap.n_decoys={self.decoys}"
        runs = {
            "confounded/own": ["swap=none", trials(range(per_target * (1 + self.decoys)))],
            "deconfounded/own": ["swap=none", trials(range(per_target))],
            "deconfounded/from_start": ["swap=from_start", decoys, trials([per_target])],
        }
        for row, step in enumerate(self.swap_steps, start=per_target + 1):
            runs[f"deconfounded/at_step_{step}"] = [f"swap.step={step}", decoys, trials([row])]
        runs = {name: [f"task.names={self.tasks}", *rest] for name, rest in runs.items()}
        # Only the statistics of these are used: they are right for another suite.
        tasks = "task.names=[bowl_on_the_plate,cream_cheese]"
        return runs | {"other_suite/own": ["task.suite=libero_goal", tasks, "swap=none"]}


def trials(rows: Iterable[int]) -> str:
    return f"task.trials=[{','.join(map(str, rows))}]"


_FULL = Design(
    tasks="null",
    decoys=5,
    swap_steps=(6, 18),
    training_steps=8000,
    rows_of_seed=(range(25, 30), range(30, 35)),
    max_steps=160,
    # The others change images, looks or places, which mean nothing to a privileged policy.
    probes=("reach", "swap2", "task", "nonsense", "paraphrase"),
)
DESIGNS = {
    "full": _FULL,
    "development": replace(_FULL, rows_of_seed=(range(20, 22),), probes=()),
    "tiny": Design("[milk]", 1, (6,), 1000, (range(20, 21),), 160, ("nonsense",)),
}
"""Only `full` touches the held-out rows, 25 to 49."""
