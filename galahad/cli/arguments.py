"""How a command is declared, and the arguments that several commands take."""

import argparse
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from galahad.video import DEFAULT_SIZE, LARGEST_SIZE, SMALLEST_SIZE

type AddArguments = Callable[[argparse.ArgumentParser], object]
type RunCommand = Callable[[argparse.Namespace], int]


@dataclass(frozen=True)
class Command:
    """`galahad NAME`. `run` gets the parsed arguments, and gives the exit code."""

    name: str
    help: str
    arguments: tuple[AddArguments, ...]
    run: RunCommand

    def parser(self) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(
            prog=f"galahad {self.name}",
            description=self.help,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        for add in self.arguments:
            add(parser)
        return parser


def command(*arguments: AddArguments) -> Callable[[RunCommand], Command]:
    """Make a function the command of its name, less a last `_`. Its docstring is the help."""
    return lambda run: Command(run.__name__.rstrip("_"), inspect.getdoc(run) or "", arguments, run)


def argument(*names: str, **options: Any) -> AddArguments:
    """Takes what argparse's `add_argument` takes."""
    return lambda parser: parser.add_argument(*names, **options)


def overrides(help: str, nargs: str = "*") -> AddArguments:
    return argument("overrides", nargs=nargs, metavar="KEY=VALUE", help=help)


def whole_number(least: int, most: int | None = None) -> Callable[[str], int]:
    """A `type` for an argument."""

    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least or (most is not None and int(text) > most):
            limits = f"from {least}" if most is None else f"from {least} to {most}"
            raise argparse.ArgumentTypeError(f"give a whole number {limits}, not {text!r}")
        return int(text)

    return parse


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    """`overrides` and `config_dir`, as `compose` takes them."""
    overrides("as for a run, such as policy=openpi")(parser)
    add_config_dir_argument(parser)


def add_config_dir_argument(parser: argparse.ArgumentParser) -> None:
    """`config_dir`, a list of absolute paths."""
    parser.add_argument(
        "--config-dir",
        "-cd",
        action="append",
        default=[],
        type=_folder,
        metavar="DIR",
        help="a folder of your own options",
    )


def add_clip_arguments(parser: argparse._ActionsContainer) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--episode",
        metavar="ID",
        action="append",
        default=[],
        help="an episode to show: its id, a unique part of that, or JOB/ID; twice for a pair",
    )
    choice.add_argument(
        "--condition",
        "--arm",
        dest="arm",
        metavar="NAME",
        action="append",
        default=[],
        help="show this policy or condition, by part of its name; twice for a pair, left first",
    )
    parser.add_argument(
        "--size",
        metavar="PIXELS",
        type=whole_number(SMALLEST_SIZE, LARGEST_SIZE),
        help=f"of the camera's frame before the crop, {SMALLEST_SIZE} to {LARGEST_SIZE} "
        f"(default: {DEFAULT_SIZE})",
    )


def add_workers_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--workers",
        metavar="N",
        type=whole_number(1),
        help="how many episodes to audit at once, at about 2 GB each (default: 1)",
    )


def add_trust_argument(parser: argparse.ArgumentParser) -> None:
    """For a tool that builds the scenes of a run folder."""
    parser.add_argument(
        "--trust", action=_Trust, nargs=0, help="let the run import its task.module, which is code"
    )


class _Trust(argparse.Action):
    def __call__(self, *_: object, **__: object) -> None:
        from galahad.tasks.custom import trust

        trust()


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()
