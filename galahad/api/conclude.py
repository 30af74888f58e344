"""The end of a run or a sweep: write its tables and its page, print them, and log to W&B."""

from pathlib import Path

from galahad import terminal
from galahad.analysis.results import load_results, results_of
from galahad.config.options import Option, build
from galahad.errors import InputError, describe
from galahad.records.pin import pin_text
from galahad.records.run import Run
from galahad.records.sweep import read_sweep
from galahad.reporting.report import PAGE, Report
from galahad.tracking.upload import job_subject, sweep_subject


def conclude_run(run: Run, page: bool = True, wandb: Option | None = None) -> None:
    """Call it once status.json is final, however the run ended.

    `page` draws the page and plots. `wandb` takes the place of the run's own settings.
    """
    report = Report(results_of([run]))
    terminal.stdout.print(report.write_summary(run.path, page=page))
    if page:
        _announce(run.path)
    log_folder(run.path, report, wandb or run.manifest.config["wandb"])


def conclude_sweep(folder: Path, wandb: Option | None = None) -> None:
    """Call it after the last job."""
    report = Report(load_results([folder]))
    report.write_summary(folder)
    terminal.stdout.print(f"\n{report.to_text(details=False)}")
    _announce(folder)
    if report.results.runs:
        log_folder(folder, report, wandb or report.results.runs[0].manifest.config["wandb"])


def log_folder(folder: Path, report: Report, option: Option) -> bool:
    """Log a run, or a sweep's comparison. A failure is reported, and makes this False."""
    if option.get("mode") == "disabled":
        return True
    try:
        sweep, pin = read_sweep(folder), _pin(folder)
        subject = sweep_subject(folder, sweep, pin) if sweep else job_subject(Run(folder), pin)
        place = build(option, "wandb").log(report, subject)
    except Exception as error:  # Whatever goes wrong with W&B, the records are already safe.
        terminal.stderr.print(
            f"Logging to W&B failed, and no record is lost: {describe(error)}\n"
            f"To try again: {terminal.command('log', folder)}",
            style="yellow",
        )
        return False
    terminal.stdout.print(f"W&B: {place}")
    return True


def _pin(folder: Path) -> str | None:
    try:
        return pin_text(folder)
    except InputError as error:  # A bundle, say, has too few of its traces.
        terminal.stderr.print(f"W&B gets no pin: {error}", style="yellow")
        return None


def _announce(folder: Path) -> None:
    terminal.stdout.print(f"Report: {folder / PAGE}")
