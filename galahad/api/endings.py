"""How a run's ending reaches a caller in Python, who sees no exit code."""

import warnings
from pathlib import Path

from galahad.api.results import Results
from galahad.errors import GalahadError
from galahad.records.audit import read_audit
from galahad.records.run import find_runs

_OUR_FILES = (f"{Path(__file__).parent}/",)


class RunStopped(GalahadError):
    """A run could not go on, or its audit disagrees; `results` has all that it recorded."""

    def __init__(self, message: str, results: Results | None = None) -> None:
        super().__init__(message)
        self.results = results


def check_endings(results: Results) -> None:
    """Raise RunStopped if any run of `results` had to stop, or its audit disagrees.

    Error rows and a deadline only warn, since the rates show what they leave out.
    """
    for run in find_runs(results.folder):
        status = run.status()
        if status.cause is None:
            continue
        message, rows = f"{status.cause} The records are in {run.path}.", run.rows()
        audits = (read_audit(run, row) for row in rows)
        disagrees = any(audit and not audit.agrees for audit in audits)
        if disagrees or (len(rows) < len(run.manifest.plan) and status.stopped_by != "deadline"):
            raise RunStopped(message, results)
        warnings.warn(message, skip_file_prefixes=_OUR_FILES)
