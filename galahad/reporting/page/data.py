"""What the page's list of episodes is drawn from. It is compact, since there may be 20,000."""

import base64
import os
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from galahad.analysis.arms import Entry
from galahad.analysis.caveats import count_of
from galahad.analysis.clips import find_clips
from galahad.analysis.episodes import audit_word
from galahad.analysis.paths import Paths, read_paths
from galahad.analysis.results import Results
from galahad.errors import InputError
from galahad.records.in_force import turn_steps
from galahad.records.run import Run
from galahad.records.schema import Scores
from galahad.records.turns import command_of, goal_words

MAX_EMBEDDED_BYTES = 24 * 2**20
PATH_POINTS = 40
ROW_FIELDS = ("error", "end_reason", "claimed_complete", "swap_step", "swap_step_effective")
FIELDS = (*ROW_FIELDS, *(name for name in Scores.model_fields if name not in ("verdict", "turns")))
OwnClips = Mapping[tuple[Run, str], str]


def clip_sources(results: Results, folder: Path) -> tuple[OwnClips, dict[str, str]]:
    """The sources of episodes' own clips, and of the others by name.

    Clips are put into the page while they fit, so that it can be sent alone; the rest are linked.
    """
    own, others = {}, {}
    room = MAX_EMBEDDED_BYTES
    for clip in find_clips(results):
        if (size := clip.path.stat().st_size) <= room:
            room -= size
            source = f"data:video/mp4;base64,{base64.b64encode(clip.path.read_bytes()).decode()}"
        else:
            source = quote(os.path.relpath(clip.path.resolve(), folder.resolve()))
        if clip.episode:
            own[clip.episode] = source
        else:
            others[clip.path.stem] = source
    return own, others


class _Shared:
    """Values that many episodes have in common, each stored once."""

    def __init__(self) -> None:
        self.places: dict[Any, int] = {}

    def place(self, value: Any) -> int:
        return self.places.setdefault(value, len(self.places))


def episode_data(results: Results, clips: OwnClips) -> tuple[dict[str, Any], list[str]]:
    """The data that page.js reads, and a caveat if some traces are damaged."""
    shared = _Shared()
    episodes, damage = [], []
    for index, arm in enumerate(results.arms):
        for entry in arm.entries:
            try:
                paths = read_paths(entry)
            except InputError as error:
                paths = None
                damage.append(str(error).replace(f"{entry.run.path}{os.sep}", ""))
            episodes.append(
                {
                    "arm": index,
                    **_facts(entry, shared),
                    "map": paths and _map(entry, paths, shared),
                    "clip": clips.get((entry.run, entry.plan.episode_id)),
                }
            )
    data = {
        "arms": [{"label": arm.label, "flags": arm.flags} for arm in results.arms],
        "fields": FIELDS,
        "shared": list(shared.places),
        "columns": list(episodes[0]) if episodes else [],
        "episodes": [list(episode.values()) for episode in episodes],
    }
    caveats = [f"Damaged, and not drawn: {count_of(len(damage), 'trace')}. {d}" for d in damage[:1]]
    return data, caveats


def _facts(entry: Entry, shared: _Shared) -> dict[str, Any]:
    plan, row, audit = entry.plan, entry.row, entry.audit
    goals = goal_words(plan.old_goal), goal_words(plan.new_goal or ())
    fields = vars(row) if row else {}
    words = plan.instruction_A, plan.instruction_B
    found = (
        audit.model_dump(exclude={"episode_id", "subject", "agrees"}, exclude_none=True)
        if audit
        else {}
    )
    return {
        "id": plan.episode_id,
        "about": shared.place((plan.suite, plan.task, plan.A, plan.B, *words, *goals, plan.sends)),
        "turns": _turns(entry, shared),
        "tags": shared.place(tuple(plan.tags.items())),
        "trial": plan.trial,
        "seed": plan.seed,
        "repeat": plan.repeat,
        "verdict": row.verdict if row and row.verdict else entry.status,
        "values": [_rounded(fields[name]) for name in FIELDS] if row else None,
        "reported": _packed(row.model_extra or {} if row else {}, shared),
        "audit": audit_word(entry),
        "found": _packed(found, shared),
    }


def _turns(entry: Entry, shared: _Shared) -> list[Any]:
    """The place of each turn's sentence, its step and its verdict; none for a lone swap."""
    plan, scored = entry.plan, entry.row.turns if entry.row else None
    if not plan.earlier_turns and not command_of(plan.new_goal):
        return []
    outcomes = [(each.step, each.verdict) for each in scored or ()]
    return [
        [shared.place(turn.instruction), *(outcome or (None, None))]
        for turn, outcome in zip_longest(plan.planned_turns, outcomes)
    ]


def _packed(values: dict[str, Any], shared: _Shared) -> list[Any]:
    """The place of the (dotted) names, then the values."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        inner = value.items() if isinstance(value, dict) else [("", value)]
        flat |= {f"{name}.{key}".rstrip("."): _rounded(each) for key, each in inner}
    return [shared.place(tuple(flat)), *flat.values()]


def _rounded(value: Any) -> Any:
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _map(entry: Entry, paths: Paths, shared: _Shared) -> list[Any]:
    """In millimetres: the hand before and after the first turn, A's and B's paths, the scene,
    and where the hand was at each turn, if there are several.
    """
    steps = turn_steps(entry.row) if entry.row else []
    split = steps[0] if steps else len(paths.hand) - 1
    turns = np.rint(1000 * paths.hand[steps if entry.plan.earlier_turns else [], :2]).astype(int)
    subjects = [paths.bodies.get(name or "") for name in (entry.plan.A, entry.plan.B)]
    lines = [paths.hand[: split + 1], paths.hand[split:], *subjects]
    starts = np.rint(1000 * np.array([path[0, :2] for path in paths.bodies.values()])).astype(int)
    scene = tuple((name, x, y) for name, (x, y) in zip(paths.bodies, starts.tolist(), strict=True))
    thinned = ([] if line is None else _thinned(line) for line in lines)
    return [*thinned, shared.place(scene), turns.tolist()]


def _thinned(path: np.ndarray) -> list[int]:
    """The first x and y, then the moves to points that are evenly spaced along the path."""
    points = np.rint(1000 * path[:, :2]).astype(int)
    along = np.concatenate([[0], np.cumsum(np.abs(np.diff(points, axis=0)).sum(axis=1))])
    spacing = max(along[-1] / PATH_POINTS, 8)
    keep = np.diff(along // spacing, prepend=-1) > 0
    keep[-1] |= along[-1] > 0
    return np.diff(points[keep], axis=0, prepend=[[0, 0]]).ravel().tolist()
