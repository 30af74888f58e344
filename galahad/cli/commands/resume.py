"""Finish a run or a sweep that was killed, stopped or left with errors.

Episodes that have ended are kept, and the result has the same bytes as an unbroken run's. A run
whose config, weights, task files or simulator have changed is refused.

  galahad resume outputs/2026-01-31/09-15-02-123456
  galahad resume multirun/2026-01-31/09-15-02-123456 --retry-errors executor.workers=4
"""

import argparse
import contextlib
import functools
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.jobs import announce, concluded, contained, finish_sweep, is_concluded, start
from galahad.config.amend import amend
from galahad.config.settings import RunConfig
from galahad.experiment.resume import check_against_siblings, resume_run
from galahad.records.run import MANIFEST, Run, open_run
from galahad.records.schema import Launch
from galahad.records.sweep import Job, read_sweep

CHANGEABLE = ("executor", "deadline", "policy.host", "policy.port", "policy.timeout")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", type=Path, help="a run folder or a sweep folder")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help=f"only {', '.join(CHANGEABLE)}"
    )
    parser.add_argument("--retry-errors", action="store_true", help="run error episodes again")


def run(args: argparse.Namespace) -> int:
    folder = args.folder.resolve()
    sweep = read_sweep(folder)
    if sweep is None:
        return _resume(open_run(folder), args)
    succeeded = []
    for number, job in enumerate(sweep.jobs):
        announce(job, number, len(sweep.jobs))
        work = functools.partial(_resume_job, folder, job, args)
        succeeded.append(contained(folder / job.folder, work))
    return finish_sweep(folder) or int(not all(succeeded))


def _resume_job(sweep: Path, job: Job, args: argparse.Namespace) -> int:
    folder = sweep / job.folder
    if (folder / MANIFEST).exists():
        return _resume(Run(folder), args)
    with _in_working_dir(job.launch):
        inspect = functools.partial(check_against_siblings, sweep)
        return start(_amended(job.config, job.launch, args), folder, job.launch, inspect=inspect)


def _resume(run: Run, args: argparse.Namespace) -> int:
    launch = run.manifest.launch
    values = _amended(run.manifest.config, launch, args)
    rows = run.rows()
    for row in rows:
        run.check_files(row)
    if is_concluded(run) and len(rows) == len(run.manifest.plan):
        terminal.stdout.print(f"{run.path} is already complete.")
        return 0
    with _in_working_dir(launch):
        config = RunConfig.check(values, launch.config_dirs)
        return concluded(run.path, lambda: resume_run(run.path, config, args.retry_errors))


def _amended(values: dict[str, Any], launch: Launch, args: argparse.Namespace) -> dict[str, Any]:
    """The first launch's deadline is spent."""
    return amend(values | {"deadline": None}, args.overrides, launch.config_dirs, CHANGEABLE)


def _in_working_dir(launch: Launch) -> contextlib.AbstractContextManager[None]:
    """Relative paths in the config start where the run was launched, if that is on this machine."""
    known = launch.working_dir is not None and Path(launch.working_dir).is_dir()
    return contextlib.chdir(launch.working_dir if known and launch.working_dir else Path.cwd())
