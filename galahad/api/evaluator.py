"""Evaluate a policy from Python."""

import itertools
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Self

from galahad.api.arguments import (
    AnyPath,
    absolute,
    as_guest,
    compose_with_policy,
    is_about,
    new_folder,
    refuse_sweep,
    without_wandb,
)
from galahad.api.endings import check_endings
from galahad.api.lifecycle import run_job
from galahad.api.results import Results
from galahad.config.compose import compose_values
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.policies.adapting import AnyPolicy
from galahad.run.deployment import WorkerSet
from galahad.run.job import plan_new_run


def evaluate(
    policy: AnyPolicy | None = None,
    overrides: Overrides = (),
    out: AnyPath | None = None,
    *,
    config_dirs: Sequence[AnyPath] = (),
    quiet: bool = False,
) -> Results:
    """Run what the `galahad` command would run with these overrides, and give its results.

    `policy` is an object with `act` or `act_batch`, a function of the observation, or the name of
    an option such as "obedient"; None leaves it to the overrides. An object is called on this
    thread, and the simulators run in other processes. `out` is the new run folder, by default one
    in outputs/. W&B is off unless the overrides ask for it.

    An episode in which the policy raises is an error row, left out of the rates and shown as such.
    A refusal, or a run that had to stop, raises a GalahadError.
    """
    with as_guest(quiet):
        arguments = as_arguments(overrides)
        return _run(policy, arguments, new_folder(out, arguments), config_dirs)


class Evaluator:
    """Evaluates one policy after another, on workers and simulators that stay warm until `close`.

    The arguments are those of `evaluate`, but each run gets a numbered folder in `out`. So that a
    call costs no more than its episodes, it draws no page, and `audit` is `none` unless it is
    given: `results.report(...)` and `results.audit()` make up for them.
    """

    def __init__(
        self,
        overrides: Overrides = (),
        out: AnyPath | None = None,
        *,
        config_dirs: Sequence[AnyPath] = (),
        quiet: bool = False,
    ) -> None:
        self._arguments = as_arguments(overrides)
        self._config_dirs, self._quiet = [absolute(each) for each in config_dirs], quiet
        self.folder = new_folder(out, self._arguments)
        self._workers = WorkerSet(warm=True)
        self._running = threading.Lock()
        if not any(is_about("policy", each) for each in self._arguments):
            with as_guest(quiet):  # A mistyped key should not wait for the first hour of training.
                values, launch = compose_values(self._arguments, self._config_dirs)
                RunConfig.check(values, launch.config_dirs)

    def run(
        self, policy: AnyPolicy | None = None, overrides: Overrides = (), out: AnyPath | None = None
    ) -> Results:
        """Evaluate a policy, with `overrides` added to the evaluator's for this run alone."""
        if not self._running.acquire(blocking=False):
            raise InputError("This Evaluator is already running. Give each thread its own.")
        try:
            with as_guest(self._quiet):
                arguments = ["audit=none", *self._arguments, *as_arguments(overrides)]
                folder = self._next_folder() if out is None else absolute(out)
                return _run(policy, arguments, folder, self._config_dirs, self._workers, page=False)
        finally:
            self._running.release()

    def close(self) -> None:
        """End the workers. A later `run` starts new ones."""
        self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def _next_folder(self) -> Path:
        folders = (self.folder / str(number) for number in itertools.count())
        return next(each for each in folders if not each.exists())


def _run(
    policy: AnyPolicy | None,
    arguments: list[str],
    folder: Path,
    config_dirs: Sequence[AnyPath],
    workers: WorkerSet | None = None,
    page: bool = True,
) -> Results:
    values, launch = compose_with_policy(policy, without_wandb(arguments), config_dirs)
    in_memory = None if isinstance(policy, str) else policy
    refuse_sweep(policy, arguments, config_dirs)
    run_job(
        folder, partial(plan_new_run, values, launch, policy=in_memory), page=page, workers=workers
    )
    results = Results(folder)
    check_endings(results)
    return results
