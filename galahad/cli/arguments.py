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


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()
