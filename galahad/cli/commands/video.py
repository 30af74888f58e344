"""Render one episode, or two side by side, by replaying their records with no policy.

Unless episodes are named, it shows the two on one scene and goal whose outcomes differ most;
among equals, those whose objects lie farthest apart, then the shortest. With one policy and
condition, it shows the best outcome. The caption says so, and gives the rates behind each panel.
"""

import argparse
from pathlib import Path

import galahad
from galahad import terminal
from galahad.cli.arguments import add_trust_argument
from galahad.cli.replay_arguments import DEFAULT_SIZE, add_clip_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+", help="runs or sweeps")
    add_clip_arguments(parser)
    parser.add_argument("--stills-only", action="store_true", help="skip the clip, which is slow")
    parser.add_argument(
        "--policy-view", action="store_true", help="add the policy's two images, and its actions"
    )
    parser.add_argument("--out", metavar="DIR", type=Path, help="where to write (default: clips/)")
    add_trust_argument(parser)


def run(args: argparse.Namespace) -> int:
    paths = galahad.load(*args.runs).video(
        args.out,
        episodes=args.episode,
        arms=args.arm,
        size=args.size or DEFAULT_SIZE,
        stills_only=args.stills_only,
        policy_view=args.policy_view,
    )
    for path in paths:
        terminal.stdout.print(str(path))
    return 0
