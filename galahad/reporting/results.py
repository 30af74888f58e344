"""Run folders, read once and sorted into arms. Every table is a function of these results."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from galahad.errors import InputError, unknown
from galahad.records.audit import read_audit
from galahad.records.run import MANIFEST, ROWS, Run, find_runs
from galahad.records.schema import Row, Status
from galahad.records.sweep import SWEEP, job_status, read_sweep
from galahad.reporting.arms import Arm, Counts, Entry
from galahad.reporting.settings import (
    Settings,
    brief_value,
    episode_settings,
    group_of,
    run_settings,
    telling_keys,
)

RESCORED = "rescored"
ArmKey = tuple[str, frozenset[tuple[str, str]]]


@dataclass(frozen=True)
class JobWithoutRun:
    """A job of a sweep that was refused or never started, and so has no plan."""

    name: str
    status: Status


@dataclass(frozen=True)
class Results:
    runs: Sequence[Run]
    arms: Sequence[Arm]
    jobs_without_run: Sequence[JobWithoutRun] = ()
    duplicates: int = 0
    """Episodes that were given more than once, and are counted once."""
    rescored: bool = False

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
    new_rows = {run: _rescored_rows(run, scores) for run in runs.values()} if scores else None
    return results_of(list(runs.values()), new_rows, list(jobs.values()))


def results_of(
    runs: Sequence[Run],
    new_rows: Mapping[Run, Sequence[Row]] | None = None,
    jobs_without_run: Sequence[JobWithoutRun] = (),
) -> Results:
    """Sort runs into arms. `new_rows` stand in for their own rows, as after a rescore."""
    found: dict[tuple[str, str], tuple[ArmKey, Entry]] = {}
    settings: dict[ArmKey, Settings] = {}
    given = 0
    for run in runs:
        for key, entry in _entries(run, None if new_rows is None else new_rows[run], settings):
            given += 1
            identity = run.manifest.run_id, entry.plan.episode_id
            # Of two copies of one run, the later may have got further.
            if identity not in found or _progress(entry) > _progress(found[identity][1]):
                found[identity] = key, entry

    grouped: dict[ArmKey, dict[Hashable, Entry]] = defaultdict(dict)
    for identity, (key, entry) in found.items():
        grouped[key].setdefault(_fingerprint(entry) or identity, entry)
    labels = _labels({key: settings[key] for key in grouped})
    arms = [
        Arm(key[0], labels[key], settings[key], list(entries.values()))
        for key, entries in grouped.items()
    ]
    duplicates = given - sum(len(arm.entries) for arm in arms)
    return Results(runs, arms, jobs_without_run, duplicates, new_rows is not None)


def _entries(
    run: Run, new_rows: Sequence[Row] | None, settings: dict[ArmKey, Settings]
) -> Iterator[tuple[ArmKey, Entry]]:
    """Each planned episode with the key of its arm, whose settings are added to `settings`."""
    recorded = {row.episode_id: row for row in run.rows()}
    rows = recorded if new_rows is None else {row.episode_id: row for row in new_rows}
    shared = run_settings(run.manifest)
    usual_detector = next((row.detector for row in rows.values()), shared.get("detector", ""))
    if new_rows is not None:
        shared = {key: value for key, value in shared.items() if group_of(key) != "detector"}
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


def _progress(entry: Entry) -> int:
    return ("missing", "error", "ok").index(entry.status)


def _fingerprint(entry: Entry) -> Hashable | None:
    """Equal for two runs of one episode that came out the same, as a reproduced pin's do."""
    row = entry.row
    if row is None or row.status != "ok":
        return None
    scores = row.verdict, row.n_steps, row.min_dA_post, row.min_dB_post, row.lift_A, row.lift_B
    words = row.instruction_A, row.instruction_B
    return row.cell, row.repeat, words, scores if row.reproducible else row.checksum


def _labels(arms: dict[ArmKey, Settings]) -> dict[ArmKey, str]:
    namesakes: dict[str, list[Settings]] = defaultdict(list)
    for (name, _), settings in arms.items():
        namesakes[name].append(settings)
    keys = {name: telling_keys(others) for name, others in namesakes.items()}
    labels = {}
    for arm, settings in arms.items():
        name = arm[0]
        parts = [f"{key}={brief_value(key, settings, namesakes[name])}" for key in keys[name]]
        labels[arm] = f"{name} ({', '.join(parts)})" if parts else name
    return labels


def _jobs_without_run(folder: Path) -> Iterator[tuple[Path, JobWithoutRun]]:
    for parent, subfolders, names in folder.walk():
        if MANIFEST in names:
            subfolders.clear()
        sweep = read_sweep(parent) if SWEEP in names else None
        for job in sweep.jobs if sweep else ():
            if not (parent / job.folder / MANIFEST).is_file():
                name = " ".join([job.folder, *job.launch.swept])
                yield (parent / job.folder).resolve(), JobWithoutRun(name, job_status(parent, job))


def _rescored_rows(run: Run, name: str) -> list[Row]:
    known = [path.parent.name for path in (run.path / RESCORED).glob(f"*/{ROWS}")]
    if not known:
        raise InputError(f"{run.path} has no {RESCORED}/ scores. `galahad rescore` makes them.")
    if name not in known:
        raise unknown(f"scores of {run.path}", name, known)
    return Run(run.path / RESCORED / name).lines()
