"""Find out by experiment why a policy scores badly, and give the overrides that mend it.

    galahad diagnose policy=openpi policy.port=8000

It takes a run's overrides, and plays the run's tasks with no second instruction. If the policy
mostly fails, it tries other image orientations, states, grippers, scales and more, alone and in
pairs, and confirms what helps on other scenes. The overrides to add follow "Try:".
diagnose.budget=N is the most queries that the policy is asked (default: 3000).
Exits 0 if the run as given is sound, 1 if it isn't, and 2 on bad input.
"""

import argparse
from pathlib import Path

from galahad.cli.arguments import add_config_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="where the page goes (default: new, in outputs/)"
    )


def run(args: argparse.Namespace) -> int:
    from galahad.api.diagnosing import diagnose

    return 0 if diagnose(None, args.overrides, args.out, config_dirs=args.config_dir).sound else 1
