"""Finish a run or a sweep that was killed, stopped, damaged or left with errors, or grow it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.arguments import (
    AnyPath,
    absolute,
    as_guest,
    check_links,
    was_in_memory,
    without_wandb,
)
from galahad.api.endings import check_endings
from galahad.api.lifecycle import finish_sweep, run_job, run_sweep_job
from galahad.api.results import Results
from galahad.api.until import next_turn
from galahad.config.compose import amend
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError, InputError
from galahad.records.bundle import enclosing_bundle
from galahad.records.files import write_model
from galahad.records.migration import allows_late_switches
from galahad.records.run import (
    MANIFEST,
    SELECTION,
    SWEEP,
    Run,
    Sweep,
    SweepJob,
    open_run,
    read_sweep,
)
from galahad.records.schema import Launch, is_from_an_env, is_imported
from galahad.run.growth import SIZE_KEYS, grown_plan, size_of, with_size
from galahad.run.job import plan_new_run
from galahad.run.resume import (
    SAME_WEIGHTS,
    check_against_siblings,
    is_finished,
    plan_resume,
    with_kept_tasks,
)

CHANGEABLE = (
    *SIZE_KEYS,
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
    A larger `task.trials` or `sample` grows the run, and only the new episodes are played.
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
    """A request to resume, with the arguments of `resume`. A launcher may pickle it.

    Each run is logged to W&B as it was at first, unless the overrides change that.
    """

    overrides: Sequence[str]
    retry_errors: bool
    policy: object = None
    changeable: Sequence[str] = CHANGEABLE
    """The keys and groups that the overrides may set."""
    refusals: list[str] = field(default_factory=list, init=False)
    """Why jobs of a sweep could not go on. Their statuses, which are older, don't tell."""

    def finish(self, folder: Path) -> int:
        """Resume a run or a whole sweep in this process. Gives the exit code."""
        folder = resumable(folder)
        sweep = self.grown_sweep(folder)
        if sweep is None:
            return self._finish_run(open_run(folder))
        succeeded = self.finish_jobs(folder, sweep)
        wandb = self.amended(sweep.jobs[0].config, sweep.jobs[0].launch)["wandb"]
        return finish_sweep(folder, wandb) or int(not all(succeeded))

    def grown_sweep(self, folder: Path) -> Sweep | None:
        """The folder's sweep, if it has one, with the size that the overrides ask for.

        Unless a job refuses that size, it is saved first, so that any later resume grows the rest.
        """
        sweep = read_sweep(folder)
        if sweep is None or not self._size_keys:
            return sweep
        jobs = []
        for job in sweep.jobs:
            if swept := self._size_keys & set(map(_key_of, job.launch.swept)):
                raise InputError(f"The jobs of {folder} differ in {min(swept)}. Grow each alone.")
            _refuse_if_played_elsewhere(folder, job.config)
            if (folder / job.folder / MANIFEST).exists():
                self._grows(run := Run(folder / job.folder), self._values_of(run, job))
            size = size_of(self.amended(job.config, job.launch))
            jobs.append(job.model_copy(update={"config": with_size(job.config, size)}))
        write_model(folder / SWEEP, sweep := sweep.model_copy(update={"jobs": jobs}))
        return sweep

    def has_work(self, run: Run, job: SweepJob | None = None) -> bool:
        """Whether the run, which is that `job` if it is a sweep's, is unfinished or is to grow."""
        return self._grows(run, self._values_of(run, job)) or not is_finished(run)

    def finish_jobs(self, folder: Path, sweep: Sweep) -> list[bool]:
        """Each job, and then in turn any that waits for the other job."""
        succeeded = {n: self.finish_job(folder, sweep, n) for n in range(len(sweep.jobs))}
        while (number := next_turn(folder, sweep)) is not None and not self.refusals:
            succeeded[number] = self.finish_job(folder, sweep, number)
        return list(succeeded.values())

    def finish_job(self, folder: Path, sweep: Sweep, number: int) -> bool:
        """Resume or start one job of the sweep in `folder`. Tells whether it ended well."""
        job = sweep.jobs[number]

        def run(place: Path) -> int:
            try:
                if (place / MANIFEST).exists():
                    return self._finish_run(Run(place), job)
                return self._start_job(
                    folder, job, as_stored=allows_late_switches(sweep.format_version)
                )
            except GalahadError as error:
                self.refusals.append(f"Job {job.folder}: {error}")
                raise

        return run_sweep_job(folder, sweep, number, run)

    def _start_job(self, sweep: Path, job: SweepJob, as_stored: bool) -> int:
        folder = sweep / job.folder
        self._check_policy(folder, job.config)
        _refuse_if_played_elsewhere(folder, job.config)
        with _in_working_dir(job.launch):
            plan = partial(
                plan_new_run,
                self.amended(job.config, job.launch),
                job.launch,
                policy=self._object,
                inspect=partial(check_against_siblings, sweep, self._same_weights),
                as_stored=as_stored,
            )
            return run_job(folder, plan, in_sweep=True)

    def _finish_run(self, run: Run, job: SweepJob | None = None) -> int:
        launch = run.manifest.launch
        self._check_policy(run.path, run.manifest.config)
        if not self.has_work(run, job):
            terminal.stdout.print(f"{run.path} is already complete.")
            return 0
        _refuse_if_played_elsewhere(run.path, run.manifest.config)
        with _in_working_dir(launch):
            plan = partial(
                plan_resume,
                RunConfig.check(self._values_of(run, job), launch.config_dirs),
                retry_errors=self.retry_errors,
                policy=self._object,
                same_weights=self._same_weights,
            )
            return run_job(run.path, plan, in_sweep=job is not None)

    def _values_of(self, run: Run, job: SweepJob | None) -> dict[str, Any]:
        """The config to go on with. A job takes its sweep's size, unless it was grown further."""
        values = run.manifest.config
        with contextlib.suppress(InputError):
            if job and self._grows(run, larger := with_size(values, size_of(job.config))):
                values = larger
        return self.amended(values, run.manifest.launch)

    def _grows(self, run: Run, values: dict[str, Any]) -> bool:
        """Raises InputError if `values` has a size that the run can't take."""
        if size_of(values) == size_of(run.manifest.config):
            return False
        _refuse_if_played_elsewhere(run.path, values)
        with _in_working_dir(launch := run.manifest.launch):
            config = with_kept_tasks(RunConfig.check(values, launch.config_dirs), run)
            return grown_plan(run, config) is not None

    @property
    def _size_keys(self) -> set[str]:
        return set(map(_key_of, self.overrides)).intersection(SIZE_KEYS)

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
        """A stored config with the overrides, and without the first launch's deadline."""
        values = values | {"deadline": None}
        overrides = [each for each in self.overrides if not each.startswith("same_weights=")]
        return amend(values, overrides, launch.config_dirs, self.changeable)


def _key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


def _refuse_if_played_elsewhere(folder: Path, config: dict[str, Any]) -> None:
    if is_imported(config):
        raise InputError(
            f"{folder} was imported from {config['policy'].get('file')}, so it has no policy to "
            "go on with. Import that file again, into a new folder."
        )
    if is_from_an_env(config):
        raise InputError(
            f"{folder} was recorded by an env, whose loop chose the episodes, so it has no plan to "
            "go on with. Record more into a new folder, and report on both."
        )


def resumable(folder: Path) -> Path:
    """The folder's real path, once it is known to be no bundle and to have all its jobs."""
    folder = folder.resolve()
    if bundle := enclosing_bundle(folder):
        raise InputError(f"{bundle} is a bundle, which must stay as it is. Reproduce its pin.")
    if (folder / SELECTION).exists() and not (folder / MANIFEST).exists():
        raise InputError(
            f"{folder} holds a selection that is under way. To go on, give the same `galahad "
            "select` command or call again, with this folder as its --out."
        )
    check_links(folder)
    return folder


def _in_working_dir(launch: Launch) -> contextlib.AbstractContextManager[None]:
    """Relative paths in the config start where the run was launched, if that is on this machine."""
    known = launch.working_dir is not None and Path(launch.working_dir).is_dir()
    return contextlib.chdir(launch.working_dir if known and launch.working_dir else Path.cwd())
