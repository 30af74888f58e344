"""Finish a run or a sweep that was killed, stopped or left with errors.

Episodes that have ended are kept, and the result has the same bytes as an unbroken run's. An
episode whose files are damaged is moved to RUN/damaged and run again. A run whose config,
weights, task files or simulator have changed is refused. It runs whatever the folder's config
names, so resume only your own runs. For a stranger's, use `galahad pin` and `galahad reproduce`.

  galahad resume outputs/2026-01-31/09-15-02-123456
  galahad resume multirun/2026-01-31/09-15-02-123456 --retry-errors executor.workers=4
  galahad resume multirun/2026-01-31/09-15-02-123456 hydra/launcher=slurm
"""

import argparse
from pathlib import Path

from galahad.api.launched import resume_by_launcher
from galahad.api.resuming import CHANGEABLE, Resumption
from galahad.cli.arguments import add_trust_argument
from galahad.config.command_line import is_for_launcher


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", type=Path, help="a run folder or a sweep folder")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help=f"only {', '.join(CHANGEABLE)}, and a launcher's",
    )
    parser.add_argument("--retry-errors", action="store_true", help="run error episodes again")
    add_trust_argument(parser)


def run(args: argparse.Namespace) -> int:
    launcher = list(filter(is_for_launcher, args.overrides))
    overrides = [each for each in args.overrides if each not in launcher]
    resumption = Resumption(overrides, args.retry_errors)
    if launcher:
        return resume_by_launcher(args.folder, resumption, launcher)
    return resumption.finish(args.folder)
