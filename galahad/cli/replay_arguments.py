"""Arguments that the tools which replay records have in common."""

import argparse

from galahad.video import DEFAULT_SIZE, LARGEST_SIZE, SMALLEST_SIZE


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
        type=_size,
        help=f"of the camera's frame before the crop, {SMALLEST_SIZE} to {LARGEST_SIZE} "
        f"(default: {DEFAULT_SIZE})",
    )


def add_workers_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--workers",
        metavar="N",
        type=_workers,
        help="how many episodes to audit at once, at about 2 GB each (default: 1)",
    )


def _workers(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number from 1, not {text!r}")
    return int(text)


def _size(text: str) -> int:
    if not text.isdecimal() or not SMALLEST_SIZE <= int(text) <= LARGEST_SIZE:
        raise argparse.ArgumentTypeError(
            f"give a whole number from {SMALLEST_SIZE} to {LARGEST_SIZE}, not {text!r}"
        )
    return int(text)
