"""What sweep.json adds to the runs: the jobs that have none, and the order of those that do."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from galahad.records.run import MANIFEST, SWEEP, Run, SweepJob, job_status, read_sweep
from galahad.records.schema import Launch, Status


@dataclass(frozen=True)
class JobWithoutRun:
    """A job of a sweep that was refused or never started, and so has no plan."""

    name: str
    status: Status


def jobs_without_run(sweep_folders: Iterable[Path], runs: Sequence[Run]) -> list[JobWithoutRun]:
    """Each once, unless a copy of its sweep, or a run launched alike, has its results."""
    ran = {name for run in runs for name in _names(run.manifest.launch)}
    copies: dict[tuple[str, int], list[tuple[Path, SweepJob]]] = {}
    for folder in sweep_folders:
        if sweep := read_sweep(folder):
            for number, job in enumerate(sweep.jobs):
                copies.setdefault((sweep.sweep_id, number), []).append((folder, job))
    return [
        min((_without_run(*each) for each in same), key=_least_known_last)
        for _, same in sorted(copies.items())
        if not any(
            (folder / job.folder / MANIFEST).is_file() or not ran.isdisjoint(_names(job.launch))
            for folder, job in same
        )
    ]


def _names(launch: Launch) -> Iterator[Hashable]:
    """What a job is known by: its place in its sweep, and what was typed for it."""
    if launch.sweep_id is not None:
        yield launch.sweep_id, *launch.swept
    if typed := frozenset(each for each in launch.overrides if not each.startswith("hydra")):
        yield typed, tuple(launch.config_dirs)


def _without_run(sweep_folder: Path, job: SweepJob) -> JobWithoutRun:
    folder, name = sweep_folder / job.folder, " ".join([job.folder, *job.launch.swept])
    if folder.is_symlink() and not folder.exists():
        return JobWithoutRun(name, Status(state="incomplete", cause="Its folder is a broken link."))
    return JobWithoutRun(name, job_status(sweep_folder, job))


def _least_known_last(job: JobWithoutRun) -> tuple[bool, str, str]:
    return job.status.exit_code is None, job.name, job.status.model_dump_json()


def job_numbers(runs: Sequence[Run]) -> dict[str, int]:
    """By run id, the place of each job in its sweep, where a folder above it lists the jobs."""
    jobs = [run for run in runs if run.manifest.launch.sweep_id is not None]
    paths = (path for run in jobs for path in (run.path.absolute(), run.path.resolve()))
    above = {parent for path in paths for parent in path.parents}
    sweeps = (read_sweep(folder) for folder in above if (folder / SWEEP).is_file())
    numbers: dict[Hashable, int] = {
        (sweep.sweep_id, *job.launch.swept): number
        for sweep in filter(None, sweeps)
        for number, job in enumerate(sweep.jobs)
    }
    return {
        run.manifest.run_id: numbers[key]
        for run in jobs
        if (key := (run.manifest.launch.sweep_id, *run.manifest.launch.swept)) in numbers
    }
