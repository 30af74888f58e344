"""The end of a run or a sweep: write its tables and its page, log to W&B, and print the answer."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from galahad import terminal
from galahad.analysis.results import GroupedResults, load_results, results_of
from galahad.api.reports import make_report
from galahad.config.options import Option
from galahad.errors import InputError, describe
from galahad.export.pin import public_pin
from galahad.records.bundle import enclosing_bundle
from galahad.records.run import MANIFEST, STATUS, SWEEP, Run, read_sweep
from galahad.records.schema import is_from_an_env
from galahad.reporting.report import PAGE, Report
from galahad.reporting.screen import job_line, screen
from galahad.tracking.upload import job_subject, sweep_subject
from galahad.tracking.wandb_runs import Tracker


def conclude_run(
    run: Run, page: bool = True, tracker: Tracker | None = None, in_sweep: bool = False
) -> None:
    """Call it once status.json is final, however the run ended.

    `page` draws the page and plots. `tracker` is the one that followed the job, if any. A job
    that is `in_sweep` prints one line, and leaves the answer to the sweep's end.
    """
    report = make_report(replace(results_of([run]), folders=[run.path]))
    report.write_summary(run.path, page=page)
    try:
        log_folder(run.path, report, tracker or Tracker(run.manifest.config["wandb"], run.path))
    finally:  # Logging can be slow enough to be interrupted.
        if in_sweep:
            terminal.stdout.print(job_line(report))
        else:
            terminal.stdout.print(f"Run folder: {run.path}\n")
            show_answer(report, run.path / PAGE if page else None)


def conclude_sweep(folder: Path, wandb: Option | None = None) -> None:
    """Call it after the last job."""
    report = make_report(load_results([folder]))
    report.write_summary(folder)
    try:
        if report.results.runs:
            option = wandb or report.results.runs[0].manifest.config["wandb"]
            log_folder(folder, report, Tracker(option, folder))
    finally:
        terminal.stdout.print(f"Sweep folder: {folder}\n")
        show_answer(report, folder / PAGE)


def show_answer(report: Report, page: Path | None, scores: str | None = None) -> None:
    """Print the one screen. `scores` names the folder of `rescored/` that the report is of."""
    ending = list(_ending(report.results, page, scores))
    terminal.stdout.print(screen(report, ending, terminal.text_width()))


def _ending(results: GroupedResults, page: Path | None, scores: str | None) -> Iterator[str]:
    """Where the rest is, and what to do next."""
    if page:
        yield f"Report: {_from_here(page)}"
    if len(results.folders) > 1:
        yield "Add --all for every table" + ("." if page else ", or --out DIR for the page.")
        return
    folder = _from_here(results.folders[0])
    report = ["report", folder, *(["--scores", scores] if scores else [])]
    if not page:
        yield f"For the page: {terminal.command(*report, '--out', 'DIR')}"
    yield f"Every table: {terminal.command(*report, '--all')}"
    is_whole = any((folder / name).is_file() for name in (MANIFEST, SWEEP))
    if scores or not is_whole or enclosing_bundle(folder):
        return
    counts = results.counts
    states = {run.status().state for run in results.runs if (run.path / STATUS).is_file()}
    states |= {job.status.state for job in results.jobs_without_run}
    is_incomplete = counts.error or counts.missing or states & {"running", "incomplete"}
    if is_incomplete and any(run.manifest.is_imported for run in results.runs):
        yield "It is incomplete. Import the file again, into a new folder."
    elif is_incomplete and not any(is_from_an_env(run.manifest.config) for run in results.runs):
        resume = terminal.command("resume", folder, *(["--retry-errors"] if counts.error else []))
        yield f"It is incomplete. To go on: {resume}"
    elif any(entry.row and entry.row.has_trace for entry in results.entries):
        yield f"To watch an episode: {terminal.command('video', folder)}"


def _from_here(path: Path) -> Path:
    here, path = Path.cwd(), path.absolute()
    is_below = path.is_relative_to(here) and not str(path.relative_to(here)).startswith("-")
    return path.relative_to(here) if is_below else path


def log_folder(folder: Path, report: Report, tracker: Tracker) -> bool:
    """Log a run, or a sweep's comparison. A failure is reported, and makes this False."""
    if not tracker.is_enabled:
        return True
    try:
        is_imported = any(arm.is_imported for arm in report.results.groups)
        sweep, pin = read_sweep(folder), None if is_imported else _pin(folder)
        subject = sweep_subject(folder, sweep, pin) if sweep else job_subject(Run(folder), pin)
        place = tracker.finish(report, subject)
    except Exception as error:  # Whatever goes wrong with W&B, the records are already safe.
        terminal.stderr.print(
            f"Logging to W&B failed, and no record is lost: {describe(error)}\n"
            f"To try again: {terminal.command('log', folder)}",
            style="yellow",
        )
        return False
    finally:
        tracker.close()
    terminal.stdout.print(f"W&B: {place}")
    return True


def _pin(folder: Path) -> str | None:
    try:
        return public_pin(folder)
    except InputError as error:  # A bundle, say, has too few of its traces.
        terminal.stderr.print(f"W&B gets no pin: {error}", style="yellow")
        return None
