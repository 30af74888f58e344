"""Compose a config into plain values, amend a stored one, and explain Hydra's errors."""

import copy
import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import yaml
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from galahad.config import CONF_DIR
from galahad.config.credentials import conceal
from galahad.config.loader import hydra_node, isolated_hydra, loader
from galahad.config.options import Option, unknown_key
from galahad.config.overrides import Overrides, as_arguments, parse, unescaped, without_secret
from galahad.config.settings import GROUPS, RunConfig
from galahad.config.trust import leaves
from galahad.errors import InputError, sweep_advice, unknown
from galahad.records.schema import Launch

GLOBAL_HEADER = (
    "The very first line of an experiment's file must be: # @package _global_\n"
    'If it is, save the file as plain "UTF-8", with no byte-order mark (BOM).'
)


def compose(overrides: Overrides = (), config_dirs: Sequence[str | Path] = ()) -> RunConfig:
    """The checked config of a run with these overrides."""
    values, launch = compose_values(overrides, config_dirs)
    return RunConfig.check(values, launch.config_dirs)


def compose_values(
    overrides: Overrides, config_dirs: Sequence[str | Path] = ()
) -> tuple[dict[str, Any], Launch]:
    """The unchecked values, and what was asked for. A caller's own Hydra app is left as it was."""
    arguments = as_arguments(overrides)
    check_folders(config_dirs)
    parse(arguments)  # For a sweep, Hydra's own refusal would advise --multirun.
    with isolated_hydra(), explained(arguments, config_dirs):
        if config_dirs or re.search(r"\$\\?\{|hydra\.", " ".join(arguments)):
            composed = _compose(arguments, config_dirs)  # What these read may have changed.
        else:
            composed = _compose_once(tuple(arguments), Path.cwd())
        return plain_values(composed), launch_of(composed.hydra)


def check_folders(config_dirs: Sequence[str | Path]) -> None:
    """Refuse `config_dirs` unless it is a list of folders that exist."""
    if isinstance(config_dirs, str | Path):
        raise InputError(f"config_dirs is a list of folders: write [{str(config_dirs)!r}].")
    for folder in config_dirs:
        if not Path(folder).is_dir():
            raise InputError(f"--config-dir {folder} is not a folder.")


def plain_values(composed: DictConfig) -> dict[str, Any]:
    """A composed config as the plain values that RunConfig takes, with secrets concealed."""
    node = hydra_node(composed)
    values = conceal(_resolved_for_suites(composed), OmegaConf.to_container(composed))
    choices = {
        group: name
        for group, name in node.runtime.choices.items()
        if name is not None and not group.startswith("hydra")
    }
    if "experiment" in values:
        raise InputError(GLOBAL_HEADER)
    if absent := [group for group in GROUPS if group not in choices]:
        raise InputError(
            f"A run needs one option of {absent[0]}, so that group can't be removed or be a list."
        )
    for name, path in _users_files(choices, _config_dirs(node)):
        _refuse_shadowed(name, path)
        _refuse_other_bases(path)
    return values | {"choices": choices, "env_overridden": _env_overridden(values, node)}


def typed_overrides(node: Any) -> list[str]:
    """The overrides in a config's `hydra` section, with each `${...}` left unresolved."""
    return cast(list[str], OmegaConf.to_container(node.overrides.task))


def launch_of(node: Any) -> Launch:
    """How a run was asked for, from the `hydra` section of its composed config."""
    return Launch(
        overrides=[without_secret(override) for override in typed_overrides(node)],
        config_dirs=_config_dirs(node),
        working_dir=node.runtime.cwd,
    )


@contextmanager
def explained(overrides: Sequence[str], config_dirs: Sequence[str | Path]) -> Iterator[None]:
    """Turn a failure to compose into one message, with the nearest valid names."""
    try:
        yield
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} needs a value: add {error.full_key}=...") from error
    except MissingConfigException as error:
        _refuse_misnamed(str(error.missing_cfg_file), config_dirs)
        if not error.options:
            raise InputError(str(error).split("\n\nConfig search path")[0]) from error
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        raise unknown(f"option of {group}", name, error.options) from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if re.search(r"Could not override '[\w/]+@experiment\.", str(error)):
            raise InputError(GLOBAL_HEADER) from error
        if mistyped := re.match(r"Could not override '([^']+)'", str(error)):
            keys = _valid_keys(overrides, config_dirs)
            if mistyped[1] not in keys:
                raise unknown_key(mistyped[1], keys) from error
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise InputError(f"{error}{cause}") from error
    except RecursionError as error:
        raise InputError("The config is nested too deeply, or includes itself.") from error
    except UnicodeDecodeError as error:
        for path in (path for folder in config_dirs for path in Path(folder).rglob("*.yaml")):
            if path.is_file() and error.object in path.read_bytes():
                raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        raise
    except ValueError as error:
        if not str(error).startswith("Config group override must be"):
            raise
        raise InputError("A group takes the name of an option, never null or a number.") from error


def _compose(overrides: Sequence[str], config_dirs: Sequence[str | Path]) -> DictConfig:
    with isolated_hydra():
        return loader(config_dirs).load_configuration("config", list(overrides), RunMode.RUN)


@functools.lru_cache(maxsize=8)
def _compose_once(overrides: tuple[str, ...], working_dir: Path) -> DictConfig:
    """Compose with a cache. Hydra takes 0.2 s, which each warm evaluation would pay."""
    return _compose(overrides, ())


def _resolved(composed: DictConfig) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if OmegaConf.is_config(value):
            return OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        return value

    return {str(key): plain(composed[key]) for key in composed if key != "hydra"}


def _resolved_for_suites(composed: DictConfig) -> dict[str, Any]:
    """Refuses a list in `task.suite` if another key follows it, as ckpt/${task.suite} does."""
    suites = OmegaConf.select(composed, "task.suite")
    if not (OmegaConf.is_list(suites) and suites and all(type(each) is str for each in suites)):
        return _resolved(composed)
    names, alone, each_alone = list(suites), copy.deepcopy(composed), []
    for name in names:
        with read_write(alone):
            alone.task.suite = name
        each_alone.append(_resolved(alone))
    first, *others = (dict(leaves(values)) for values in each_alone)
    if not others:
        return each_alone[0]
    for key in dict.fromkeys(key for each in (first, *others) for key in each):
        values = [each.get(key) for each in (first, *others)]
        repeats_it = key in ("task.suite", "policy.suite") and values == names
        if values.count(values[0]) < len(names) and not (repeats_it or key.startswith("wandb.")):
            raise InputError(
                f"{key} depends on task.suite, and one run has one value of it for all of its "
                f"{len(names)} suites. {sweep_advice(names)}"
            )
    return _resolved(composed)


def _valid_keys(overrides: Sequence[str], config_dirs: Sequence[str | Path]) -> list[str]:
    """The keys that exist under the options that these overrides choose, a sweep's first ones."""
    groups = {path.name for path in CONF_DIR.iterdir() if path.is_dir()} - {"hydra"}
    chosen = [each.split(",")[0] for each in overrides if each.partition("=")[0] in groups]
    try:
        composed = OmegaConf.to_container(_compose(chosen, config_dirs))
    except HydraException:
        composed = OmegaConf.to_container(_compose([], config_dirs))
    own = {key: value for key, value in cast(dict[str, Any], composed).items() if key != "hydra"}
    return [*groups, *dotted_keys(own)]


def dotted_keys(values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from dotted_keys(value, f"{prefix}{key}.")
        elif key != "_target_":
            yield f"{prefix}{key}"


def _config_dirs(node: Any) -> list[str]:
    sources = (source for source in node.runtime.config_sources if source.schema == "file")
    return [source.path for source in sources if Path(source.path) != CONF_DIR]


def _refuse_misnamed(option: str, config_dirs: Sequence[str | Path]) -> None:
    for folder in config_dirs:
        for suffix in (".yml", ".YAML", ".YML", ".yaml.txt"):
            if (path := Path(folder, option + suffix)).is_file():
                raise InputError(f"Hydra reads only files that end in .yaml. Rename {path}.")


def _users_files(choices: dict[str, str], config_dirs: list[str]) -> Iterator[tuple[str, Path]]:
    for name in (f"{group.partition('@')[0]}/{option}.yaml" for group, option in choices.items()):
        paths = (Path(folder) / name for folder in config_dirs)
        yield from ((name, path) for path in paths if path.is_file())


def _refuse_shadowed(name: str, path: Path) -> None:
    """Refuse a user's file that is named like one of ours, which Hydra would ignore."""
    if (CONF_DIR / name).is_file():
        raise InputError(
            f"{path} would be ignored, because galahad has its own {name}. Rename yours."
        )


def _refuse_other_bases(path: Path) -> None:
    """Refuse numbers that YAML reads as octal or base 60: `trials: [025]` is row 21."""
    for token in yaml.scan(path.read_bytes()):
        if not (isinstance(token, yaml.ScalarToken) and token.plain):
            continue
        if re.fullmatch(r"[-+]?(0+[1-7][0-7]+|[1-9]\d*(:[0-5]?\d)+)", token.value):
            raise InputError(
                f"{path}, line {token.start_mark.line + 1}: YAML reads {token.value} as "
                f"{yaml.safe_load(token.value)}. Write a plain decimal number, or quote it as text."
            )


def _env_overridden(values: dict[str, Any], node: Any) -> list[str]:
    """Keys that were typed, or that another file changed from the contract's own."""
    typed = re.findall(r"^\+*env\.(\w+)", "\n".join(typed_overrides(node)), re.M)
    folders = [CONF_DIR, *map(Path, _config_dirs(node))]
    paths = (folder / f"env/{node.runtime.choices.env}.yaml" for folder in folders)
    own: Any = next((yaml.safe_load(path.read_bytes()) for path in paths if path.is_file()), {})
    changed = [key for key, value in values["env"].items() if own.get(key, value) != value]
    return sorted({*typed, *changed})


def amend(
    values: dict[str, Any],
    overrides: Overrides,
    config_dirs: Sequence[str] = (),
    only: Sequence[str] | None = None,
) -> dict[str, Any]:
    """A copy of a resolved config, with command-line overrides applied.

    With `only`, an override outside those keys or sections is refused.
    """
    values, arguments = copy.deepcopy(values), as_arguments(overrides)
    parsed = parse(arguments)
    for override in parsed:
        key = override.key_or_group
        if override.is_delete():
            raise InputError(f"{override.input_line}: give one value for {key}.")
        if only is not None and not any(f"{key}.".startswith(f"{each}.") for each in only):
            raise InputError(f"{key} can't be changed here. These can: {', '.join(only)}.")

    # A policy checks its checkpoint against `policy.suite`, which must stay the run's.
    before = values["task"]["suite"]
    asked = [unescaped(each.value()) for each in parsed if each.key_or_group == "task.suite"]
    suite = asked[-1] if asked else before
    if values["policy"].get("suite") == before:
        values["policy"]["suite"] = suite
    for group in (each.key_or_group for each in parsed if each.key_or_group in GROUPS):
        own = [
            each
            for each in arguments
            if each.lstrip("+").startswith((f"{group}=", f"{group}.", f"{group}/"))
        ]
        fresh, _ = compose_values([*own, *as_arguments({"task.suite": suite})], config_dirs)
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
    """The keys that stay when a group's option is replaced, such as a swap's step."""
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
