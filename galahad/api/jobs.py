"""Run jobs: hold the folder, run, conclude, and say how it ended."""

import contextlib
import shutil
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.conclude import conclude_run, conclude_sweep
from galahad.config.options import Option
from galahad.config.settings import RunConfig
from galahad.errors import INTERRUPTED, GalahadError, InputError, describe
from galahad.experiment.job import start_run
from galahad.records.files import write_atomically
from galahad.records.run import MANIFEST, Run
from galahad.records.schema import Launch, Status
from galahad.records.sweep import Job, job_status, read_sweep
from galahad.records.writer import CONCLUDED, RunWriter, sole_writer


def is_concluded(run: Run) -> bool:
    """Whether it ended well, and wasn't killed as it wrote its tally or logged to W&B."""
    return run.status().exit_code == 0 and (run.path / CONCLUDED).exists()


def concluded(
    folder: Path, work: Callable[[], Status], page: bool = True, wandb: Option | None = None
) -> int:
    """Do `work` on a run folder as its one writer, then tally and log it. Gives the exit code."""
    with sole_writer(folder):
        status = work()
        conclude_run(Run(folder), page, wandb)
        write_atomically(folder / CONCLUDED, "")
    terminal.stdout.print(f"Run folder: {folder}")
    if status.cause:
        terminal.print_error(status.cause)
    if status.state == "incomplete":
        _suggest_resume("run", folder, [Run(folder)])
    if status.exit_code == INTERRUPTED:
        raise KeyboardInterrupt
    return status.exit_code or 0


def start(
    values: dict[str, Any], folder: Path, launch: Launch, page: bool = True, **options: Any
) -> int:
    """`options` are further arguments of `start_run`."""
    config = RunConfig.check(values, launch.config_dirs)
    return concluded(folder, lambda: start_run(config, folder, launch, **options), page)


def run_alone(values: dict[str, Any], folder: Path, launch: Launch, **options: Any) -> int:
    """A refusal that has nothing to show leaves no folder behind."""
    was_empty = not (folder.is_dir() and any(folder.iterdir()))
    try:
        return start(values, folder, launch, **options)
    except (InputError, KeyboardInterrupt):
        if was_empty and folder != Path.cwd() and {p.name for p in folder.glob("*")} <= {".lock"}:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def run_in_sweep(sweep_folder: Path, number: int) -> None:
    sweep = read_sweep(sweep_folder)
    if sweep is None:
        raise InputError(
            f"{sweep_folder} has no sweep.json. A sweep's jobs must all see its folder."
        )
    job = sweep.jobs[number]
    announce(job, number, len(sweep.jobs))
    folder = sweep_folder / job.folder
    contained(folder, lambda: start(job.config, folder, job.launch))


def announce(job: Job, number: int, count: int) -> None:
    label = " ".join(job.launch.swept)
    terminal.stdout.print(f"\nJob {job.folder} ({number + 1} of {count})  {label}", style="bold")


def contained(folder: Path, work: Callable[[], int]) -> bool:
    """Do one job of a sweep. Its failure is shown and saved, and stops no other job."""
    try:
        return work() == 0
    except Exception as error:
        expected = isinstance(error, GalahadError)
        terminal.print_error(describe(error))
        code = error.exit_code if isinstance(error, GalahadError) else 1
        status = Status(state="refused", cause=describe(error), exit_code=code)
        writer = RunWriter(folder)
        with contextlib.suppress(InputError):  # Its folder can't be written, as was just shown.
            if not (folder / MANIFEST).exists():
                writer.set_status(status)
            elif not expected:
                writer.set_status(status.model_copy(update={"state": "incomplete"}))
            if not expected:
                writer.log(traceback.format_exc())
        return False


def finish_sweep(folder: Path, wandb: Option | None = None) -> int:
    """Print each job's state and error from disk, then the comparison. Gives the exit code."""
    sweep = read_sweep(folder)
    assert sweep is not None
    statuses = [job_status(folder, job) for job in sweep.jobs]
    table = terminal.table("job", "varies", "state", "exit")
    for job, status in zip(sweep.jobs, statuses, strict=True):
        state = "killed" if status.state == "running" else status.state
        code = "" if status.exit_code is None else str(status.exit_code)
        table.add_row(job.folder, " ".join(job.launch.swept), state, code)
    terminal.stdout.print()
    terminal.stdout.print(table, soft_wrap=False)
    for job, status in zip(sweep.jobs, statuses, strict=True):
        if status.cause:
            terminal.stdout.print(f"Job {job.folder}: {status.cause}", style="red")

    folders = (folder / job.folder for job in sweep.jobs)
    runs = [Run(each) for each in folders if (each / MANIFEST).exists()]
    if runs:
        conclude_sweep(folder, wandb)
    terminal.stdout.print(f"Sweep folder: {folder}")
    if any(status.state in ("running", "incomplete") for status in statuses):
        _suggest_resume("sweep", folder, runs)
    if all(status.exit_code == InputError.exit_code for status in statuses):
        return InputError.exit_code
    return int(any(status.exit_code != 0 for status in statuses))


def _suggest_resume(kind: str, folder: Path, runs: list[Run]) -> None:
    errors = any(row.status == "error" for run in runs for row in run.rows())
    resume = terminal.command("resume", folder, *(["--retry-errors"] if errors else []))
    terminal.stderr.print(f"The {kind} is incomplete. To go on: {resume}")
