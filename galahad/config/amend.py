"""Apply command-line overrides to a config that was resolved earlier."""

import copy
from collections.abc import Sequence
from typing import Any

from galahad.config.compose import compose_values, dotted_keys
from galahad.config.credentials import conceal
from galahad.config.habits import unknown_key
from galahad.config.options import Option
from galahad.config.overrides import Overrides, as_arguments, parse, unescaped
from galahad.config.settings import GROUPS
from galahad.errors import InputError


def amend(
    values: dict[str, Any],
    overrides: Overrides,
    config_dirs: Sequence[str] = (),
    only: Sequence[str] | None = None,
) -> dict[str, Any]:
    """A copy of `values`. With `only`, an override outside those keys or sections is refused."""
    values, arguments = copy.deepcopy(values), as_arguments(overrides)
    parsed = parse(arguments)
    for override in parsed:
        key = override.key_or_group
        if override.is_delete():
            raise InputError(f"{override.input_line}: give one value for {key}.")
        if only is not None and not any(f"{key}.".startswith(f"{each}.") for each in only):
            raise InputError(f"{key} can't be changed here. These can: {', '.join(only)}.")

    for group in (each.key_or_group for each in parsed if each.key_or_group in GROUPS):
        own = [
            each
            for each in arguments
            if each.lstrip("+").startswith((f"{group}=", f"{group}.", f"{group}/"))
        ]
        fresh, _ = compose_values(own, config_dirs)
        values[group] = fresh[group] | _carried_over(values, group, fresh[group])
        values["choices"][group] = fresh["choices"][group]
    for override in parsed:
        if override.key_or_group not in GROUPS and "/" not in override.key_or_group:
            _set(
                values,
                override.key_or_group,
                unescaped(override.value()),
                may_add=override.is_add() or override.is_force_add(),
            )
    return conceal(values, values)


def _carried_over(values: dict[str, Any], group: str, option: Option) -> Option:
    """What another option of a group keeps: a placebo's step is the swap's, for example."""
    keys = {"swap": values["swap"], "env": values.get("env_overridden", [])}.get(group, [])
    return {key: values[group][key] for key in keys if key in option and key != "_target_"}


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), each) for key, each in new.items()}
    return new


def _set(values: dict[str, Any], key: str, value: Any, may_add: bool) -> None:
    *path, name = key.split(".")
    section: Any = values
    for part in path:
        section = section.get(part) if isinstance(section, dict) else None
    if not isinstance(section, dict) or not (may_add or name in section):
        raise unknown_key(key, [*GROUPS, *dotted_keys(values)])
    if isinstance(value, dict) and isinstance(section.get(name), dict):  # Merged, as by Hydra.
        value = _merged(section[name], value)
    section[name] = value
    if path == ["env"]:
        values["env_overridden"] = sorted({*values.get("env_overridden", []), name})
