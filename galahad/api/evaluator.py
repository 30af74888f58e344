"""Evaluate a policy from Python."""

import itertools
import threading
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from galahad.api.endings import checked
from galahad.api.guest import as_guest
from galahad.api.jobs import run_alone
from galahad.api.paths import AnyPath, absolute, new_folder
from galahad.api.reruns import with_policy, without_wandb
from galahad.api.results import Results
from galahad.config.compose import compose_values
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.policies.adapting import AnyPolicy, as_policy
from galahad.records.schema import Launch
from galahad.run.crew import Crew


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
        self._crew = Crew(warm=True)
        self._running = threading.Lock()
        if not any(_is_about("policy", each) for each in self._arguments):
            with as_guest(quiet):  # A mistyped key should not wait for the first hour of training.
                values, launch = compose_values(self._arguments, self._config_dirs)
                RunConfig.check(values, launch.config_dirs)

    def run(
        self, policy: AnyPolicy | None = None, overrides: Overrides = (), out: AnyPath | None = None
    ) -> Results:
        """`overrides` are added to the evaluator's, for this run alone."""
        if not self._running.acquire(blocking=False):
            raise InputError("This Evaluator is already running. Give each thread its own.")
        try:
            with as_guest(self._quiet):
                arguments = ["audit=none", *self._arguments, *as_arguments(overrides)]
                folder = self._next_folder() if out is None else absolute(out)
                options: dict[str, Any] = {"crew": self._crew, "page": False}
                return _run(policy, arguments, folder, self._config_dirs, **options)
        finally:
            self._running.release()

    def close(self) -> None:
        """End the workers. A later `run` starts new ones."""
        self._crew.close()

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


def compose_with_policy(
    policy: AnyPolicy | None, arguments: list[str], config_dirs: Sequence[AnyPath]
) -> tuple[dict[str, Any], Launch]:
    """The config of a run of `policy`. An object goes by the name of its class or function."""
    folders = [absolute(each) for each in config_dirs]
    if policy is None:
        return compose_values(arguments, folders)
    is_option = isinstance(policy, str)
    for each in arguments:
        if each.lstrip("+").startswith("policy=") or (_is_about("policy", each) and not is_option):
            raise InputError(f"A policy is given, so the override {each} has nothing to set.")
    if is_option:
        return compose_values([*as_arguments({"policy": policy}), *arguments], folders)
    as_policy(policy)  # Refuses what can't be one.
    values, launch = compose_values(arguments, folders)
    return with_policy(values, policy), launch


def _run(
    policy: AnyPolicy | None,
    arguments: list[str],
    folder: Path,
    config_dirs: Sequence[AnyPath],
    **options: Any,
) -> Results:
    values, launch = compose_with_policy(policy, without_wandb(arguments), config_dirs)
    in_memory = None if isinstance(policy, str) else policy
    run_alone(values, folder, launch, policy=in_memory, **options)
    return checked(Results(folder))


def _is_about(group: str, argument: str) -> bool:
    return argument.lstrip("+~").startswith((f"{group}=", f"{group}.", f"{group}/"))
