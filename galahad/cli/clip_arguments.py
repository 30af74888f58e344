"""The arguments with which `video` and `export` choose a clip."""

import argparse

SMALLEST_SIZE, DEFAULT_SIZE, LARGEST_SIZE = 128, 768, 1536


def add_clip_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--episode",
        metavar="ID",
        action="append",
        default=[],
        help="an episode to show: its id, a unique part of that, or JOB/ID; twice for a pair",
    )
    choice.add_argument(
        "--arm",
        metavar="NAME",
        action="append",
        default=[],
        help="propose an episode of this arm; twice for a pair, left first",
    )
    parser.add_argument(
        "--size",
        metavar="PIXELS",
        type=_size,
        default=DEFAULT_SIZE,
        help=f"of the camera's frame before the crop, {SMALLEST_SIZE} to {LARGEST_SIZE} "
        f"(default: {DEFAULT_SIZE})",
    )


def _size(text: str) -> int:
    if not text.isdecimal() or not SMALLEST_SIZE <= int(text) <= LARGEST_SIZE:
        raise argparse.ArgumentTypeError(
            f"give a whole number from {SMALLEST_SIZE} to {LARGEST_SIZE}, not {text!r}"
        )
    return int(text)
