"""The `galahad` command: a tool if the first word names one, else the Hydra entrypoint."""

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
    terminal.silence_libraries()
    with outliving_the_terminal(), exiting_on_signal(), exiting_on_error():
        sys.exit(dispatch(sys.argv[1:]))
