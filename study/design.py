"""What the study records, trains and measures."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from galahad.config.overrides import as_arguments

SETS = ("confounded", "deconfounded")
WORDINGS = "held-out-wordings.csv"
SWITCH_STEPS = (0, 30, 50, 70)
PROBES = ("nonsense", "swap2", "paraphrase", "pro_swap", "task")  # `plain` stands in for `reach`.
CONTRACTS = {
    "mirrored": "env.flip=vertical",
    "jpeg_95": "env.jpeg_quality=95",
    "crop": "env.crop_area=0.9",
    "chunk_20": "env.chunk_size=20",
    "upside_down": "env.flip=none",
    "jpeg_30": "env.jpeg_quality=30",
    "chunk_5": "env.chunk_size=5",
}

Runs = dict[str, list[str]]
"""The overrides of each run, by its folder."""


@dataclass(frozen=True)
class TrainingSteps:
    agentview: int
    wrist: int
    head: int


@dataclass(frozen=True)
class Design:
    tasks: str
    """The value of `task.names`, in libero_object."""
    others: int
    """How many of a scene's other objects are targets in the deconfounded set."""
    per_target: int
    """That set's episodes for each target of each task."""
    training: TrainingSteps
    rows: range
    """The init rows of the main measurements. The smaller ones take the first."""
    max_steps: int | None
    """None is the suite's usual budget."""
    thorough: bool
    """Whether to measure more than the plain benchmark and the swap."""

    def demonstrations(self) -> Runs:
        """Both sets get as many episodes of each task, and no sentence changes mid-episode."""
        count = self.per_target
        others = ["swap=from_start", f"swap.n_decoys={self.others}"]
        return {
            "deconfounded/others": [*others, trials(range(count, 2 * count))],
            "deconfounded/own": ["swap=none", trials(range(count))],
            "confounded/own": ["swap=none", trials(range(count * (1 + self.others)))],
        }

    def measurements(self, wordings: Path) -> Runs:
        """The weightiest first. A folder begins with the set that its network was trained on."""
        budget = f"env.max_steps={self.max_steps or 'null'}"
        every, few = [trials(self.rows), budget], [trials(self.rows[:1]), budget]
        main = {"plain": ["swap=none", *every], "swap": ["swap=at_step", *every]}
        runs = _of_both(main)
        if not self.thorough:
            return runs
        file = as_arguments({"probe.file": wordings})
        steps = f"swap.steps=[{','.join(map(str, SWITCH_STEPS))}]"
        runs |= _of_deconfounded(
            {
                **{f"libccd/{run}": [*each, "env.collisions=libccd"] for run, each in main.items()},
                "wordings": ["probe=wordings", *file, "probe.group_by=[kind]", *every],
                # Small frames are quick to draw, and the same once they are black and resized.
                "black": ["probe=occ", "env.render_size=16", *every],
                **{f"contract/{key}": ["swap=none", each, *few] for key, each in CONTRACTS.items()},
                "switch_steps": ["swap=at_steps", steps, *few],
                "stop": ["swap.command=stop", "swap.step=30", "swap.control=false", *few],
            }
        )
        return runs | _of_both({f"battery/{each}": [f"probe={each}", *few] for each in PROBES})


def _of_both(runs: Runs) -> Runs:
    return {f"{name}/{run}": each for run, each in runs.items() for name in SETS}


def _of_deconfounded(runs: Runs) -> Runs:
    return {f"deconfounded/{run}": each for run, each in runs.items()}


def trials(rows: Iterable[int]) -> str:
    return f"task.trials=[{','.join(map(str, rows))}]"


_FULL = Design("null", 5, 2, TrainingSteps(1500, 1000, 8000), range(25, 35), None, thorough=True)
DESIGNS = {
    "full": _FULL,
    "development": replace(_FULL, rows=range(20, 22), thorough=False),
    "tiny": Design("[milk]", 1, 1, TrainingSteps(20, 20, 50), range(20, 21), 20, thorough=False),
}
"""Only `full` touches the held-out rows, 25 to 49."""
