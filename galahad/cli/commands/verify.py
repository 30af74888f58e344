"""Ask a vision model about the bindings of recorded episodes, and grade its answers.

Needs no policy and changes no row. Crops, prompts and replies go to RUN/verifier/, and a second
run asks only what is still unanswered. Exits 0 if every check was answered, 1 if some were not,
and 2 if the input can't be used.

  galahad verify RUN --dry
  galahad verify RUN verifier/backend=local
  galahad verify RUN verifier.backend.base_url=http://127.0.0.1:8080/v1 verifier.backend.model=NAME
"""

import argparse
from pathlib import Path

import galahad
from galahad.cli.arguments import add_config_dir_argument, add_trust_argument

INCOMPLETE = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run or a sweep")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="keys of the verifier group, or sim"
    )
    parser.add_argument("--style", choices=["anchored", "blind", "both"], help="default: both")
    parser.add_argument("--dry", action="store_true", help="count the calls, and make none")
    parser.add_argument(
        "--max-calls", type=int, default=1000, metavar="N", help="stop there (default: 1000)"
    )
    parser.add_argument(
        "--deadline", type=float, metavar="SECONDS", help="stop then, and keep what has finished"
    )
    add_config_dir_argument(parser)
    add_trust_argument(parser)


def run(args: argparse.Namespace) -> int:
    found = galahad.verify(
        args.run,
        args.overrides,
        style=args.style,
        dry=args.dry,
        max_calls=args.max_calls,
        deadline=args.deadline,
        config_dirs=args.config_dir,
    )
    return INCOMPLETE if found.unanswered and not args.dry else 0
