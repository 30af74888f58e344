"""Render one episode, or two side by side, by replaying their records with no policy.

Unless episodes are named, it shows the two on one scene and goal whose outcomes differ most;
among equals, those whose objects lie farthest apart, then the shortest. With one policy and
condition, it shows the best outcome. The caption says so, and gives the rates behind each panel.
"""

import argparse
from pathlib import Path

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
    from galahad.analysis.results import load_results
    from galahad.api.filming import plan_clip

    results, size = load_results(args.runs), args.size or DEFAULT_SIZE
    clip = plan_clip(
        results, args.episode, args.arm, size, args.out, args.stills_only, args.policy_view
    )
    for path in clip.render():
        terminal.stdout.print(str(path))
    return 0
