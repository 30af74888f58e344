"""Hashes of a user's own classes and of the weights that they are given."""

import functools
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from galahad.config.files import foreign_targets
from galahad.config.options import target_of
from galahad.experiment.named_files import file_hashes, stop_watching
from galahad.records.hashing import hash_file
from galahad.records.moved import names_moved_from

__getattr__ = names_moved_from(__name__)

_OURS = Path(__file__).resolve().parents[1]


def outside_hashes(option: Mapping[str, Any], key: str) -> Iterator[tuple[str, str]]:
    """By module name or dotted key. Call it once the option is built, and its imports have run."""
    stop_watching()
    for name, value in option.items():
        if isinstance(value, Mapping) and "_target_" in value:
            yield from outside_hashes(value, f"{key}.{name}")
    target = target_of(option, key)
    if not foreign_targets({"_target_": option["_target_"]}):
        return
    yield from module_hashes(target.__module__)
    yield from file_hashes(option, key)


def module_hashes(module: str) -> Iterator[tuple[str, str]]:
    for name, file in _modules_beside(module):
        yield name, f"sha256:{hash_file(file)}"


def _modules_beside(module: str) -> Iterator[tuple[str, Path]]:
    """The loaded modules of its own package or, if it isn't installed, of its folder."""
    files = {
        name: str(file)
        for name, loaded in list(sys.modules.items())
        if isinstance(loaded, ModuleType) and (file := vars(loaded).get("__file__"))
    }
    if module in files and Path(files[module]).resolve().is_relative_to(_OURS):
        return
    roots = {name: _import_root(name, file) for name, file in files.items()}
    installed = module in roots and roots[module].name in ("site-packages", "dist-packages")
    for name in sorted(files):
        beside = not installed and roots[name] == roots.get(module)
        related = beside or name.partition(".")[0] == module.partition(".")[0]
        file = Path(files[name]) if related else None
        if file and file.is_file() and not file.resolve().is_relative_to(_OURS):
            yield name, file


@functools.cache
def _import_root(name: str, path: str) -> Path:
    file = Path(path)
    depth = name.count(".") + (file.stem == "__init__")
    return file.parents[min(depth, len(file.parents) - 1)]
