"""The end of a run or a sweep: write its tables and its page, print them, and log to W&B."""

from pathlib import Path

from galahad import terminal
from galahad.records.run import Run
from galahad.reporting.caveats import caveats_of
from galahad.reporting.results import Results, load_results, results_of
from galahad.reporting.sections import section_tables
from galahad.reporting.tally import save_tally


def conclude_run(run: Run) -> None:
    """Call it once status.json is final, however the run ended."""
    _tally(results_of([run]), run.path)


def conclude_sweep(folder: Path) -> None:
    """Call it after the last job."""
    _tally(load_results([folder]), folder)


def _tally(results: Results, folder: Path) -> None:
    terminal.stdout.print(save_tally(results, section_tables(results), caveats_of(results), folder))
