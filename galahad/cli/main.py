"""The `galahad` command: a tool if the first word names one, else the Hydra entrypoint."""

import argparse
import importlib
import sys

from galahad import terminal
from galahad.cli import commands
from galahad.cli.exits import exiting_on_error, exiting_on_signal, outliving_the_terminal
from galahad.errors import unknown


def run_command(name: str, arguments: list[str]) -> int:
    module = importlib.import_module(f"{commands.__name__}.{name}")
    parser = argparse.ArgumentParser(
        prog=f"galahad {name}",
        description=module.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    module.add_arguments(parser)
    return int(module.run(parser.parse_intermixed_args(arguments)))


def dispatch(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    if first in commands.command_names():
        return run_command(first, arguments[1:])
    if first.isidentifier():
        raise unknown("command", first, commands.command_names())
    from galahad.cli.entrypoint import run_hydra

    return run_hydra(arguments)


def main() -> None:
    terminal.silence_libraries()
    with outliving_the_terminal(), exiting_on_signal(), exiting_on_error():
        sys.exit(dispatch(sys.argv[1:]))
