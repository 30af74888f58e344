"""Audit a whole run, sweep or bundle, including what should be in it and isn't."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from galahad.audit.episode import Case
from galahad.audit.run import audit_cases, open_cases, summarize
from galahad.records.audit import Audit, read_audit
from galahad.records.bundle import changed_files, enclosing_bundle, read_bundle
from galahad.records.files import write_model
from galahad.records.run import MANIFEST, Run, find_runs
from galahad.records.sweep import job_status, read_sweep
from galahad.workers.base import Executor

IDS_LISTED = 5


@dataclass
class Findings:
    audits: list[tuple[Case, Audit]] = field(default_factory=list)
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


def audit_folder(path: Path, executor: Executor, replay_again: bool = True) -> Findings:
    """Audits are saved beside their episodes, except in a bundle or a read-only folder.

    Without `replay_again`, a record that is intact keeps the audit that it has.
    """
    runs = find_runs(path)
    findings = Findings()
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
        if case.script and not case.faults and (audit := read_audit(case.run, case.row))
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


def _open_run(run: Run, bundle: Path | None, findings: Findings) -> list[Case]:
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


def _find_absent_jobs(path: Path, findings: Findings) -> None:
    sweep = read_sweep(path)
    for job in sweep.jobs if sweep else ():
        if not (path / job.folder / MANIFEST).is_file():
            cause = job_status(path, job).cause
            findings.notes.append(f"Job {job.folder} of the sweep has no records. {cause or ''}")
