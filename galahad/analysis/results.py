"""Run folders, read once and sorted into arms. Every table is a function of these results."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from galahad.analysis.arms import Arm, Counts, Entry
from galahad.analysis.settings import (
    Settings,
    episode_settings,
    flatten,
    group_of,
    labels_for,
    run_settings,
)
from galahad.errors import InputError, unknown
from galahad.records.audit import read_audit
from galahad.records.files import reading
from galahad.records.run import MANIFEST, ROWS, Run, find_runs
from galahad.records.schema import Row, Status
from galahad.records.sweep import SWEEP, job_status, read_sweep

RESCORED = "rescored"
SCORING = "scoring.json"
ArmKey = tuple[str, frozenset[tuple[str, str]]]


@dataclass(frozen=True)
class JobWithoutRun:
    """A job of a sweep that was refused or never started, and so has no plan."""

    name: str
    status: Status


@dataclass(frozen=True)
class Rescored:
    """Rows that stand in for a run's own."""

    rows: Sequence[Row]
    folder: Path

    def settings(self) -> Settings:
        """The detector and thresholds that made them, where the folder records those."""
        path = self.folder / SCORING
        with reading(path):
            return flatten(json.loads(path.read_text("utf-8-sig"))) if path.is_file() else {}


@dataclass(frozen=True)
class Results:
    runs: Sequence[Run]
    arms: Sequence[Arm]
    jobs_without_run: Sequence[JobWithoutRun] = ()
    duplicates: int = 0
    """Episodes that were given more than once, and are counted once."""
    rescored: bool = False
    folders: Sequence[Path] = ()
    """The run and sweep folders that were named, each once."""

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for arm in self.arms for entry in arm.entries]

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.entries)


def load_results(folders: Sequence[Path], scores: str | None = None) -> Results:
    """Read run and sweep folders. `scores` names a folder of each run's `rescored/`."""
    runs: dict[Path, Run] = {}
    jobs: dict[Path, JobWithoutRun] = {}
    for folder in folders:
        absent = dict(_jobs_without_run(folder))
        jobs |= absent
        if not absent or any(folder.rglob(MANIFEST)):
            for run in find_runs(folder):
                runs.setdefault(run.path.resolve(), run)
    rescored = {run: _read_rescored(run, scores) for run in runs.values()} if scores else None
    results = results_of(list(runs.values()), rescored)
    named = list(dict.fromkeys(folder.resolve() for folder in folders))
    return replace(results, jobs_without_run=list(jobs.values()), folders=named)


def results_of(runs: Sequence[Run], rescored: Mapping[Run, Rescored] | None = None) -> Results:
    """Sort runs into arms, with the `rescored` rows of each if those are given."""
    found: dict[tuple[str, str], tuple[ArmKey, Entry]] = {}
    settings: dict[ArmKey, Settings] = {}
    given = 0
    for run in runs:
        for key, entry in _entries(run, rescored[run] if rescored else None, settings):
            given += 1
            identity = run.manifest.run_id, entry.plan.episode_id
            if identity not in found or _worth(entry) > _worth(found[identity][1]):
                found[identity] = key, entry

    grouped: dict[ArmKey, dict[Hashable, Entry]] = defaultdict(dict)
    for identity, (key, entry) in found.items():
        entries, same = grouped[key], _fingerprint(entry) or identity
        if same not in entries or _worth(entry) > _worth(entries[same]):
            entries[same] = entry
    labels = labels_for([(key[0], settings[key]) for key in grouped])
    arms = [
        Arm(key[0], label, settings[key], list(entries.values()))
        for (key, entries), label in zip(grouped.items(), labels, strict=True)
    ]
    duplicates = given - sum(len(arm.entries) for arm in arms)
    return Results(runs, arms, duplicates=duplicates, rescored=bool(rescored))


def _entries(
    run: Run, rescored: Rescored | None, settings: dict[ArmKey, Settings]
) -> Iterator[tuple[ArmKey, Entry]]:
    """Each planned episode with the key of its arm, whose settings are added to `settings`."""
    recorded = {row.episode_id: row for row in run.rows()}
    rows = {row.episode_id: row for row in rescored.rows} if rescored else recorded
    shared = run_settings(run.manifest)
    usual_detector = next((row.detector for row in rows.values()), shared.get("detector", ""))
    if rescored:
        shared = {key: value for key, value in shared.items() if group_of(key) != "detector"}
        shared |= rescored.settings()
    keys: dict[Hashable, ArmKey] = {}
    for plan in run.manifest.plan:
        row, first_row = rows.get(plan.episode_id), recorded.get(plan.episode_id)
        own = episode_settings(plan, row.detector if row else usual_detector)
        kind = plan.arm, *own.items()
        if kind not in keys:
            keys[kind] = plan.arm, frozenset((shared | own).items())
            settings.setdefault(keys[kind], own | shared | own)
        audit = read_audit(run, first_row) if first_row else None
        yield keys[kind], Entry(run, plan, row, audit)


def _worth(entry: Entry) -> tuple[int, bool, bool, bool]:
    """Which copy of an episode is kept: one may have got further, and a bundle's may lack files.

    A failed audit is never hidden by another copy.
    """
    return (
        ("missing", "error", "ok").index(entry.status),
        entry.audit is not None and not entry.audit.agrees,
        entry.run.episode_dir(entry.plan.episode_id).is_dir(),
        entry.audit is not None,
    )


def _fingerprint(entry: Entry) -> Hashable | None:
    """Equal for two runs of one episode that came out the same, as a reproduced pin's do."""
    row = entry.row
    if row is None or row.status != "ok":
        return None
    scores = row.verdict, row.n_steps, row.min_dA_post, row.min_dB_post, row.lift_A, row.lift_B
    words = row.instruction_A, row.instruction_B
    return row.cell, row.repeat, words, scores if row.reproducible else row.checksum


def _jobs_without_run(folder: Path) -> Iterator[tuple[Path, JobWithoutRun]]:
    for parent, subfolders, names in folder.walk():
        if MANIFEST in names:
            subfolders.clear()
        sweep = read_sweep(parent) if SWEEP in names else None
        for job in sweep.jobs if sweep else ():
            if not (parent / job.folder / MANIFEST).is_file():
                name = " ".join([job.folder, *job.launch.swept])
                yield (parent / job.folder).resolve(), JobWithoutRun(name, job_status(parent, job))


def _read_rescored(run: Run, name: str) -> Rescored:
    known = [path.parent.name for path in (run.path / RESCORED).glob(f"*/{ROWS}")]
    if not known:
        raise InputError(f"{run.path} has no {RESCORED}/ scores. `galahad rescore` makes them.")
    if name not in known:
        raise unknown(f"scores of {run.path}", name, known)
    folder = run.path / RESCORED / name
    rows = Run(folder).lines()
    if sorted(row.checksum for row in rows) != sorted(row.checksum for row in run.rows()):
        raise InputError(f"{folder} has other episodes than its run. Run `galahad rescore` again.")
    return Rescored(rows, folder)
