"""Finish a run or a sweep that was killed, stopped, damaged or left with errors."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.guest import as_guest
from galahad.api.jobs import announce, concluded, contained, finish_sweep, is_concluded, start
from galahad.api.paths import AnyPath, absolute, check_links
from galahad.api.reruns import check_endings, was_in_memory, without_wandb
from galahad.api.results import Results
from galahad.config.compose import amend
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError, InputError
from galahad.records.bundle import enclosing_bundle
from galahad.records.run import MANIFEST, Run, Sweep, SweepJob, open_run, read_sweep
from galahad.records.schema import FORMAT_VERSION, Launch, is_imported
from galahad.run.resume import (
    SAME_WEIGHTS,
    check_against_siblings,
    has_intact_files,
    has_readable_audit,
    resume_run,
)

CHANGEABLE = (
    *("executor", "deadline", "share_prefixes", "same_weights"),
    *("policy.host", "policy.port", "policy.timeout"),
)


def resume(
    folder: AnyPath,
    policy: object = None,
    overrides: Overrides = (),
    *,
    retry_errors: bool = False,
    quiet: bool = False,
) -> Results:
    """Run what a run or a sweep lacks, and any episode whose files are damaged.

    `policy` is needed, and allowed, only where the run's was an object in memory. `overrides` may
    change `executor`, `deadline`, `wandb` and a server's address. W&B is off unless they name it.
    Where no fingerprint or hash vouches for the weights, they must have `same_weights=true`.
    Raises InputError if the config, weights, task files or simulator have changed. As in
    `evaluate`, a run that has to stop raises RunStopped, and error rows only warn.
    """
    with as_guest(quiet):
        arguments = without_wandb(as_arguments(overrides))
        resumption = Resumption(arguments, retry_errors, policy, (*CHANGEABLE, "wandb"))
        resumption.finish(absolute(folder))
    if resumption.refusals:
        raise InputError("\n".join([f"Not all of {folder} was resumed.", *resumption.refusals]))
    results = Results(folder)
    check_endings(results)
    return results


@dataclass
class Resumption:
    """Each run is logged to W&B as it was at first, unless the overrides change that."""

    overrides: Sequence[str]
    retry_errors: bool
    policy: object = None
    changeable: Sequence[str] = CHANGEABLE
    refusals: list[str] = field(default_factory=list, init=False)

    def finish(self, folder: Path) -> int:
        """Gives the exit code."""
        folder = resumable(folder)
        sweep = read_sweep(folder)
        if sweep is None:
            return self.finish_run(open_run(folder))
        succeeded = [self.finish_job(folder, sweep, number) for number in range(len(sweep.jobs))]
        wandb = self.amended(sweep.jobs[0].config, sweep.jobs[0].launch)["wandb"]
        return finish_sweep(folder, wandb) or int(not all(succeeded))

    def finish_job(self, folder: Path, sweep: Sweep, number: int) -> bool:
        """Whether it ended well."""
        job = sweep.jobs[number]
        announce(job, number, len(sweep.jobs))
        return contained(
            folder / job.folder,
            functools.partial(self._resume_job, folder, job, sweep.format_version < FORMAT_VERSION),
        )

    def _resume_job(self, sweep: Path, job: SweepJob, is_old: bool) -> int:
        folder = sweep / job.folder
        try:
            if (folder / MANIFEST).exists():
                return self.finish_run(Run(folder), in_sweep=True)
            self._check_policy(folder, job.config)
            _refuse_imported(folder, job.config)
            with _in_working_dir(job.launch):
                values = self.amended(job.config, job.launch)
                inspect = functools.partial(check_against_siblings, sweep, self._same_weights)
                return start(
                    values,
                    folder,
                    job.launch,
                    inspect=inspect,
                    policy=self._object,
                    as_stored=is_old,
                )
        except GalahadError as error:
            self.refusals.append(f"Job {job.folder}: {error}")
            raise

    def finish_run(self, run: Run, in_sweep: bool = False) -> int:
        launch = run.manifest.launch
        self._check_policy(run.path, run.manifest.config)
        values = self.amended(run.manifest.config, launch)
        if is_finished(run):
            terminal.stdout.print(f"{run.path} is already complete.")
            return 0
        _refuse_imported(run.path, run.manifest.config)
        with _in_working_dir(launch):
            config = RunConfig.check(values, launch.config_dirs)
            work = functools.partial(
                resume_run, run.path, config, self.retry_errors, self._object, self._same_weights
            )
            return concluded(run.path, work, wandb=config.wandb, in_sweep=in_sweep)

    @property
    def _object(self) -> object:
        return None if isinstance(self.policy, str) else self.policy

    @property
    def _same_weights(self) -> bool:
        return SAME_WEIGHTS in (each.lower() for each in self.overrides)

    def _check_policy(self, folder: Path, config: dict[str, Any]) -> None:
        name = config["choices"]["policy"]
        if isinstance(self.policy, str):
            fits = self.policy == name
        else:
            fits = self.policy is None or was_in_memory(config)
        if not fits:
            raise InputError(
                f"{folder} was run with policy={name}, and another would mix two experiments. "
                "Pass a policy only where the run's was an object in memory."
            )

    def amended(self, values: dict[str, Any], launch: Launch) -> dict[str, Any]:
        """The first launch's deadline is spent."""
        values = values | {"deadline": None}
        overrides = [each for each in self.overrides if not each.startswith("same_weights=")]
        return amend(values, overrides, launch.config_dirs, self.changeable)


def _refuse_imported(folder: Path, config: dict[str, Any]) -> None:
    if is_imported(config):
        raise InputError(
            f"{folder} was imported from {config['policy'].get('file')}, so it has no policy to "
            "go on with. Import that file again, into a new folder."
        )


def resumable(folder: Path) -> Path:
    """The folder's real path, once it is known to be no bundle and to have all its jobs."""
    folder = folder.resolve()
    if bundle := enclosing_bundle(folder):
        raise InputError(f"{bundle} is a bundle, which must stay as it is. Reproduce its pin.")
    check_links(folder)
    return folder


def is_finished(run: Run) -> bool:
    """Whether a resume would have nothing to do."""
    rows = run.rows()
    intact = (has_intact_files(run, row) and has_readable_audit(run, row) for row in rows)
    return is_concluded(run) and len(rows) == len(run.manifest.plan) and all(intact)


def _in_working_dir(launch: Launch) -> contextlib.AbstractContextManager[None]:
    """Relative paths in the config start where the run was launched, if that is on this machine."""
    known = launch.working_dir is not None and Path(launch.working_dir).is_dir()
    return contextlib.chdir(launch.working_dir if known and launch.working_dir else Path.cwd())
