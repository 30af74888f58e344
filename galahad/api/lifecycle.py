"""The life cycle of a run, and of a sweep of runs.

Every run goes through `run_job`. The kinds of run differ only in how they plan their `Work`:

    a new run, a reproduction   galahad.run.job.plan_new_run
    a resume                    galahad.run.resume.plan_resume
    an import                   galahad.importing.recording.plan_import
"""

import contextlib
import shutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from galahad import terminal
from galahad.api.conclude import conclude_run, conclude_sweep
from galahad.api.until import watch_of
from galahad.config.options import Option
from galahad.errors import INTERRUPTED, GalahadError, InputError, describe
from galahad.records.files import write_atomically
from galahad.records.run import (
    MANIFEST,
    STATUS,
    Run,
    Sweep,
    SweepJob,
    job_status,
    read_sweep,
    write_sweep,
)
from galahad.records.schema import Status
from galahad.records.writer import CONCLUDED, LOCK, RunWriter, sole_writer
from galahad.run.deployment import WorkerSet
from galahad.run.job import Work, play_and_audit
from galahad.tracking.agent import AgentRun
from galahad.tracking.wandb_runs import Tracker, sharing_a_child
from galahad.workers.scheduler import Preempted, preemptible

Planner = Callable[[Path], Work]
"""Gets a run's folder, once that is locked, and gives the work to do there or refuses."""


def run_job(
    folder: Path,
    plan: Planner,
    *,
    in_sweep: bool = False,
    page: bool = True,
    workers: WorkerSet | None = None,
    agent: AgentRun | None = None,
) -> int:
    """Claim the folder, plan, play, audit and conclude. Gives the exit code.

    A refusal is raised, and so is Ctrl-C once all is saved. Any other ending is in status.json.
    `page` draws the page and plots, and `workers` may be warm from an earlier run. `agent` is the
    W&B run that `wandb agent` has set up for the job.
    """
    with _claimed(folder, in_sweep):
        work = plan(folder)
        watch = watch_of(work, folder)
        with contextlib.closing(Tracker(work.config.wandb, folder, agent)) as tracker:
            status = play_and_audit(work, folder, workers, tracker.note_progress, watch)
            if status.stopped_by == "scheduler":  # No time is left for a report.
                raise Preempted
            if status.stopped_by == "other_job":
                terminal.stdout.print("It waits for the other job.")
                return 1
            if status.cause:
                terminal.print_error(status.cause)
            try:
                conclude_run(Run(folder), page, tracker, in_sweep)
            except Exception as error:
                if status.exit_code != INTERRUPTED:
                    raise
                terminal.print_error(describe(error))
                raise KeyboardInterrupt from error  # After an error, a sweep would go on.
        write_atomically(folder / CONCLUDED, "")
    if status.exit_code == INTERRUPTED:
        raise KeyboardInterrupt
    return status.exit_code or 0


@contextlib.contextmanager
def _claimed(folder: Path, in_sweep: bool) -> Iterator[None]:
    """Lock the folder, and heed a scheduler's warning. A lone run that is refused leaves none."""
    is_removable = not (
        in_sweep or folder == Path.cwd() or (folder.is_dir() and any(folder.iterdir()))
    )
    try:
        with sole_writer(folder), preemptible(first=lambda: _mark_preempted(folder)):
            yield
    except (InputError, KeyboardInterrupt):
        if is_removable and {path.name for path in folder.glob("*")} <= {LOCK}:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def _mark_preempted(folder: Path) -> None:
    """If the run gets to stop in good order, a fuller status takes this one's place."""
    cause = "Interrupted by the scheduler."
    status = Status(state="incomplete", cause=cause, exit_code=INTERRUPTED, stopped_by="scheduler")
    with contextlib.suppress(InputError):  # Even with a full disk, the job is to be requeued.
        if not (folder / STATUS).exists() or Run(folder).status().state == "running":
            RunWriter(folder).set_status(status)


@sharing_a_child()
def run_new_jobs(
    folder: Path, jobs: Sequence[tuple[SweepJob, Planner]], workers: WorkerSet | None = None
) -> int:
    """Run `jobs` as a new sweep, or the one job that has no sweep id. Gives the exit code."""
    first, plan = jobs[0]
    if first.launch.sweep_id is None:
        return run_job(folder, plan, workers=workers)
    sweep = Sweep(sweep_id=first.launch.sweep_id, jobs=[job for job, _ in jobs])
    write_sweep(folder, sweep)
    for number, (_, plan) in enumerate(jobs):
        run_sweep_job(
            folder, sweep, number, partial(run_job, plan=plan, in_sweep=True, workers=workers)
        )
    return finish_sweep(folder)


def run_sweep_job(folder: Path, sweep: Sweep, number: int, run: Callable[[Path], int]) -> bool:
    """Call `run` with that job's folder, and tell whether it gave exit code 0.

    What it raises is shown and saved, and stops no other job.
    """
    job = sweep.jobs[number]
    title = f"\nJob {job.folder} ({number + 1} of {len(sweep.jobs)})  {' '.join(job.launch.swept)}"
    terminal.stdout.print(title, style="bold")
    try:
        return run(folder / job.folder) == 0
    except Exception as error:
        terminal.print_error(describe(error))
        with contextlib.suppress(InputError):  # Its folder can't be written, as was just shown.
            _save_failure(RunWriter(folder / job.folder), error)
        return False


def _save_failure(writer: RunWriter, error: Exception) -> None:
    """A run that has begun keeps its status, unless the error is a fault in the code."""
    cause, is_fault = describe(error), not isinstance(error, GalahadError)
    code = error.exit_code if isinstance(error, GalahadError) else 1
    if not (writer.path / MANIFEST).exists():
        writer.set_status(Status(state="refused", cause=cause, exit_code=code))
    elif is_fault:
        writer.set_status(Status(state="incomplete", cause=cause, exit_code=1, stopped_by="error"))
    if is_fault:
        writer.log("".join(traceback.format_exception(error)))


def finish_sweep(folder: Path, wandb: Option | None = None, launcher: Sequence[str] = ()) -> int:
    """Print the jobs that went wrong, from disk, and then the answer. Gives the exit code.

    `launcher` has the overrides that chose one, for the command that goes on.
    """
    sweep = read_sweep(folder)
    assert sweep is not None
    statuses = [job_status(folder, job) for job in sweep.jobs]
    _print_faults(sweep.jobs, statuses)
    is_incomplete = any(status.state in ("running", "incomplete") for status in statuses)
    resume = terminal.command("resume", folder, *launcher)
    if any((folder / job.folder / MANIFEST).exists() for job in sweep.jobs):
        conclude_sweep(folder, wandb)
    else:
        terminal.stdout.print(f"Sweep folder: {folder}")
        if is_incomplete:
            terminal.stderr.print(
                f"It is incomplete. To go on: {terminal.command('resume', folder)}"
            )
    if launcher and is_incomplete:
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
