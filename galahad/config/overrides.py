"""From what a user typed, or gave in Python, to overrides that Hydra reads as they were meant."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from hydra._internal.grammar.utils import escape_special_characters
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import MISSING, Container, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from galahad.config.credentials import conceal, is_secret
from galahad.errors import InputError

type Overrides = Mapping[str, Any] | Sequence[str]
"""Python values by key, as {"task.names": ["milk"]}, or the command line's strings."""

TEXT_KEY = re.compile(r"(^|\.)(instruction|prompt_suffix|sentence)$")
OVERRIDE = re.compile(r"(?P<key>\+{0,2}[A-Za-z_][\w./@]*)=(?P<value>.+)", re.S)
QUOTED = r"""\s*("([^"\\]|\\.)*"|'([^'\\]|\\.)*')\s*"""
QUOTED_VALUES = re.compile(rf"{QUOTED}(,{QUOTED})*", re.S)
QUESTION_MARKS = "${oc.select:_,???}"  # The text ???, which alone means "missing" to Hydra.
BARE_WORD = re.compile(r"(?!(null|true|false|inf|nan)$)[a-z_/][\w./-]*", re.I | re.A)


def as_arguments(overrides: Overrides) -> list[str]:
    """The command line's strings that mean `overrides`. A mapping's text is never interpreted."""
    overrides = _plain(overrides)
    if isinstance(overrides, Mapping):
        return [protect(_argument(key, value)) for key, value in _dotted(overrides)]
    if isinstance(overrides, list) and all(isinstance(each, str) for each in overrides):
        return [protect(each) for each in overrides]
    given = "one string" if isinstance(overrides, str) else f"this {type(overrides).__name__}"
    raise InputError(
        'Overrides are a mapping, such as {"swap.step": 20}, or a list of strings, such as '
        f'["swap.step=20"], not {given}.'
    )


def key_group(argument: str) -> str:
    """The first part of an override's key, such as "policy" for +policy.require.type=act."""
    return re.split(r"[=./@]", argument.lstrip("+~"))[0]


def parse(arguments: list[str], may_sweep: bool = False) -> list[Override]:
    """Parse overrides, which must each give one value unless they `may_sweep`."""
    parsed = []
    for argument in arguments:
        try:
            override = OverridesParser.create().parse_override(argument)
        except HydraException as error:
            shown = without_secret(argument)
            raise InputError(f"{shown!r} is not an override such as KEY=VALUE.") from error
        if override.is_sweep_override() and not may_sweep:
            raise InputError(
                f"{without_secret(argument)} is a sweep, which only `galahad -m` "
                f"runs: give one value for {override.key_or_group}. A list is written [a,b], "
                "and text with a comma goes in quotes."
            )
        parsed.append(override)
    return parsed


def protect(argument: str) -> str:
    """Quote the value of an override if it is a sentence, a path with a comma, or unparsable.

    Values that are already quoted for Hydra stay as they are, so `"a","b"` still sweeps.
    """
    if re.search("[\ud800-\udfff]", argument) and not argument.startswith("hydra."):
        raise InputError(
            f"{without_secret(argument)!a} is not UTF-8 text, so no record can hold it."
        )
    match = OVERRIDE.fullmatch(argument)
    if match is None or match["value"] == "null" or QUOTED_VALUES.fullmatch(match["value"]):
        return argument
    key, value = match["key"], match["value"]
    if TEXT_KEY.search(key):
        return f"{key}={_quoted(_escaped(value))}"
    if _parses(argument) and not _is_path_with_comma(key, value):
        return argument
    return f"{key}={_quoted(value)}"


def unescaped(value: Any) -> Any:
    """Text as it was before `as_arguments` shielded each `${` in it from being resolved."""
    if isinstance(value, dict):
        return {key: unescaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [unescaped(each) for each in value]
    if value == QUESTION_MARKS:
        return MISSING
    return re.sub(r"(\\*)\1\\\$\{", r"\1${", value) if isinstance(value, str) else value


def without_secret(override: str) -> str:
    """The override, with its value replaced by dots if that holds a secret."""
    key, _, value = override.partition("=")
    keys = [key.lstrip("+"), *re.findall(r"[{,]\s*([\w.-]+)\s*:", value)]  # A dict's too.
    return f"{key}=..." if any(is_secret(each, value) for each in keys) else override


def with_references(argument: str) -> str:
    """The override with its secrets moved to the environment, as Hydra saves its text."""
    if without_secret(argument) == argument or "${" in argument or not _parses(argument):
        return argument
    override = OverridesParser.create().parse_override(argument)
    key = override.key_or_group
    if override.is_sweep_override():
        values = [parse([f"key={each}"])[0].value() for each in override.sweep_string_iterator()]
    else:
        values = [override.value()]
    written = (_written(conceal({key: each}, None)[key], key) for each in values)
    return f"{argument.partition('=')[0]}={','.join(written)}".replace(r"\${oc.env:", "${oc.env:")


def _plain(value: Any) -> Any:
    """`value` in the types that YAML has, where it has an equal among them."""
    if isinstance(value, Container):
        try:
            value = OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        except OmegaConfBaseException as error:
            raise InputError(f"The overrides can't be resolved: {error}") from error
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_plain(each) for each in value]
    return value


def _dotted(overrides: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """Open each section, since Hydra would take `swap={step:20}` for the name of an option."""
    for key, value in overrides.items():
        if isinstance(value, dict) and "." not in str(key):
            for name, each in value.items():
                bare = str(name).lstrip("+")
                yield f"{str(name).removesuffix(bare)}{key}.{bare}", each
        else:
            yield str(key), value


def _argument(key: str, value: Any) -> str:
    if "=" in key or not _parses(f"{key}=0"):
        raise InputError(f"{key!r} is not a key of the config, such as 'swap.step'.")
    if TEXT_KEY.search(key) and isinstance(value, list | dict):
        raise InputError(f"{key} takes one text, not a {type(value).__name__}.")
    return f"{key}={_written(value, key)}"


def _written(value: Any, key: str) -> str:
    """A plain value in Hydra's grammar. `key` is its place, for a refusal."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int():
            return str(int(value))
        case float():
            return str(float(value))
        case str():
            text = str.__str__(value)  # Of an enum's member, the value rather than the name.
            return text if BARE_WORD.fullmatch(text) else _quoted(_escaped(text))
        case list():
            return f"[{','.join(_written(each, key) for each in value)}]"
        case dict():
            items = (f"{_name(name, key)}:{_written(each, key)}" for name, each in value.items())
            return f"{{{','.join(items)}}}"
    raise InputError(
        f"{key} can't be a {type(value).__name__}. A config holds only text, numbers, booleans, "
        "None, paths, and lists and dicts of those."
    )


def _name(name: Any, key: str) -> str:
    """A dict's key, which Hydra's grammar can't quote."""
    written = escape_special_characters(str(name))
    trial = f"key={{{written}:0}}"
    if not _parses(trial) or parse([trial])[0].value() != {name: 0}:
        raise InputError(f"An override can't hold the key {name!r} of {key}. Use a YAML file.")
    return written


def _escaped(text: str) -> str:
    """Doubling the backslashes before an interpolation, and adding one, makes it plain text."""
    return QUESTION_MARKS if text == MISSING else re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _is_path_with_comma(key: str, value: str) -> bool:
    is_output_folder = key in ("hydra.run.dir", "hydra.sweep.dir")
    return "," in value and (is_output_folder or os.path.exists(value))  # noqa: PTH110


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except (HydraException, RecursionError):
        return False
    return True
