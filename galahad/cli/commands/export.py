"""Make a bundle for a paper's supplement, or a LeRobot data set.

A bundle has every row of the run or sweep, the files and audit of every episode, the tally,
the pin, a clip with its stills, checksums and a README. Paths, host names and secrets are
removed. `galahad audit` and `galahad report` work on it, on any machine.
"""

import argparse
from pathlib import Path

import galahad
from galahad.cli.arguments import add_trust_argument
from galahad.cli.replay_arguments import DEFAULT_SIZE, add_clip_arguments, add_workers_argument
from galahad.errors import InputError

FLAGS = {
    "bundle": ("episode", "arm", "size", "include", "no_clip", "workers"),
    "lerobot": ("objects", "no_cameras", "successes"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run or a sweep")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="a new folder")
    parser.add_argument("--format", choices=FLAGS, default="bundle", help="(default: bundle)")
    group = parser.add_argument_group("with --format bundle")
    add_clip_arguments(group)
    group.add_argument(
        "--include",
        choices=("shown", "completed", "all"),
        help="whose files to include: all (the default), the clip's episodes and every "
        "completion, or only the clip's",
    )
    group.add_argument("--no-clip", action="store_true", help="leave out the clip and its stills")
    add_workers_argument(group)
    group = parser.add_argument_group("with --format lerobot")
    flags = {
        "--objects": "add object positions, as observation.environment_state",
        "--no-cameras": "leave out the images, which take nearly all of the time",
        "--successes": "keep only episodes that reached the goal they were last given",
    }
    for flag, meaning in flags.items():
        group.add_argument(flag, action="store_true", help=meaning)
    add_trust_argument(parser)


def run(args: argparse.Namespace) -> int:
    for form, flags in FLAGS.items():
        for flag in flags:
            if form != args.format and getattr(args, flag):
                name = "condition" if flag == "arm" else flag.replace("_", "-")
                raise InputError(f"--{name} needs --format {form}.")
    if args.format == "lerobot":
        options = {"objects": args.objects, "successes": args.successes}
        galahad.export_dataset(args.run, args.out, cameras=not args.no_cameras, **options)
        return 0
    galahad.export_bundle(
        args.run,
        args.out,
        episodes=args.episode,
        arms=args.arm,
        include=args.include or "all",
        clip=not args.no_clip,
        size=args.size or DEFAULT_SIZE,
        workers=args.workers or 1,
    )
    return 0
