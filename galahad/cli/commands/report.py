"""Compare runs and sweeps: how often each policy followed, how sure that is, and why not.

Every figure is computed from the records. It prints the screen that ends a run; --all adds every
table, and --out saves the page, Markdown, CSV, LaTeX and plots.

  galahad report multirun/SWEEP --all
  galahad report outputs/RUN_1 outputs/RUN_2 --out paper/results
  galahad report multirun/SWEEP --label 'lerobot=Ours' --label 'switch at step 12=Early'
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
    parser.add_argument("--all", action="store_true", help="print every table and caveat too")
    parser.add_argument(
        "--label",
        action="append",
        default=[],
        metavar="NAME=TEXT",
        help="your own text for a policy or a condition, named as the report names it; repeat it, "
        "in the order that you want; NAME alone sets only the order",
    )
    parser.add_argument(
        "--case",
        "--cell",
        dest="cell",
        metavar="TASK,GOAL",
        help="list every episode of this task and new goal, such as milk,orange_juice",
    )


def run(args: argparse.Namespace) -> int:
    from galahad.analysis.results import load_results
    from galahad.api.conclude import show_answer
    from galahad.api.products import check_report_folder, write_report
    from galahad.reporting.report import PAGE, Report

    out = args.out.expanduser() if args.out else None
    if out is not None:
        check_report_folder(out, args.runs, rescored=bool(args.scores))
    with terminal.stderr.status("Reading the records"):
        results = load_results(args.runs, args.scores)
        labels = dict(_label(each, results.names) for each in args.label)
        report = Report(results.labelled(labels), args.cell)
        text = report.to_text(terminal.text_width()) if args.all or args.cell else ""
    page = write_report(report, out) if out else None
    if text:
        terminal.stdout.print(text)
        hint = "Add --out DIR for the page, plots, Markdown, CSV and LaTeX."
        terminal.stdout.print(f"Report: {page}" if page else hint)
        return 0
    own = results.folders[0] / PAGE
    is_its_own = len(results.folders) == 1 and not (args.scores or labels) and own.is_file()
    show_answer(report, page or (own if is_its_own else None), args.scores)
    return 0


def _label(given: str, names: list[str]) -> tuple[str, str]:
    """A name and a label may both hold "=", so the longest name that fits is taken."""
    fitting = [name for name in names if f"{given}=".lower().startswith(f"{name}=".lower())]
    name = max(fitting, key=len, default=given.partition("=")[0])
    return name, given[len(name) + 1 :] if len(given) > len(name) else name
