"""sweep.json: the jobs of a sweep, written before the first one starts."""

from pathlib import Path
from typing import Any

from galahad.errors import InputError
from galahad.records.files import read_model, write_model
from galahad.records.formats import read_versioned, upgrade_config
from galahad.records.run import MANIFEST, STATUS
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


def write_sweep(folder: Path, sweep: Sweep) -> None:
    if (folder / SWEEP).exists() or (folder / MANIFEST).exists():
        raise InputError(f"{folder} already holds a run or a sweep. Choose another, or resume it.")
    if len({job.folder for job in sweep.jobs}) < len(sweep.jobs):
        raise InputError("hydra.sweep.subdir gives two jobs the same folder.")
    write_model(folder / SWEEP, sweep)


def read_sweep(folder: Path) -> Sweep | None:
    """The sweep in this folder, or None for any other folder."""
    if not (folder / SWEEP).is_file():
        return None
    sweep = read_versioned(folder / SWEEP, Sweep)
    jobs = [
        job.model_copy(update={"config": upgrade_config(job.config, sweep.format_version)})
        for job in sweep.jobs
    ]
    return sweep.model_copy(update={"jobs": jobs})


def job_status(sweep_folder: Path, job: Job) -> Status:
    path = sweep_folder / job.folder / STATUS
    if not path.is_file():
        return Status(state="incomplete", cause="The job never started.")
    return read_model(path, Status)
