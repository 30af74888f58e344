"""Score a run again from its traces, with no policy and no simulator.

The first scores stay as they are. The new ones go to RUN/rescored/NAME, and
`galahad report RUN --scores NAME` reads them.

  galahad rescore RUN detector=settled
  galahad rescore RUN detector=settled detector.window=5 thresholds.near=0.04
"""

import argparse
from pathlib import Path

from galahad import terminal
from galahad.cli.arguments import add_config_dir_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", type=Path, help="a run folder or a sweep folder")
    parser.add_argument(
        "overrides", nargs="+", metavar="KEY=VALUE", help="keys of detector and thresholds"
    )
    add_config_dir_argument(parser)


def run(args: argparse.Namespace) -> int:
    from galahad.analysis.results import load_results
    from galahad.api.conclude import show_answer
    from galahad.api.rescoring import rescore_folders, scores_name
    from galahad.reporting.report import Report

    for each in rescore_folders([args.folder], args.overrides, list(map(str, args.config_dir))):
        terminal.stdout.print(each.changes)
        terminal.stdout.print(f"New scores: {each.folder}\n")
    name = scores_name(args.overrides)
    show_answer(Report(load_results([args.folder], name)), None, name)
    return 0
