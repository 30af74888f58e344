"""Log a run or a sweep to W&B again: after an outage, or to send an offline run online.

It uses the `wandb` settings that the run had, or offline mode if those were `disabled`. Each
folder keeps its one W&B run. Exit 0: all were logged; 1: some were not; 2: unusable input.

  galahad log outputs/RUN
  galahad log multirun/SWEEP wandb=online wandb.project=my-paper
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run or sweep folder")
    parser.add_argument(
        "overrides", nargs="*", help="wandb=online, wandb=offline, or such as wandb.entity=NAME"
    )


def run(args: argparse.Namespace) -> int:
    from galahad.api.log import log

    return 0 if log(args.run, args.overrides) else 1
