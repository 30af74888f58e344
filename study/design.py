"""What the study records, trains and measures."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from galahad.config.overrides import as_arguments

SETS = ("confounded", "deconfounded")
WORDINGS = "held-out-wordings.csv"
SWITCH_STEPS = (0, 24, 36, 48, 60, 72)
PROBES = ("reach", "swap2", "nonsense", "paraphrase", "occ", "task", "pro_swap")
CONTRACTS = {
    "mirrored": "env.flip=vertical",
    "upside_down": "env.flip=none",
    "jpeg_95": "env.jpeg_quality=95",
    "jpeg_30": "env.jpeg_quality=30",
    "crop": "env.crop_area=0.9",
    "chunk_5": "env.chunk_size=5",
    "chunk_20": "env.chunk_size=20",
    "larger_images": "env.render_size=256",
    "gripper": "env.gripper=one_is_open",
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
    max_steps: int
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
        rows, one_row = trials(self.rows), trials(self.rows[:1])
        runs = _of_both({"plain": ["swap=none", rows], "swap": ["swap=at_step", rows]})
        if self.thorough:
            file = as_arguments({"probe.file": wordings})
            runs |= _of_deconfounded(
                {
                    "wordings": ["probe=wordings", *file, "probe.group_by=[kind]", rows],
                    # Small frames are quick to draw, and the same once they are black and resized.
                    "black": ["probe=occ", "env.render_size=16", rows],
                    **{f"contract/{k}": ["swap=none", v, one_row] for k, v in CONTRACTS.items()},
                    "stop": ["swap.command=stop", "swap.step=30", one_row],
                }
            )
            runs |= _of_both({"placebo": ["swap=placebo", one_row]})
            runs |= _of_both({f"battery/{each}": [f"probe={each}", one_row] for each in PROBES})
        runs = {name: [*each, f"env.max_steps={self.max_steps}"] for name, each in runs.items()}
        if self.thorough:  # A late switch needs the suite's whole budget of steps.
            steps = f"swap.steps=[{','.join(map(str, SWITCH_STEPS))}]"
            runs |= _of_deconfounded({"switch_steps": ["swap=at_steps", steps, one_row]})
        return runs


def _of_both(runs: Runs) -> Runs:
    return {f"{name}/{run}": each for run, each in runs.items() for name in SETS}


def _of_deconfounded(runs: Runs) -> Runs:
    return {f"deconfounded/{run}": each for run, each in runs.items()}


def trials(rows: Iterable[int]) -> str:
    return f"task.trials=[{','.join(map(str, rows))}]"


_FULL = Design("null", 5, 2, TrainingSteps(1500, 1000, 8000), range(25, 35), 200, thorough=True)
DESIGNS = {
    "full": _FULL,
    "development": replace(_FULL, rows=range(20, 22), thorough=False),
    "tiny": Design("[milk]", 1, 1, TrainingSteps(20, 20, 50), range(20, 21), 20, thorough=False),
}
"""Only `full` touches the held-out rows, 25 to 49."""
