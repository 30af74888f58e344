"""Audit rows, folders, or a run as it goes on: check each record, replay it, save the finding."""

import functools
import itertools
import os
import queue
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from galahad import terminal
from galahad.audit import consistency
from galahad.audit.episode import AuditCase, conclude, open_case
from galahad.audit.measures import ScoringRules
from galahad.audit.replay import ReplayJob, ReplaySpec, StockReplayer, TaskCopy
from galahad.errors import GalahadError
from galahad.records.audit import Audit, read_audit
from galahad.records.bundle import changed_files, enclosing_bundle, read_bundle
from galahad.records.files import reading, write_model
from galahad.records.kept_tasks import has_copy, is_intact, read_copy, recorded_task, trusted_module
from galahad.records.migration import as_stored
from galahad.records.run import MANIFEST, Run, find_runs, job_status, read_sweep
from galahad.records.schema import Row
from galahad.workers.base import Executor
from galahad.workers.pool import Pool

MOST_JOBS = 1000
"""At a time, since each holds the whole trace of its episodes."""

IDS_LISTED = 5

SECONDS_TO_CATCH_UP = 4
"""For the replays beside a run that has ended. A new worker would take as long to load LIBERO."""
LOWEST_PRIORITY = 19


class AuditUnfinished(GalahadError):
    """A replay crashed, which says nothing about its record."""

    exit_code = 2


def audit_rows(run: Run, rows: list[Row], executor: Executor) -> list[Audit]:
    """Audit some rows of a run, and write each one's verify/<id>.json."""
    audits = {}
    for case, audit in audit_cases(open_cases(run, rows), executor, run.path / "logs" / "audit"):
        write_model(run.audit_path(audit.episode_id), audit)
        audits[case.row.episode_id] = audit
    return [audits[row.episode_id] for row in rows]


def open_cases(
    run: Run, rows: list[Row], without_files: Collection[str] = (), just_saved: bool = False
) -> list[AuditCase]:
    """Read every record first, so that a damaged one is refused before the slow part.

    `without_files` names episodes of which a bundle holds only the row. Rows that were
    `just_saved` by a live run aren't looked for twice in its file, which takes long to read.
    """
    with reading(run.path / MANIFEST):
        config = run.manifest.config
        settings = {**config["thresholds"], "detector": config["detector"], "swap": config["swap"]}
        rules = TypeAdapter(ScoringRules).validate_python(settings)
    plan = {episode.episode_id: episode for episode in run.manifest.plan}
    copies = Counter(row.episode_id for row in (rows if just_saved else run.lines()))
    copy_of = functools.cache(functools.partial(_task_copy, run))
    cases = []
    for row in map(as_stored, rows):
        planned = plan.get(row.episode_id)
        if planned is None:
            cases.append(AuditCase(run, row, rules, ("it has a row, but isn't in the plan",)))
            continue
        faults = [*consistency.manifest_hashes(run.manifest, planned)]
        faults += consistency.against_plan(row, "the row", planned)
        faults += consistency.row_alone(row, rules)
        if copies[row.episode_id] > 1:
            faults.append(f"it has {copies[row.episode_id]} rows")
        if row.episode_id in without_files:
            cases.append(AuditCase(run, row, rules, tuple(faults)))
        else:
            case = open_case(run, row, rules, planned, faults)
            cases.append(_on_copy(case, copy_of(planned.suite, planned.task, planned.task_hash)))
    return cases


def _task_copy(run: Run, suite: str, task: str, task_hash: str | None) -> TaskCopy | str | None:
    """The run's copy of a task, or what is wrong with it. None for a task that LIBERO ships."""
    if not has_copy(run, suite, task):
        return "the manifest names no copy of its task" if task_hash else None
    module, files = trusted_module(run), read_copy(run, suite, task)
    if not is_intact(run, suite, task, files) or task_hash not in (None, files.task_hash):
        return f"the run's copy of its task has changed: {files.bddl_path}, or the .npy beside it"
    recorded_task(run, suite, task)  # It refuses a BDDL file with code for LIBERO's `eval`.
    return TaskCopy(files.bddl.encode(), files.init_path.read_bytes(), module)


def _on_copy(case: AuditCase, copy: TaskCopy | str | None) -> AuditCase:
    if isinstance(copy, str):
        return replace(case, faults=(*case.faults, copy), spec=None)
    return replace(case, spec=case.spec and replace(case.spec, copy=copy))


def audit_cases(
    cases: list[AuditCase], executor: Executor, log_dir: Path
) -> Iterator[tuple[AuditCase, Audit]]:
    """Yield each audit as it ends. Episodes with one scene and equal actions share a replay."""
    sharing: defaultdict[tuple[ReplaySpec, bytes], list[AuditCase]] = defaultdict(list)
    for case in cases:
        if case.spec is None:
            yield case, case.unreplayed()
        else:
            sharing[case.spec, case.states_hash].append(case)
    if not sharing:
        return
    crashes = []
    by_task = sorted(sharing.items(), key=lambda each: (each[0][0].suite, each[0][0].task))
    pool = Pool(executor, StockReplayer, log_dir, warm=len(by_task) > MOST_JOBS)
    with pool, terminal.progress_bar() as progress:
        bar = progress.add_task("Auditing", total=sum(map(len, sharing.values())))
        for batch in itertools.batched(by_task, MOST_JOBS):
            jobs = [_job(spec, group) for (spec, _), group in batch]
            groups = {id(job): group for job, (_, group) in zip(jobs, batch, strict=True)}
            for attempt in pool.map("replay", jobs, key=lambda job: job[0].scene):
                for index, case in enumerate(groups[id(attempt.job)] if attempt.final else ()):
                    if attempt.lost is None:
                        yield case, conclude(case, attempt.result, index)
                    else:
                        crashes.append(f"{case.row.episode_id}: {attempt.lost}")
                    progress.advance(bar)
    if crashes:
        raise AuditUnfinished(
            f"{len(crashes)} episode(s) could not be replayed, and so have no audit. Each worker "
            f"needs about 2 GB of memory. The first was {crashes[0]}"
        )


def _job(spec: ReplaySpec, group: list[AuditCase]) -> ReplayJob:
    goals = {goal for case in group for goal in case.goals}
    return spec, goals, *(case.recorded() for case in group)


def summarize(audits: list[Audit]) -> str:
    """The agreement of those that were replayed, the largest drift, and each other finding."""
    if not audits:
        return "Audit: no episode to audit."
    replayed = [audit for audit in audits if audit.replayed]
    parts = ["no episode was replayed"]
    if replayed:
        drift = max(audit.drift or 0 for audit in replayed)
        parts = [
            f"{sum(audit.agrees is True for audit in replayed)} of {len(replayed)} agree",
            f"the largest drift is {drift * 1000:.3g} mm",
        ]
    others = {
        "can't be decided": sum(audit.undecided is not None for audit in audits),
        "checked without a replay": sum(not e.replayed and e.agrees is not None for e in audits),
        "imported without actions, and so not replayable": sum(
            not audit.replayed and audit.agrees is None for audit in audits
        ),
    }
    parts += [f"{count} {words}" for words, count in others.items() if count]
    lines = [f"Audit: {'; '.join(parts)}."]
    if own := sum(audit.own_task for audit in audits):
        lines.append(f"{own} replayed in the run's own copy of a task that LIBERO doesn't ship.")
    if unchecked := sorted({name for audit in audits for name in audit.unchecked}):
        lines.append(f"Not checked, as a user's own class decided them: {', '.join(unchecked)}.")
    for audit in audits:
        if audit.undecided:
            lines.append(f"{audit.episode_id} can't be decided here: {audit.undecided}.")
        if audit.agrees is False:
            lines.append(f"{audit.episode_id} disagrees:")
            lines += [f"  - {disagreement}" for disagreement in audit.disagreements]
    return "\n".join(lines)


@dataclass
class FolderAudit:
    """What the audit of a run, sweep or bundle found."""

    audits: list[tuple[AuditCase, Audit]] = field(default_factory=list)
    """In the order of the runs and of their rows."""
    faults: list[str] = field(default_factory=list)
    """Disagreements that belong to no row."""
    notes: list[str] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return not self.disagrees and not any(audit.undecided for _, audit in self.audits)

    @property
    def disagrees(self) -> bool:
        """With an undecided episode, neither this nor `agrees` need be true."""
        return bool(self.faults) or any(audit.agrees is False for _, audit in self.audits)

    def summary(self) -> str:
        lines = [summarize([audit for _, audit in self.audits])]
        return "\n".join(lines + [f"The folder disagrees: {fault}." for fault in self.faults])


def audit_folder(path: Path, executor: Executor, replay_again: bool = True) -> FolderAudit:
    """Audit every row under `path`, and look for what should be there and isn't.

    Audits are saved beside their episodes, except in a bundle or a read-only folder. Without
    `replay_again`, a record that is intact keeps the audit that it has.
    """
    runs = find_runs(path)
    findings = FolderAudit()
    bundle = enclosing_bundle(path)
    if bundle is not None:
        findings.faults += changed_files(bundle)
    _find_absent_jobs(path, findings)
    cases = [case for run in runs for case in _open_run(run, bundle, findings)]

    saving = bundle is None and all(os.access(run.path, os.W_OK) for run in runs)
    if bundle is None and not saving:
        findings.notes.append("The folder is read-only, so these audits were not saved.")
    audits = {
        id(case): audit
        for case in ([] if replay_again else cases)
        if case.spec and not case.faults and (audit := read_audit(case.run, case.row))
    }
    pending = [case for case in cases if id(case) not in audits]
    with tempfile.TemporaryDirectory(prefix="galahad-audit-") as scratch:
        log_dir = path / "logs" / "audit" if saving else Path(scratch)
        for case, audit in audit_cases(pending, executor, log_dir):
            audits[id(case)] = audit
            if saving:
                write_model(case.run.audit_path(audit.episode_id), audit)
    findings.audits = [(case, audits[id(case)]) for case in cases]
    return findings


def audit_for_export(path: Path, executor: Executor) -> FolderAudit:
    """Replay whatever has no audit yet, and refuse a folder that disagrees."""
    findings = audit_folder(path, executor, replay_again=False)
    if findings.disagrees:
        raise GalahadError(f"Nothing was exported, as the audit disagrees.\n{findings.summary()}")
    return findings


def _open_run(run: Run, bundle: Path | None, findings: FolderAudit) -> list[AuditCase]:
    plan, rows = run.manifest.plan, run.lines()
    ended = {row.episode_id for row in rows}
    if absent := [each.episode_id for each in plan if each.episode_id not in ended]:
        listed = ", ".join(absent[:IDS_LISTED]) + (", ..." if len(absent) > IDS_LISTED else "")
        if (state := run.status().state) == "complete":
            findings.faults.append(f"{run.path} is complete, yet has no row for {listed}")
        else:
            findings.notes.append(f"{run.path} is {state}: {len(absent)} missing ({listed}).")
    if bundle is None:
        return open_cases(run, rows)
    included = read_bundle(bundle).episodes.get(run.path.resolve().relative_to(bundle).as_posix())
    return open_cases(run, rows, without_files=ended.difference(included or ()))


def _find_absent_jobs(path: Path, findings: FolderAudit) -> None:
    sweep = read_sweep(path)
    for job in sweep.jobs if sweep else ():
        if not (path / job.folder / MANIFEST).is_file():
            cause = job_status(path, job).cause
            findings.notes.append(f"Job {job.folder} of the sweep has no records. {cause or ''}")


class RowAuditor:
    """Hosted by a worker. It reads the records too, so that the model's process does nothing."""

    def __init__(self, folder: Path, parent: int) -> None:
        if os.getpid() != parent:  # A priority can't be taken back.
            os.nice(LOWEST_PRIORITY)
        self._run, self._replayer = Run(folder), StockReplayer()

    def audit(self, row: Row) -> Audit:
        (case,) = open_cases(self._run, [row], just_saved=True)
        if case.spec is None:
            return case.unreplayed()
        return conclude(case, self._replayer.replay((case.spec, case.goals, case.recorded())))


@contextmanager
def auditing_beside(run: Run, executor: Executor) -> Iterator[Callable[[Iterable[Row]], None]]:
    """Gives a function that takes saved rows, and writes their audits until the block ends.

    It is only a head start. The audit after the run does whatever is left, and so meets and
    reports any fault that stopped this one.
    """
    waiting: queue.SimpleQueue[Row | None] = queue.SimpleQueue()
    caught_up = threading.Event()
    caught_up.set()
    make_host = functools.partial(RowAuditor, run.path, os.getpid())

    def offer(rows: Iterable[Row]) -> None:
        for row in rows:
            caught_up.clear()
            waiting.put(row)

    def work(pool: Pool) -> None:
        with suppress(GalahadError):
            while rows := _all_waiting(waiting):
                for attempt in pool.map("audit", rows, key=lambda row: f"{row.suite}/{row.task}"):
                    if attempt.result is not None:
                        write_model(run.audit_path(attempt.job.episode_id), attempt.result)
                if waiting.empty():
                    caught_up.set()

    pool = Pool(executor, make_host, run.path / "logs" / "audit", warm=True)
    thread = threading.Thread(target=work, args=(pool,), daemon=True)
    thread.start()
    try:
        with pool:
            yield offer
            caught_up.wait(SECONDS_TO_CATCH_UP)
    finally:
        waiting.put(None)
        thread.join()


def _all_waiting(waiting: queue.SimpleQueue[Row | None]) -> list[Row]:
    """At least one row, or none at the end. Taken together, they can be dealt out by task."""
    rows = []
    while (row := waiting.get()) is not None:
        rows.append(row)
        if waiting.empty():
            return rows
    return []
