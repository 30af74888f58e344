"""Hold one episode open for a coding agent's harness of your own.

FOLDER gets prompt.md, which tells the agent its instruction and the robot's functions, and a
command, `FOLDER/run FILE.py`, which runs a program in the sandbox. The episode is recorded and
scored as any other. For example:

  galahad harness work task.names=[milk] swap=none policy.tier=t1
"""

import argparse
from pathlib import Path

from galahad import terminal
from galahad.cli.arguments import add_config_arguments
from galahad.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    add_config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from galahad.agents.harness import check_unused
    from galahad.cli.entrypoint import run_hydra
    from galahad.config.compose import compose
    from galahad.experiment.plan import make_plan

    if "=" in args.folder.name and not args.folder.exists():
        raise InputError(f"{args.folder} looks like an override. Give the folder first.")
    check_unused(args.folder)
    overrides = ["policy=harness", f"policy.folder={args.folder.resolve()}", *args.overrides]
    config = compose(overrides, args.config_dir)
    if (episodes := len(make_plan(config))) != 1:
        raise InputError(
            f"A harness plays one episode, and these overrides give {episodes}. "
            "Name one task and one row, such as task.names=[milk] task.trials=[0]."
        )
    terminal.stdout.print(f"The episode is open once {args.folder / 'prompt.md'} exists.")
    return run_hydra([*overrides, *(f"--config-dir={each}" for each in args.config_dir)])
