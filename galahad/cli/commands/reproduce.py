"""Run a pin again, and say which episodes came out the same.

It first names whatever differs from the pinned environment. Exit 0: every episode that could be
compared is identical; 1: some differ, or the run failed; 2: unusable input.

  galahad reproduce paper.yaml
  galahad reproduce paper.yaml policy.path=/data/checkpoint executor.workers=4 --out again
"""

import argparse
import functools
import uuid
from datetime import datetime
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.jobs import announce, contained, finish_sweep, run_alone, start
from galahad.cli.arguments import add_config_dir_argument
from galahad.config.amend import amend
from galahad.config.files import foreign_targets
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment import reproduction
from galahad.experiment.provenance import differences
from galahad.records.pin import Pin, PinnedJob, pinned_job, read_pin
from galahad.records.run import MANIFEST, Run
from galahad.records.schema import Launch, Manifest
from galahad.records.sweep import Job, Sweep, write_sweep

FOLDER_KEYS = ("hydra.run.dir=", "hydra.sweep.dir=")
MAX_LISTED = 20  # In a larger pin, only the episodes that are not identical are listed.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pin", metavar="FILE.yaml", type=Path, help="what `galahad pin` wrote")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="applied to every job of the pin"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the new folder (default: in outputs or multirun)"
    )
    add_config_dir_argument(parser)
    parser.add_argument(
        "--trust", action="store_true", help="let the pin load and run code from outside galahad"
    )


def run(args: argparse.Namespace) -> int:
    pin = read_pin(args.pin)
    folder = _new_folder(args, pin)
    launch = Launch(
        config_dirs=list(map(str, args.config_dir)),
        working_dir=str(Path.cwd()),
        sweep_id=uuid.uuid4().hex[:12] if pin.sweep else None,
    )
    jobs = [
        Job(
            folder=pinned.folder if pin.sweep else ".",
            config=_config(pinned, args, launch),
            launch=launch.model_copy(update={"swept": pinned.swept}),
        )
        for pinned in pin.jobs
    ]
    if launch.sweep_id is None:
        inspect = functools.partial(_name_differences, pin.jobs[0])
        exit_code = run_alone(jobs[0].config, folder, launch, inspect=inspect)
    else:
        write_sweep(folder, Sweep(sweep_id=launch.sweep_id, jobs=jobs))
        exit_code = _run_sweep(pin, jobs, folder)
    identical = _report(pin, [folder / job.folder for job in jobs])
    return exit_code or int(not identical)


def _new_folder(args: argparse.Namespace, pin: Pin) -> Path:
    named = [each.partition("=")[2] for each in args.overrides if each.startswith(FOLDER_KEYS)]
    stamp = datetime.now().strftime("%Y-%m-%d/%H-%M-%S-%f")
    default = Path("multirun" if pin.sweep else "outputs", stamp)
    return Path(args.out or (named[-1] if named else default)).resolve()


def _config(pinned: PinnedJob, args: argparse.Namespace, launch: Launch) -> dict[str, Any]:
    """The pinned config, less what ties it to its author's cluster and W&B account."""
    config = RunConfig.parse(pinned.config)
    overrides = [each for each in args.overrides if not each.startswith(FOLDER_KEYS)]
    local = {
        "executor": config.choices["executor"] != "local",
        "wandb": config.choices["wandb"] == "online",
    }
    for group, option in (("executor", "local"), ("wandb", "offline")):
        if local[group] and not any(each.startswith(f"{group}=") for each in overrides):
            terminal.stdout.print(f"The pin has {group}={config.choices[group]}; using {option}.")
            overrides.insert(0, f"{group}={option}")
    values = amend(pinned.config | {"deadline": None}, overrides, launch.config_dirs)
    if (outside := foreign_targets(values)) and not args.trust:
        raise InputError(
            f"{args.pin} would load code from outside galahad: {', '.join(outside)}. "
            "If you trust its author, add --trust, and --config-dir with the folder of that code."
        )
    return values


def _run_sweep(pin: Pin, jobs: list[Job], folder: Path) -> int:
    for number, (pinned, job) in enumerate(zip(pin.jobs, jobs, strict=True)):
        announce(job, number, len(jobs))
        inspect = functools.partial(_name_differences, pinned)
        work = functools.partial(
            start, job.config, folder / job.folder, job.launch, inspect=inspect
        )
        contained(folder / job.folder, work)
    return finish_sweep(folder)


def _name_differences(pinned: PinnedJob, manifest: Manifest) -> None:
    now = manifest.environment()
    changes = list(differences(pinned.environment, now)) if pinned.environment else []
    lines = "".join(f"\n  {change}" for change in changes)
    terminal.stdout.print(
        f"The environment differs from the pin's:{lines}"
        if changes
        else "Nothing in the environment differs from the pin's.",
        style="yellow" if changes else None,
    )


def _report(pin: Pin, folders: list[Path]) -> bool:
    table, everything = terminal.table("job", "episode", "result"), []
    for pinned, folder in zip(pin.jobs, folders, strict=True):
        again = pinned_job(Run(folder), pinned.folder) if (folder / MANIFEST).is_file() else None
        for each in reproduction.compare(pinned, again):
            everything.append(each)
            result = f"{each.result}: {each.detail}" if each.detail else each.result
            if each.result != reproduction.IDENTICAL or pin.n_episodes <= MAX_LISTED:
                table.add_row(pinned.folder, each.episode_id, result)
    if table.row_count:
        terminal.stdout.print(table, soft_wrap=False)
    terminal.stdout.print(reproduction.count(everything))
    return reproduction.all_identical(everything)
