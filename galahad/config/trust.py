"""What a config from a stranger may set. docs/results.md sums it up.

It is an allow-list: a key that is not listed may have only a value that our own files give it.
"""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from galahad.config import CONF_DIR
from galahad.config.credentials import REFERENCE

_FREE = (
    r"\w+",  # The seed, the repeats and the like. A section is checked key by key.
    r"(choices|thresholds|env|detector|swap|probe|sim)\..+",
    r"task\.(suite|names|trials|as_base)",
    r"revisions\.stage|until\.width",
    r"latency\.(steps|ms|mode)|perturb\.(level|kinds)",
    r"normalizer\.tag",
    r"executor\.(workers|batch|min_batch|retries|timeout|gpus)",
    r"wandb\.(project|group|name|tags|timeout)",
    r"verifier\.(threshold|max_calls|gates\..+|crop\..+)",
    r"(policy\.client|verifier\.backend)\.(timeout|retries|confidence|parameters\..+)",
    r"policy\.(cameras|require|published|observation_params)\..+",
    r"policy\.overrides\.(n_action_steps|num_steps|num_inference_steps|dtype)",
    r"policy\.(name|device|suite|checkpoint_suite|objects|unused_cameras|zero_state|gripper)",
    r"policy\.(timeout|has_memory|server_queue|unnorm_key|state_key|prompt_key|check_\w+)",
    r"policy\.(claim_after|mistakes|glance_step|tier|turns|prompt_suffix|image_size|legible)",
    r"policy\.(orientation_hint|depth_noise|max_seconds|max_tool_calls|keep_views)",
)
FREE = re.compile("|".join(_FREE))
"""Keys that take any value: they name no code, file, download or host."""
DATA_FILE = re.compile(r"(swap|probe|revisions)\.(.+\.)?file|task\.(init_)?folder|policy\.actions")
"""Keys that take a path below the working folder."""
CLASS = re.compile(r"\w+(\.(client|sandbox|backend))?\._target_")
"""The only places for a class, which would otherwise be built wherever it stands."""


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """By dotted key. A list of sections is opened, and any other list is one value."""
    if isinstance(value, list) and any(isinstance(each, Mapping) for each in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from leaves(each, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def is_allowed(key: str, value: Any) -> bool:
    """Whether a stranger may set this leaf of a config."""
    if REFERENCE.search(str(value)):
        return False
    if key.endswith("_target_"):
        return bool(CLASS.fullmatch(key)) and is_shipped(key, value)
    if key.endswith(".api_key_env") and str(value) in os.environ:
        return False
    if key == "policy.program":
        return str(value).isidentifier()  # One of our reference programs, and no file.
    if DATA_FILE.fullmatch(key):
        return not re.search(r"^[/~]|(^|/)\.[^/]", str(value))
    if FREE.fullmatch(key) or value is None:
        return True
    return bool(re.fullmatch(r"[\w.]+", key)) and is_shipped(key, value)


def is_shipped(key: str, value: Any, config_dirs: Sequence[str] = ()) -> bool:
    """Whether a YAML file of the key's group, ours or in `config_dirs`, gives it this value."""
    group, name = key.partition(".")[0], key.rpartition(".")[2]
    found = (_values_in(Path(folder, group))[name] for folder in config_dirs)
    return value in _our_values(group)[name] or any(value in v for v in found)


def _values_in(folder: Path) -> defaultdict[str, list[Any]]:
    values = defaultdict(list)
    for path in folder.rglob("*.yaml"):
        for key, value in leaves(yaml.load(path.read_bytes(), yaml.CSafeLoader)):
            values[key.rpartition(".")[2]].append(value)
    return values


@functools.cache
def _our_values(group: str) -> defaultdict[str, list[Any]]:
    return _values_in(CONF_DIR / group) if group.isidentifier() else defaultdict(list)


def foreign_targets(values: Any) -> list[str]:
    """Each `_target_` in a config that none of our own YAML files names.

    A prefix would prove nothing: galahad.workers.local.subprocess.Popen is a valid path.
    """
    if isinstance(values, list):
        return [target for value in values for target in foreign_targets(value)]
    if not isinstance(values, dict):
        return []
    own = [str(values["_target_"])] if "_target_" in values else []
    return [each for each in own if each not in _own_targets()] + foreign_targets(
        [*values.values()]
    )


@functools.cache
def _own_targets() -> set[str]:
    texts = (path.read_text(encoding="utf-8") for path in CONF_DIR.rglob("*.yaml"))
    return {target for text in texts for target in re.findall(r"_target_: (\S+)", text)}
