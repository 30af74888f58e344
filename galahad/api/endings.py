"""How a run's ending reaches a caller in Python, who sees no exit code."""

import warnings

from galahad.api.results import Results
from galahad.errors import GalahadError
from galahad.records.audit import read_audit
from galahad.records.run import Run


class RunStopped(GalahadError):
    """A run could not go on, or its audit disagrees. `results` has all that it recorded."""

    def __init__(self, message: str, results: Results | None = None) -> None:
        super().__init__(message)
        self.results = results


def checked(results: Results) -> Results:
    """Error rows and a deadline only warn: the rates show what they leave out."""
    run = Run(results.folder)
    status = run.status()
    if status.cause is None:
        return results
    message = f"{status.cause} The records are in {results.folder}."
    rows = run.rows()
    disagrees = any(audit and not audit.agrees for audit in (read_audit(run, row) for row in rows))
    out_of_time = status.stopped_by == "deadline"
    if disagrees or (len(rows) < len(run.manifest.plan) and not out_of_time):
        raise RunStopped(message, results)
    warnings.warn(message, stacklevel=4)
    return results
