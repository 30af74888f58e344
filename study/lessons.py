"""A set of demonstrations in memory: its exported data set, and the demonstrator's notes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from galahad.analysis.episodes import completed
from galahad.analysis.results import load_results
from galahad.errors import GalahadError
from galahad.records.run import Run
from galahad.records.schema import Row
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
    scene: Tensor  # (n,) the same for all episodes in one task's scene
    bodies: Tensor  # (n, bodies, 3): where each of the scene's bodies is
    target_body: Tensor  # (n,) indexes of those
    agentview: Frames
    wrist: Frames


def load_lessons(runs: Path, data: Path) -> Lessons:
    """`data` is the export of the successes below `runs`, which keeps their order."""
    table = pd.read_parquet(data / "data").sort_values("index")
    entries = load_results([runs]).entries
    notes = [_notes(each.run, each.row) for each in entries if each.row and completed(each.row)]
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
        scene=torch.tensor(pd.factorize(np.concatenate([each["scene"] for each in notes]))[0]),
        bodies=_joined(notes, "bodies").float(),
        target_body=_joined(notes, "target_body"),
        agentview=_frames(notes, starts, "agentview"),
        wrist=_frames(notes, starts, "wrist"),
    )


def _notes(run: Run, row: Row) -> dict[str, Any]:
    """The demonstrator's, and some from the episode's trace."""
    trace = run.trace(row.episode_id)
    steps = len(trace.actions)
    return dict(np.load(run.episode_dir(row.episode_id) / NOTES)) | {
        "scene": [row.task] * steps,
        "bodies": trace.body_pos[:steps],
        "target_body": [trace.body_names.tolist().index(row.B or row.A)] * steps,
    }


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
