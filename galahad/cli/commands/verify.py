"""Ask a vision model about the bindings of recorded episodes, and grade its answers.

Needs no policy and changes no row. Crops, prompts and replies go to RUN/verifier/, and a second
run asks only what is still unanswered. Exits 0 if every check was answered, 1 if some were not,
and 2 if the input can't be used.

  galahad verify RUN --dry
  galahad verify RUN verifier/backend=local
  galahad verify RUN verifier.backend.base_url=http://127.0.0.1:8080/v1 verifier.backend.model=NAME
"""

import argparse
import math
from pathlib import Path

from galahad import terminal
from galahad.cli.arguments import add_config_dir_argument, add_trust_argument
from galahad.errors import InputError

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
    from galahad.cli.verification import Verification

    if args.max_calls < 0:
        raise InputError(f"--max-calls must be 0 or more, not {args.max_calls}.")
    if args.deadline is not None and not 0 < args.deadline < math.inf:
        raise InputError(f"--deadline must be a number of seconds above 0, not {args.deadline}.")
    verification = Verification(args.run, args.overrides, args.config_dir, args.style)
    terminal.stdout.print(verification.forecast())
    if args.dry:
        return 0
    verification.run(args.max_calls, args.deadline)
    return 0 if verification.conclude() else INCOMPLETE
