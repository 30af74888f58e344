"""Check this machine, and then what passes between the simulator and a policy.

    galahad doctor policy=openpi policy.port=8000 task.names=[milk]

It saves the images that the policy gets at the start of the run's first episode, prints the
state, prompt and action ranges, and warns when the actions ignore the instruction or all images.
It can't tell whether the policy suits the run: `galahad diagnose` does.
Exits 0 if no check failed, whatever the warnings, 1 if one did, and 2 on bad input.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from galahad import terminal
from galahad.cli.arguments import add_config_arguments
from galahad.errors import InputError

if TYPE_CHECKING:
    from galahad.diagnosis.machine_check import CheckResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("outputs/doctor"),
        metavar="DIR",
        help="where the images and logs go (default: outputs/doctor)",
    )
    parser.add_argument(
        "--no-queries", action="store_true", help="ask for no actions, as when each costs money"
    )


def run(args: argparse.Namespace) -> int:
    from galahad.config.compose import compose
    from galahad.diagnosis.machine_check import check_machine
    from galahad.diagnosis.policy_check import check_policy

    config = compose(args.overrides, args.config_dir)
    try:
        args.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out {args.out} can't be used: {error.strerror}.") from error
    sound = _show("Checking the machine", check_machine(config, args.out)) and _show(
        "Checking the policy", check_policy(config, args.out, not args.no_queries)
    )
    if sound and not args.no_queries:
        terminal.stdout.print("If its runs score badly, `galahad diagnose` looks for the cause.")
    return 0 if sound else 1


def _show(title: str, findings: Iterator["CheckResult"]) -> bool:
    """Print each finding as it comes. True if none is a failure."""
    sound = True
    while True:
        with terminal.stderr.status(title):
            finding = next(findings, None)
        if finding is None:
            return sound
        finding.show()
        sound &= finding.level != "FAILED"
