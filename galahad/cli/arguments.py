"""Arguments that several tools take."""

import argparse
from pathlib import Path


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    """`overrides` and `config_dir`, as `compose` takes them."""
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="as for a run, such as policy=openpi"
    )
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
