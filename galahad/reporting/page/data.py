"""What the page's list of episodes is drawn from. It is compact, since there may be 20,000."""

import base64
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from galahad import terminal
from galahad.analysis.by_outcome import outcome_of
from galahad.analysis.clips import SavedClip, find_clips
from galahad.analysis.episodes import Entry, audit_word, read_paths
from galahad.analysis.groups import Curve, GroupKind
from galahad.analysis.phrasing import capitalised, count_of
from galahad.analysis.results import GroupedResults
from galahad.errors import InputError
from galahad.records.bundle import enclosing_bundle
from galahad.records.migration import current_measures
from galahad.records.run import Run
from galahad.records.schema import NOT_REPLAYED, Episode, Scores
from galahad.records.series import MAX_DRAWN, Series, read_series
from galahad.records.words import FIELDS as FIELD_TERMS
from galahad.records.words import body_label, verdict_term
from galahad.reporting import glossary
from galahad.reporting.page.story import story_of, turn_times
from galahad.reporting.page.traces import Traces, stride_for
from galahad.reporting.palette import looks_of
from galahad.tasks.goals import Goal, command_of, goal_words, moves_of

MAX_EMBEDDED_BYTES = 24 * 2**20
PATH_POINTS = 40
"""The most points of a path in the list's small pictures."""
ROW_FIELDS = (
    *("error", "end_reason", "claimed_complete", "reported_success"),
    *("swap_step", "swap_step_effective"),
)
FIELDS = (*ROW_FIELDS, *(name for name in Scores.model_fields if name not in ("verdict", "turns")))
LENGTHS = ("separation", "min_dA_post", "min_dB_post", "lift_A", "lift_B", "travel_after_swap")
MEASURES = (
    *("stage_reached", "other_object"),
    *LENGTHS,
    *("rerouted", "steps_to_turn", "steps_to_halt", "claimed_complete"),
)
"""The fields that an opened episode shows in words. The rest are folded away."""
LABELS = {"stage_reached": "how far it got", "other_object": "wrong object picked up"}


def embedded_clips(results: GroupedResults, folder: Path) -> list[tuple[SavedClip, str]]:
    """Each clip with its source, for a page in `folder`.

    Clips are put into the page while they fit, so that it can be sent alone; the rest are linked.
    """
    found, room = [], MAX_EMBEDDED_BYTES
    for clip in find_clips(results):
        if (size := clip.path.stat().st_size) <= room:
            room -= size
            source = f"data:video/mp4;base64,{base64.b64encode(clip.path.read_bytes()).decode()}"
        else:
            source = quote(_seen_from(folder, clip.path))
        found.append((clip, source))
    return found


def _seen_from(folder: Path, path: Path) -> str:
    return os.path.relpath(path.resolve(), folder.resolve())


def video_command(run: Run, folder: Path) -> str:
    """For a shell in `folder`. It lacks the episode's id at its end, which needs no quotes."""
    place = _seen_from(folder, run.path)
    words = ["video", f"./{place}" if place.startswith("-") else place]
    if bundle := enclosing_bundle(run.path):  # Which refuses any further file.
        words += ["--out", _seen_from(folder, bundle.parent / "clips")]
    return terminal.command(*words, "--episode=")


class _Shared:
    """Values that many episodes have in common, each stored once."""

    def __init__(self) -> None:
        self.places: dict[Any, int] = {}

    def place(self, value: Any) -> int:
        return self.places.setdefault(value, len(self.places))


def episode_data(
    results: GroupedResults, clips: Mapping[Any, Any], folder: Path = Path()
) -> tuple[dict[str, Any], list[str]]:
    """The data that script/data.js reads, and a caveat if some traces are damaged.

    `clips` has the numbers of the clips that show each episode, by its run's id and its own.
    """
    shared, cells, looks = _Shared(), _Shared(), looks_of(results)
    runs = {run: index for index, run in enumerate(results.runs)}
    at_hand = (e for e in results.entries if e.run.episode_dir(e.plan.episode_id).is_dir())
    steps = sum(entry.row.n_steps or 0 for entry in at_hand if entry.row)
    traces = Traces(stride_for(steps))
    groups: list[dict[str, Any]] = []
    episodes: list[dict[str, Any]] = []
    damage: list[str] = []
    for whole in sorted(results.overview, key=lambda each: each.is_control):
        for group in whole.groups if isinstance(whole, Curve) else [whole]:
            for entry in group.entries:
                key = entry.run.manifest.run_id, entry.plan.episode_id
                places = {"arm": len(groups), "run": runs[entry.run], "clips": clips.get(key, [])}
                places["cell"] = cells.place((entry.plan.base_cell, entry.plan.repeat))
                played = _played(entry, traces, shared, damage)
                episodes.append(places | _facts(entry, whole.kind, shared) | played)
            names = {
                "policy": whole.policy_name,
                "condition": whole.condition_name,
                "label": group.plain_label,
            }
            groups.append(
                names | {"step": group.step, "flags": group.flags, "colour": looks[group].colour}
            )
    data = {
        "arms": groups,
        "runs": [{"id": r.manifest.run_id, "command": video_command(r, folder)} for r in runs],
        "fields": FIELDS,
        "measures": [_measure(name) for name in MEASURES],
        "terms": {phrase: entry.anchor for phrase, entry in glossary.BY_PHRASE.items()},
        "shared": list(shared.places),
        "columns": list(episodes[0]) if episodes else [],
        "episodes": [list(episode.values()) for episode in episodes],
        "thumbnailPoints": PATH_POINTS,
        "stride": traces.stride,
        "traces": traces.blocks(),
    }
    caveats = [f"Damaged, and not drawn: {count_of(len(damage), 'trace')}. {d}" for d in damage[:1]]
    return data, caveats


def _measure(name: str) -> dict[str, Any]:
    label = LABELS.get(name) or FIELD_TERMS[name].words
    return {"name": name, "label": capitalised(label), "isLength": name in LENGTHS}


def _facts(entry: Entry, kind: GroupKind, shared: _Shared) -> dict[str, Any]:
    plan, row, audit = entry.plan, entry.row, entry.audit
    goals = goal_words(plan.old_goal), goal_words(plan.cell[-1])
    asked = plan.old_goal, *(turn.goal for turn in plan.planned_turns)
    targets = tuple(_targets(plan, goal) for goal in asked)
    fields = vars(row) | current_measures(row) if row else {}
    words = plan.instruction_A, plan.instruction_B
    found = (
        audit.model_dump(exclude={"episode_id", "subject", "agrees"}, exclude_none=True)
        if audit
        else {}
    )
    return {
        "id": plan.episode_id,
        "about": shared.place((plan.suite, plan.task, targets, *words, *goals, plan.sends)),
        "turns": _turns(entry, kind, shared),
        "tags": shared.place(tuple(plan.tags.items())),
        "trial": plan.trial,
        "seed": plan.seed,
        "repeat": plan.repeat,
        "verdict": row.verdict if row and row.verdict else entry.status,
        "outcome": shared.place(outcome_of(entry, kind)),
        "story": story_of(entry, kind),
        "values": [_rounded(fields[name]) for name in FIELDS] if row else None,
        "reported": _packed(row.model_extra or {} if row else {}, shared),
        "audit": audit_word(entry) or "not audited",
        "found": _packed(found, shared),
    }


def _targets(plan: Episode, goal: Goal) -> tuple[str, ...]:
    """The objects that it asks to move, or else the fixtures that it asks to operate."""
    return tuple(plan.owners.get(name, name) for _, name, *_ in moves_of(goal) or goal)


def _turns(entry: Entry, kind: GroupKind, shared: _Shared) -> list[Any]:
    """The place of each turn's sentence, its step and, where there are several, its outcome."""
    planned, scored = entry.plan.planned_turns, entry.row.turns if entry.row else None
    outcomes: Sequence[str | None] = [None] * len(planned)
    if scored and len(scored) > 1:
        kinds = ["control" if kind == "control" else command_of(t.goal) or "switch" for t in scored]
        outcomes = [verdict_term(t.verdict, k).words for t, k in zip(scored, kinds, strict=True)]
    timed = zip(planned, turn_times(entry), outcomes, strict=True)
    return [[shared.place(turn.instruction), step, outcome] for turn, step, outcome in timed]


def _played(entry: Entry, traces: Traces, shared: _Shared, damage: list[str]) -> dict[str, Any]:
    """Where its trace is, or why it has none. A damaged one is added to `damage`."""
    try:
        paths = read_paths(entry, fingers=True)
        folder = entry.run.episode_dir(entry.plan.episode_id)
        series = read_series(folder, len(paths.hand) - 1) if paths else []
    except InputError as error:
        damage.append(str(error).replace(f"{entry.run.path}{os.sep}", ""))
        return {"trace": None, "why": f"its trace is damaged. {damage[-1]}", "series": None}
    if paths is None:
        why = {"error": "it broke down.", "missing": "it has not run."}
        if entry.row and entry.row.end_reason == NOT_REPLAYED:
            why["ok"] = "it was imported without actions."
        cause = why.get(entry.status, "its trace is not in this folder.")
        return {"trace": None, "why": cause, "series": None}
    turns = [step for step in turn_times(entry) if step is not None]
    names = shared.place(tuple((name, body_label(name)) for name in paths.bodies))
    most = len(paths.hand) // traces.stride + 1
    drawn = [len(series), *(_thinned(each, most) for each in series[:MAX_DRAWN])]
    return {"trace": [*traces.add(paths, turns), names], "why": None, "series": drawn}


def _thinned(series: Series, most: int) -> list[Any]:
    """Its name and range, then at most as many steps and values as its trace has frames."""
    stride = math.ceil(len(series.steps) / most)
    figures = min(series.values), max(series.values), *series.values[::stride]
    low, high, *values = (float(f"{each:.6g}") for each in figures)
    return [series.name, low, high, series.steps[::stride], values]


def _packed(values: dict[str, Any], shared: _Shared) -> list[Any]:
    """The place of the (dotted) names, then the values."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        inner = value.items() if isinstance(value, dict) else [("", value)]
        flat |= {f"{name}.{key}".rstrip("."): _rounded(each) for key, each in inner}
    return [shared.place(tuple(flat)), *flat.values()]


def _rounded(value: Any) -> Any:
    """To six significant digits. Under 1e-12 lies only the rounding of the arithmetic."""
    return float(f"{round(value, 12):.6g}") if isinstance(value, float) else value
