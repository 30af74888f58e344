"""Hashes of a user's own classes, and of the files that their arguments declare."""

import functools
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from galahad.config.options import target_of
from galahad.config.trust import foreign_targets
from galahad.records.hashing import hash_file, hash_value
from galahad.records.run import ROWS, SWEEP
from galahad.records.weights import DECLARING, UNDECLARED

SEVERAL = "sha256:all-"
"""Begins the digest of anything but one file."""

_OURS = Path(__file__).resolve().parents[1]
_OF_A_RUN = {ROWS, SWEEP, ".lock"}


def outside_hashes(option: Mapping[str, Any], key: str) -> Iterator[tuple[str, str]]:
    """By module name or dotted key. Call it once the option is built, and its imports have run."""
    is_foreign = foreign_targets({"_target_": option["_target_"]})
    if is_foreign:
        target = target_of(option, key)
        yield from module_hashes(target.__module__)
        if (stated := getattr(target, "fingerprint", None)) and isinstance(stated, str):
            yield f"{key}.fingerprint", f"sha256:{hash_value(stated)}"
    for name, value in option.items():
        if isinstance(value, Mapping) and "_target_" in value:
            yield from outside_hashes(value, f"{key}.{name}")
        elif is_foreign and (paths := list(_paths(value))):
            # Under the working directory, all sorts of things change.
            is_hashed = name in DECLARING and not any(map(Path.cwd().is_relative_to, paths))
            yield f"{key}.{name}", _digest(paths) if is_hashed else UNDECLARED


def _paths(value: Any) -> Iterator[Path]:
    """The files and folders that an argument names."""
    if isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _paths(each)
    # Unlike pathlib's, these take any text, such as a long prompt.
    elif isinstance(value, str) and os.path.exists(path := os.path.expanduser(value)):  # noqa: PTH110, PTH111
        yield Path(path).resolve()


def _digest(paths: list[Path]) -> str:
    if len(paths) == 1 and paths[0].is_file():
        return f"sha256:{hash_value([hash_file(paths[0])])}"
    contents = [
        {file.relative_to(path).as_posix(): hash_file(file) for file in _files(path)}
        for path in paths
    ]
    return SEVERAL + hash_value(contents)


def _files(path: Path) -> list[Path]:
    """Without hidden files, bytecode, and the run folders that people keep beside checkpoints."""
    files, seen = [path], set()
    for folder, subfolders, names in path.walk(follow_symlinks=True):
        if folder.resolve() in seen or (folder != path and _OF_A_RUN & set(names)):
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        subfolders[:] = sorted(n for n in subfolders if not n.startswith((".", "__pycache__")))
        files += [folder / name for name in names if not name.startswith(".")]
    return [file for file in files if file.is_file()]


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
