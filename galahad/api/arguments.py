"""What the API's functions do alike with a caller's paths, overrides, policy and process."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.config.command_line import sweep_of
from galahad.config.compose import compose_values
from galahad.config.overrides import as_arguments
from galahad.errors import InputError
from galahad.policies.adapting import AnyPolicy, as_policy
from galahad.policies.in_memory import name_of
from galahad.policies.loaded import LoadedPolicy
from galahad.policies.process_state import save_generators
from galahad.policies.wrapping import loaded_in
from galahad.records.run import read_sweep
from galahad.records.schema import Launch
from galahad.records.weights import IN_MEMORY

AnyPath = str | PathLike[str]
FOLDER_KEYS = ("hydra.run.dir=", "hydra.sweep.dir=")


def absolute(path: AnyPath) -> Path:
    """So that it still means the same after the caller has changed its working directory."""
    return Path(path).expanduser().absolute()


def new_folder(out: AnyPath | None, overrides: Sequence[str], base: str = "outputs") -> Path:
    """`out`, else the folder that the overrides name, else a new one in `base`."""
    named = [each.partition("=")[2] for each in overrides if each.startswith(FOLDER_KEYS)]
    stamp = datetime.now().strftime("%Y-%m-%d/%H-%M-%S-%f")
    return absolute(out or (named[-1].strip("'\"") if named else Path(base, stamp)))


def check_links(folder: Path) -> None:
    """A sweep's job on a disk that isn't mounted must not pass for one that never started."""
    sweep = read_sweep(folder)
    for path in (folder / job.folder for job in (sweep.jobs if sweep else ())):
        if path.is_symlink() and not path.exists():
            raise InputError(
                f"{path} is a link to {path.readlink()}, which is missing. Bring that back, or "
                "remove the link to treat the job as never started."
            )


def without_wandb(arguments: list[str]) -> list[str]:
    """From Python, W&B is on only if an override speaks of it."""
    asked = any(is_about("wandb", each) for each in arguments)
    return arguments if asked else ["wandb=disabled", *arguments]


def is_about(group: str, argument: str) -> bool:
    """Whether the override chooses or changes an option of that config group."""
    return argument.lstrip("+~").startswith((f"{group}=", f"{group}.", f"{group}/"))


def refuse_sweep(
    policy: AnyPolicy | None, arguments: list[str], config_dirs: Sequence[AnyPath]
) -> None:
    """Composed as one run, an experiment that is a sweep would silently lose what it varies."""
    if not any(is_about("experiment", each) for each in arguments):
        return
    if policy is not None:  # It takes the place of the policies that the experiment lists.
        arguments = [*arguments, f"policy={policy if isinstance(policy, str) else 'in_memory'}"]
    sweep = sweep_of(arguments, [absolute(each) for each in config_dirs], multirun=False)
    if sweep and len(sweep.jobs) > 1:
        raise InputError(
            f"That experiment is a sweep of {len(sweep.jobs)} jobs, and this call plays one. "
            f"Choose it by adding overrides, such as {' '.join(sweep.jobs[-1].launch.swept)}. "
            "The galahad command runs them all."
        )


def compose_with_policy(
    policy: AnyPolicy | None, arguments: list[str], config_dirs: Sequence[AnyPath]
) -> tuple[dict[str, Any], Launch]:
    """The config of a run of `policy`. An object goes by the name of its class or function."""
    folders = [absolute(each) for each in config_dirs]
    if policy is None:
        return compose_values(arguments, folders)
    is_option = isinstance(policy, str)
    for each in arguments:
        if each.lstrip("+").startswith("policy=") or (is_about("policy", each) and not is_option):
            raise InputError(f"A policy is given, so the override {each} has nothing to set.")
    if is_option:
        return compose_values([*as_arguments({"policy": policy}), *arguments], folders)
    as_policy(policy)  # Refuses what can't be one.
    if loaded := loaded_in(policy):
        return _compose_with_loaded(policy, loaded, arguments, folders)
    values, launch = compose_values(arguments, folders)
    return with_policy(values, policy), launch


def _compose_with_loaded(
    policy: object, loaded: LoadedPolicy, arguments: list[str], folders: list[Path]
) -> tuple[dict[str, Any], Launch]:
    for each in (each for each in arguments if is_about("normalizer", each)):
        raise InputError(f"The policy is loaded already. Give {each} to load_policy.")
    folders = list(dict.fromkeys([*map(Path, loaded.config_dirs), *folders]))
    values, launch = compose_values([*loaded.arguments, *arguments], folders)
    return with_policy(values, policy), launch


def was_in_memory(config: Mapping[str, Any]) -> bool:
    return bool(config["policy"].get("_target_") == IN_MEMORY)


def with_policy(config: dict[str, Any], policy: object) -> dict[str, Any]:
    """`config` with an object for its policy. One that had an object keeps its label and ids."""
    option = {"_target_": IN_MEMORY, "name": name_of(policy)}
    own_label = option["name"].rpartition(".")[2].strip("<>")
    own_label = policy.name if isinstance(policy, LoadedPolicy) else own_label
    label = config["choices"]["policy"] if was_in_memory(config) else own_label
    return config | {"policy": option, "choices": config["choices"] | {"policy": label}}


@contextmanager
def as_guest(quiet: bool = False) -> Iterator[None]:
    """Leave the caller's process as it was found, however the call ends. `quiet` silences it.

    Inside, a run may export a secret, extend `sys.path`, change folder and seed generators.
    """
    environment, path, folder = dict(os.environ), list(sys.path), Path.cwd()
    restore_generators = save_generators()
    try:
        with terminal.silenced(quiet):
            yield
    finally:
        restore_generators()
        _restore_environment(environment)
        sys.path[:] = path
        os.chdir(folder)


def _restore_environment(environment: Mapping[str, str]) -> None:
    """Never emptied on the way, since the caller's other threads may be reading it."""
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update({k: value for k, value in environment.items() if os.environ.get(k) != value})
