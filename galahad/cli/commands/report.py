"""Compare runs and sweeps: rates with intervals, matched pairs, effects and plots.

Every figure is computed from the records. Tables are printed; --out also saves them as
report.html, Markdown, CSV and LaTeX, with the plots.

  galahad report multirun/SWEEP
  galahad report outputs/RUN_1 outputs/RUN_2 --out paper/results
"""

import argparse
from pathlib import Path

from galahad import terminal
from galahad.errors import InputError, describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run or sweep folder")
    parser.add_argument("--out", type=Path, metavar="DIR", help="save the report in this folder")
    parser.add_argument(
        "--scores", metavar="NAME", help="use the rows that `galahad rescore` left in rescored/NAME"
    )
    parser.add_argument(
        "--cell",
        metavar="TASK,GOAL",
        help="list every episode of this cell, such as milk,orange_juice (default: the widest)",
    )


def run(args: argparse.Namespace) -> int:
    from galahad.analysis.results import load_results
    from galahad.reporting.report import PAGE, Report

    out = args.out.expanduser() if args.out else None
    if out is not None:
        _check_out(out, args)
    with terminal.stderr.status("Reading the records"):
        report = Report(load_results(args.runs, args.scores), args.cell)
        text = report.to_text(max(terminal.stdout.width, 60))
    terminal.stdout.print(text)
    if out is None:
        terminal.stdout.print("Add --out DIR for the page, plots, Markdown, CSV and LaTeX.")
        return 0
    try:
        with terminal.stderr.status("Writing the page, tables and plots"):
            report.write_files(out)
    except OSError as error:
        raise InputError(f"The report can't be written to {out}: {describe(error)}") from error
    terminal.stdout.print(f"Report: {out / PAGE}")
    return 0


def _check_out(out: Path, args: argparse.Namespace) -> None:
    """A run's tally must stay that of its own rows, and a bundle must stay unchanged."""
    from galahad.records.bundle import BUNDLE, enclosing_bundle
    from galahad.records.run import MANIFEST
    from galahad.records.sweep import SWEEP

    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file. Name a folder.")
    holds_records = any((out / name).is_file() for name in (MANIFEST, SWEEP, BUNDLE))
    is_its_own = {folder.resolve() for folder in args.runs} == {out.resolve()} and not args.scores
    if holds_records and (not is_its_own or enclosing_bundle(out)):
        raise InputError(
            f"{out} has a tally of its own, which this report would replace. Name another --out."
        )
