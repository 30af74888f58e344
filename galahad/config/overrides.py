"""Let text reach the config as it was typed, where Hydra's grammar would split or refuse it."""

import os
import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from galahad.config.credentials import is_secret

TEXT_KEY = re.compile(r"(^|\.)(instruction|prompt_suffix|sentence)$")
OVERRIDE = re.compile(r"(?P<key>\+{0,2}[A-Za-z_][\w./@]*)=(?P<value>.+)", re.S)
QUOTED = r"""\s*("([^"\\]|\\.)*"|'([^'\\]|\\.)*')\s*"""
QUOTED_VALUES = re.compile(rf"{QUOTED}(,{QUOTED})*", re.S)


def protect(argument: str) -> str:
    """Quote the value of an override if it is a sentence, a path with a comma, or unparsable.

    Values that are already quoted for Hydra stay as they are, so `"a","b"` still sweeps.
    """
    match = OVERRIDE.fullmatch(argument)
    if match is None or match["value"] == "null" or QUOTED_VALUES.fullmatch(match["value"]):
        return argument
    key, value = match["key"], match["value"]
    if TEXT_KEY.search(key):
        # Doubling the backslashes before an interpolation, and adding one, makes it plain text.
        value = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    elif _parses(argument) and not _is_path_with_comma(key, value):
        return argument
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"


def without_secret(override: str) -> str:
    key, _, value = override.partition("=")
    keys = [key.lstrip("+"), *re.findall(r"[{,]\s*([\w.-]+)\s*:", value)]  # A dict's too.
    return f"{key}=..." if any(is_secret(each, value) for each in keys) else override


def _is_path_with_comma(key: str, value: str) -> bool:
    is_output_folder = key in ("hydra.run.dir", "hydra.sweep.dir")
    return "," in value and (is_output_folder or os.path.exists(value))  # noqa: PTH110


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException:
        return False
    return True
