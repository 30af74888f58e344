"""The `galahad` command: a tool if the first word names one, else the Hydra entrypoint."""

import gc
import os
import sys

from galahad import terminal
from galahad.cli.commands import COMMANDS, describe_commands
from galahad.cli.exits import exiting_on_error, exiting_on_signal, outliving_the_terminal
from galahad.errors import unknown


def dispatch(arguments: list[str]) -> int:
    """Do what `galahad ARGUMENTS` asks. Gives the exit code."""
    first = arguments[0] if arguments else ""
    if first in COMMANDS:
        command = COMMANDS[first]
        return command.run(command.parser().parse_intermixed_args(arguments[1:]))
    if first.isidentifier():
        raise unknown("command", first, COMMANDS)
    from galahad.cli.entrypoint import run_hydra

    return run_hydra(arguments, describe_commands)


def main() -> None:
    # Imports and records leave little garbage, and Python would look for it very often.
    gc.set_threshold(20_000)
    terminal.silence_libraries()
    with outliving_the_terminal(), exiting_on_signal(), exiting_on_error():
        if _is_lone_run(sys.argv[1:]):
            from galahad.workers.local import start_ahead

            os.environ["HYDRA_FULL_ERROR"] = "1"  # As it will be when the worker is asked for.
            start_ahead("galahad.run.preload")
        sys.exit(dispatch(sys.argv[1:]))


def _is_lone_run(arguments: list[str]) -> bool:
    flags = {each.partition("=")[0] for each in arguments if each.startswith("-")}
    return flags <= {"--config-dir", "-cd"} and not (arguments and arguments[0].isidentifier())
