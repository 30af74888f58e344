"""The `galahad` command: a tool if the first word names one, else the Hydra entrypoint."""

import argparse
import importlib
import logging
import pkgutil
import sys
import warnings

from galahad import terminal
from galahad.cli import commands
from galahad.errors import GalahadError, unknown

INTERRUPTED = 130


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(commands.__path__)]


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
    if first in command_names():
        return run_command(first, arguments[1:])
    if first.isidentifier():
        raise unknown("command", first, command_names())
    from galahad.cli.entrypoint import run_hydra

    return run_hydra(arguments)


def main() -> None:
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    logging.lastResort = logging.NullHandler()  # Libraries' log lines stay off the terminal too.
    try:
        sys.exit(dispatch(sys.argv[1:]))
    except GalahadError as error:
        terminal.stderr.print(f"Error: {error}", style="red")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        terminal.stderr.print("Interrupted.", style="yellow")
        sys.exit(INTERRUPTED)
