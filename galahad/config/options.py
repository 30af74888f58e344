"""Check and build a config group's option from its `_target_`, and explain an unknown key."""

import functools
import inspect
import pkgutil
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Protocol, runtime_checkable

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from galahad.config import CONF_DIR
from galahad.config.credentials import reveal
from galahad.errors import InputError, describe, explain, unknown

Option = dict[str, Any]
"""One resolved YAML file of a config group. Being plain data, it can be saved and sent."""

Count = Annotated[int, Field(ge=0, strict=True)]
PositiveCount = Annotated[int, Field(ge=1, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]

_RULES = ConfigDict(arbitrary_types_allowed=True, extra="allow", protected_namespaces=())

LEROBOT_KEYS = {
    "env.camera_name_mapping": "policy.cameras.agentview and policy.cameras.wrist",
    "env.control_mode": "env.control, which is delta or absolute",
    "env.episode_length": "env.max_steps",
    "env.max_parallel_tasks": "executor.workers",
    "env.observation_height": "env.render_size",
    "env.observation_width": "env.render_size",
    "env.task": "task.suite",
    "env.task_ids": "task.names, with names or parts of them",
    "env.type": "no key, since the simulator is always LIBERO",
    "eval": "task.trials for eval.n_episodes, and executor.batch for eval.batch_size",
    "eval.batch_size": "executor.batch",
    "eval.n_episodes": "task.trials, which also counts for each task",
    "eval.use_async_envs": "executor.workers",
    "job_name": "arm",
    "output_dir": "hydra.run.dir",
    "policy.empty_cameras": "+policy.overrides.empty_cameras",
    "policy.n_action_steps": "env.chunk_size, or +policy.overrides.n_action_steps",
    "policy.pretrained_path": "policy=lerobot policy.path",
    "policy.pretrained_revision": "policy.path=OWNER/NAME@REVISION",
    "policy.type": "policy=lerobot, which reads the type from the checkpoint",
    "policy.use_amp": "+policy.overrides.use_amp",
    "rename_map": "policy.cameras.agentview and policy.cameras.wrist",
}


@runtime_checkable
class Closes(Protocol):
    """An option that holds something to release."""

    def close(self) -> None:
        """Called when whoever built it stops, such as a worker."""


def target_of(option: Mapping[str, Any], key: str) -> Any:
    """Import the class that an option names. `key` is the option's place in the config."""
    if "_target_" not in option:
        raise InputError(f"{key} has no _target_. Its YAML file must name the class to build.")
    try:
        return pkgutil.resolve_name(option["_target_"])
    except Exception as error:  # A user's module may fail in any way as it is imported.
        raise InputError(
            f"{key}._target_={option['_target_']} can't be imported: {describe(error)}"
        ) from error


def checked_arguments(option: Mapping[str, Any], key: str) -> dict[str, Any]:
    """An option's arguments, validated by its class's annotations. It builds nothing."""
    target = target_of(option, key)
    given = {name: value for name, value in option.items() if name != "_target_"}
    nested = frozenset(name for name, value in given.items() if _is_option(value))
    for name in nested:
        checked_arguments(given[name], f"{key}.{name}")
    model, names = _arguments_of(target, nested)
    for name in given.keys() - (given if names is None else names):
        raise unknown_key(f"{key}.{name}", (f"{key}.{each}" for each in names or ()))
    try:
        checked = model.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error, key)) from error
    return {name: getattr(checked, f"argument_{name}", value) for name, value in given.items()}


@functools.cache
def _arguments_of(target: Any, nested: frozenset[str]) -> tuple[type[BaseModel], list[str] | None]:
    """A model of what `target` takes, and the names that it takes, or None if it takes any."""
    parameters = inspect.signature(target, eval_str=True).parameters.values()
    named = [
        each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]
    # Fields go by alias, since a parameter may share its name with a member of BaseModel.
    fields: dict[str, Any] = {
        f"argument_{each.name}": (
            Any if each.annotation is each.empty or each.name in nested else each.annotation,
            Field(... if each.default is each.empty else None, alias=each.name),
        )
        for each in named
    }
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    names = None if takes_any else [each.name for each in named]
    return create_model("Arguments", __config__=_RULES, **fields), names


def build(option: Mapping[str, Any], key: str) -> Any:
    """Build an option, after building any option that is nested directly in it."""
    nested = {
        name: build(value, f"{key}.{name}") for name, value in option.items() if _is_option(value)
    }
    return target_of(option, key)(**checked_arguments({**reveal(option, key), **nested}, key))


def _is_option(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value


def refuse_lerobots_flags(arguments: Iterable[str]) -> None:
    """Refuse `lerobot-eval`'s flags, such as `--policy.path=...`, and name our key."""
    for flag in (each.partition("=")[0] for each in arguments if each.startswith("--")):
        if (key := flag[2:]) in LEROBOT_KEYS:
            raise unknown_key(key, ())
        if key.startswith(("policy.", "env.", "eval.")):
            raise InputError(f"Unknown flag: {flag}. Keys are written without dashes: {key}=...")


def unknown_key(key: str, keys: Iterable[str]) -> InputError:
    """The error for a key that is not among `keys`."""
    if key in LEROBOT_KEYS:
        return InputError(
            f"Unknown key: {key!r}. That is lerobot's; galahad has {LEROBOT_KEYS[key]}."
        )
    group, _, name = key.partition(".")
    if group == "swap" and (options := _swaps_with(name)):
        return InputError(
            f"{key} is not a key of the chosen `swap` option. Add {' or '.join(options)}."
        )
    return unknown("key", key, keys)


def _swaps_with(name: str) -> list[str]:
    paths = sorted((CONF_DIR / "swap").glob("*.yaml"))
    return [f"swap={path.stem}" for path in paths if name in yaml.safe_load(path.read_text())]
