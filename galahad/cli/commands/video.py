"""Render one episode, or two side by side, by replaying their records with no policy.

Unless episodes are named, it shows the pair of arms on one cell whose verdicts differ most,
then the one with the widest A-B separation, then the shortest. With one arm, it shows the
episode with the best verdict. The caption says so, and gives each arm's base rates.
"""

import argparse
from pathlib import Path

from galahad import terminal
from galahad.cli.replay_arguments import DEFAULT_SIZE, add_clip_arguments
from galahad.errors import InputError, describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+", help="runs or sweeps")
    add_clip_arguments(parser)
    parser.add_argument("--stills-only", action="store_true", help="skip the clip, which is slow")
    parser.add_argument("--out", metavar="DIR", type=Path, help="where to write (default: clips/)")


def run(args: argparse.Namespace) -> int:
    from galahad.analysis.results import load_results
    from galahad.records.bundle import enclosing_bundle
    from galahad.video.clip import CLIPS, make_clip
    from galahad.video.selection import select

    selection = select(load_results(args.runs), args.episode, args.arm)
    terminal.stdout.print(selection.describe())
    takes = selection.takes
    folder = args.out or (takes[0].run.path if len(takes) == 1 else args.runs[0]) / CLIPS
    folder = folder.expanduser()
    if bundle := enclosing_bundle(folder):
        raise InputError(
            f"{bundle} is a bundle, which would fail its audit if its clip were replaced. "
            "Give --out a folder outside it."
        )
    try:
        paths = make_clip(selection, args.size or DEFAULT_SIZE, folder, args.stills_only)
    except OSError as error:
        raise InputError(f"The clip can't be written to {folder}: {describe(error)}") from error
    for path in paths:
        terminal.stdout.print(str(path))
    return 0
