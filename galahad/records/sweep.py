"""sweep.json: the jobs of a sweep, written before the first one starts."""

from pathlib import Path
from typing import Any

from galahad.records.files import read_model
from galahad.records.run import STATUS
from galahad.records.schema import FORMAT_VERSION, Launch, Record, Status

SWEEP = "sweep.json"


class Job(Record):
    folder: str
    """Relative to the sweep's folder."""
    config: dict[str, Any]
    launch: Launch


class Sweep(Record):
    format_version: int = FORMAT_VERSION
    sweep_id: str
    jobs: list[Job]


def read_sweep(folder: Path) -> Sweep | None:
    """The sweep in this folder, or None for any other folder."""
    return read_model(folder / SWEEP, Sweep) if (folder / SWEEP).is_file() else None


def job_status(sweep_folder: Path, job: Job) -> Status:
    path = sweep_folder / job.folder / STATUS
    if not path.is_file():
        return Status(state="incomplete", cause="The job never started.")
    return read_model(path, Status)
