"""Build a config group's option: a `_target_` class, with arguments checked against its types."""

import functools
import inspect
import pkgutil
from collections.abc import Mapping
from typing import Annotated, Any, Protocol, runtime_checkable

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from galahad.config.credentials import reveal
from galahad.config.habits import unknown_key
from galahad.errors import InputError, describe, explain

Option = dict[str, Any]
"""One resolved YAML file of a config group. Being plain data, it can be saved and sent."""

Count = Annotated[int, Field(ge=0, strict=True)]
PositiveCount = Annotated[int, Field(ge=1, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]

_RULES = ConfigDict(arbitrary_types_allowed=True, extra="allow", protected_namespaces=())


@runtime_checkable
class Closes(Protocol):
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
    """The option's values as its class's annotations ask for them. Builds nothing."""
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
