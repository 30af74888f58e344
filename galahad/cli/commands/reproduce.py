"""Run a pin again, and say which episodes came out the same.

It first names whatever differs from the pinned environment. Exit 0: every episode that could be
compared is the same, but for another machine's rounding; 1: some differ, or the run failed;
2: unusable input.

  galahad reproduce paper.yaml
  galahad reproduce paper.yaml policy.path=/data/checkpoint executor.workers=4 --out again
"""

import argparse
from pathlib import Path

from galahad.api.reproducing import run_pin
from galahad.cli.arguments import add_config_dir_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pin", metavar="FILE.yaml", type=Path, help="what `galahad pin` wrote")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="applied to every job of the pin"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the new folder (default: in outputs or multirun)"
    )
    add_config_dir_argument(parser)
    parser.add_argument(
        "--trust",
        action="store_true",
        help="let the pin name code, files, hosts and keys",
    )


def run(args: argparse.Namespace) -> int:
    config_dirs = list(map(str, args.config_dir))
    return run_pin(args.pin, args.overrides, args.out, config_dirs, args.trust).exit_code
