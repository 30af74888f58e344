"""A set of demonstrations in memory: its exported data set, and the demonstrator's notes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from galahad.analysis.arms import completed
from galahad.analysis.results import load_results
from galahad.errors import GalahadError
from study.demonstrator import NOTES


@dataclass(frozen=True)
class Frames:
    """The frames that were drawn from one camera."""

    steps: Tensor  # (frames,) indexes of the steps that they show
    images: Tensor  # (frames, 3, size, size) uint8
    spots: Tensor  # (frames, points, 2)


@dataclass(frozen=True)
class Lessons:
    """All steps of all episodes, one after the other. network.py explains the true values."""

    state: Tensor  # (n, 8)
    action: Tensor  # (n, 7)
    episode: Tensor  # (n,)
    task: Tensor  # (n,) indexes of `sentences`
    sentences: list[str]
    disturbed: Tensor  # (n,) bool: the action is a mistake that was made on purpose
    target: Tensor  # (n, 5)
    basket: Tensor  # (n, 2)
    lifted: Tensor  # (n,) bool: the target is off the floor
    agentview: Frames
    wrist: Frames


def load_lessons(runs: Path, data: Path) -> Lessons:
    """`data` is the export of the successes below `runs`, which keeps their order."""
    table = pd.read_parquet(data / "data").sort_values("index")
    notes = [
        dict(np.load(each.run.episode_dir(each.row.episode_id) / NOTES))
        for each in load_results([runs]).entries
        if each.row and completed(each.row)
    ]
    lengths = [len(each["disturbed"]) for each in notes]
    if lengths != table.groupby("episode_index").size().tolist():
        raise GalahadError(f"{data} is not the export of {runs}. Delete it, and run this again.")
    starts = np.cumsum([0, *lengths[:-1]])

    def column(name: str) -> Tensor:
        return torch.tensor(np.stack(table[name].tolist()))

    target = _joined(notes, "target").float()
    return Lessons(
        state=column("observation.state"),
        action=column("action"),
        episode=column("episode_index"),
        task=column("task_index"),
        sentences=pd.read_parquet(data / "meta/tasks.parquet").index.tolist(),
        disturbed=_joined(notes, "disturbed"),
        target=target,
        basket=_joined(notes, "basket").float(),
        lifted=target[:, 2] > target[starts.repeat(lengths), 2] + 0.01,
        agentview=_frames(notes, starts, "agentview"),
        wrist=_frames(notes, starts, "wrist"),
    )


def _joined(notes: list[dict[str, Any]], name: str) -> Tensor:
    return torch.tensor(np.concatenate([each[name] for each in notes if name in each]))


def _frames(notes: list[dict[str, Any]], starts: np.ndarray, camera: str) -> Frames:
    steps = [
        start + step
        for each, start in zip(notes, starts.tolist(), strict=True)
        for step in each.get(f"{camera}_steps", ())
    ]
    images = _joined(notes, f"{camera}_images").permute(0, 3, 1, 2)
    return Frames(torch.tensor(steps), images, _joined(notes, f"{camera}_spots").float())
