"""Run jobs: hold the folder, run, conclude, and say how it ended."""

import contextlib
import shutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.conclude import conclude_run, conclude_sweep
from galahad.config.options import Option
from galahad.config.settings import RunConfig
from galahad.errors import INTERRUPTED, GalahadError, InputError, describe
from galahad.records.files import write_atomically
from galahad.records.run import MANIFEST, STATUS, Run, SweepJob, job_status, read_sweep
from galahad.records.schema import Launch, Status
from galahad.records.writer import CONCLUDED, RunWriter, sole_writer
from galahad.run.job import start_run
from galahad.workers.scheduler import Preempted, preemptible

PREEMPTED = Status(
    state="incomplete",
    cause="Interrupted by the scheduler.",
    exit_code=INTERRUPTED,
    stopped_by="scheduler",
)


def is_concluded(run: Run) -> bool:
    """Whether it ended well, and wasn't killed as it wrote its tally or logged to W&B."""
    return run.status().exit_code == 0 and (run.path / CONCLUDED).exists()


def concluded(
    folder: Path,
    work: Callable[[], Status],
    page: bool = True,
    wandb: Option | None = None,
    in_sweep: bool = False,
) -> int:
    """Do `work` on a run folder as its one writer, then tally and log it. Gives the exit code."""
    with sole_writer(folder), preemptible(first=lambda: _mark_preempted(folder)):
        status = work()
        if status.stopped_by == "scheduler":  # No time is left for a report.
            raise Preempted
        if status.cause:
            terminal.print_error(status.cause)
        conclude_run(Run(folder), page, wandb, in_sweep)
        write_atomically(folder / CONCLUDED, "")
    if status.exit_code == INTERRUPTED:
        raise KeyboardInterrupt
    return status.exit_code or 0


def _mark_preempted(folder: Path) -> None:
    """If the run gets to stop in good order, a fuller status takes this one's place."""
    with contextlib.suppress(InputError):  # Even with a full disk, the job is to be requeued.
        if not (folder / STATUS).exists() or Run(folder).status().state == "running":
            RunWriter(folder).set_status(PREEMPTED)


def start(
    values: dict[str, Any], folder: Path, launch: Launch, page: bool = True, **options: Any
) -> int:
    """`options` are further arguments of `start_run`."""
    config = RunConfig.check(values, launch.config_dirs)
    work = partial(start_run, config, folder, launch, **options)
    return concluded(folder, work, page, in_sweep=launch.sweep_id is not None)


def run_alone(values: dict[str, Any], folder: Path, launch: Launch, **options: Any) -> int:
    with removed_if_refused(folder):
        return start(values, folder, launch, **options)


@contextlib.contextmanager
def removed_if_refused(folder: Path) -> Iterator[None]:
    """A refusal that has nothing to show leaves no folder behind."""
    was_empty = not (folder.is_dir() and any(folder.iterdir()))
    try:
        yield
    except (InputError, KeyboardInterrupt):
        if was_empty and folder != Path.cwd() and {p.name for p in folder.glob("*")} <= {".lock"}:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def announce(job: SweepJob, number: int, count: int) -> None:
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
                writer.set_status(
                    status.model_copy(update={"state": "incomplete", "stopped_by": "error"})
                )
            if not expected:
                writer.log(traceback.format_exc())
        return False


def finish_sweep(folder: Path, wandb: Option | None = None, launcher: Sequence[str] = ()) -> int:
    """Print the jobs that went wrong, from disk, and then the answer. Gives the exit code.

    `launcher` has the overrides that chose one, for the command that goes on.
    """
    sweep = read_sweep(folder)
    assert sweep is not None
    statuses = [job_status(folder, job) for job in sweep.jobs]
    _print_faults(sweep.jobs, statuses)
    if any((folder / job.folder / MANIFEST).exists() for job in sweep.jobs):
        conclude_sweep(folder, wandb)
    else:
        terminal.stdout.print(f"Sweep folder: {folder}")
        if any(status.state in ("running", "incomplete") for status in statuses):
            terminal.stderr.print(
                f"It is incomplete. To go on: {terminal.command('resume', folder)}"
            )
    if launcher and any(status.state in ("running", "incomplete") for status in statuses):
        resume = terminal.command("resume", folder, *launcher)
        terminal.stderr.print(f"To go on through the same launcher: {resume}")
    if all(status.exit_code == InputError.exit_code for status in statuses):
        return InputError.exit_code
    return int(any(status.exit_code != 0 for status in statuses))


def _print_faults(jobs: Sequence[SweepJob], statuses: Sequence[Status]) -> None:
    faults = [pair for pair in zip(jobs, statuses, strict=True) if pair[1].exit_code != 0]
    terminal.stdout.print(f"\n{len(jobs) - len(faults)} of {len(jobs)} jobs ended well.")
    table = terminal.table("job", "varies", "state", "exit")
    for job, status in faults:
        state = "killed" if status.state == "running" else status.state
        code = "" if status.exit_code is None else str(status.exit_code)
        table.add_row(job.folder, " ".join(job.launch.swept), state, code)
    if faults:
        terminal.stdout.print(table, soft_wrap=False)
    for job, status in faults:
        if status.cause:
            terminal.stdout.print(f"Job {job.folder}: {status.cause}", style="red")
