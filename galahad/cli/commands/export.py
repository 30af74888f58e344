"""Make a bundle for a paper's supplement, or a LeRobot data set.

A bundle has every row of the run or sweep, the files and audit of every episode, the tally,
the pin, a clip with its stills, checksums and a README. Paths, host names and secrets are
removed. `galahad audit` and `galahad report` work on it, on any machine.
"""

import argparse
from pathlib import Path

from galahad.cli.arguments import add_trust_argument
from galahad.cli.replay_arguments import DEFAULT_SIZE, add_clip_arguments, add_workers_argument
from galahad.errors import InputError
from galahad.export.lerobot_dataset import add_dataset_arguments, export_dataset
from galahad.records.files import writing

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
    add_dataset_arguments(parser)
    add_trust_argument(parser)


def run(args: argparse.Namespace) -> int:
    for form, flags in FLAGS.items():
        for flag in flags:
            if form != args.format and getattr(args, flag):
                name = "condition" if flag == "arm" else flag.replace("_", "-")
                raise InputError(f"--{name} needs --format {form}.")
    out = args.out.expanduser()
    with writing(out):
        (_bundle if args.format == "bundle" else _dataset)(args, out)
    return 0


def _bundle(args: argparse.Namespace, out: Path) -> None:
    from galahad.api.reports import make_report
    from galahad.export.bundle.export import Request, export_bundle
    from galahad.workers.local import LocalExecutor

    size = None if args.no_clip else args.size or DEFAULT_SIZE
    request = Request(args.episode, args.arm, args.include or "all", size)
    export_bundle(args.run, out, request, LocalExecutor(workers=args.workers or 1), make_report)


def _dataset(args: argparse.Namespace, out: Path) -> None:
    from galahad.records.run import find_runs

    options = {"objects": args.objects, "only_successes": args.successes}
    export_dataset(find_runs(args.run), out, cameras=not args.no_cameras, **options)
