"""Compare runs and sweeps: rates with intervals, matched pairs, effects and plots.

Every figure is computed from the records. Tables are printed; --out also saves them as
report.html, Markdown, CSV and LaTeX, with the plots.

  galahad report multirun/SWEEP
  galahad report outputs/RUN_1 outputs/RUN_2 --out paper/results
"""

import argparse
from pathlib import Path

from galahad import terminal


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
    from galahad.api.products import check_report_folder, write_report
    from galahad.reporting.report import Report

    out = args.out.expanduser() if args.out else None
    if out is not None:
        check_report_folder(out, args.runs, rescored=bool(args.scores))
    with terminal.stderr.status("Reading the records"):
        report = Report(load_results(args.runs, args.scores), args.cell)
        text = report.to_text(max(terminal.stdout.width, 60))
    terminal.stdout.print(text)
    if out is None:
        terminal.stdout.print("Add --out DIR for the page, plots, Markdown, CSV and LaTeX.")
    else:
        terminal.stdout.print(f"Report: {write_report(report, out)}")
    return 0
