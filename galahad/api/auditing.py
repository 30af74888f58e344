"""Audit folders. The replays run in workers, so LIBERO stays out of this process."""

from collections.abc import Sequence
from pathlib import Path

from galahad.audit.run import FolderAudit, audit_folder
from galahad.errors import InputError, check_count
from galahad.workers.local import LocalExecutor


class AuditFindings(FolderAudit):
    """What an audit found, which is true if everything agrees, so it can be asserted."""

    def __bool__(self) -> bool:
        return self.agrees

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *self.notes])


def audit_folders(folders: Sequence[Path], workers: int = 1) -> AuditFindings:
    """Replay every episode of these runs, sweeps or bundles, on `workers` processes."""
    check_count("workers", workers)
    findings = AuditFindings()
    for folder in folders:
        found = audit_folder(folder, LocalExecutor(workers=workers))
        if not found.audits and not found.faults:
            raise InputError(" ".join([f"{folder} has no episode to audit.", *found.notes]))
        findings.audits += found.audits
        findings.faults += found.faults
        findings.notes += found.notes
    return findings
