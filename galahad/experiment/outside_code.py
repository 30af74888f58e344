"""Hashes of a user's own classes and of the weights that they are given."""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from galahad.config.options import target_of
from galahad.records.hashing import hash_file, hash_value

# Other arguments may name files that the class writes, whose hash would never be the same twice.
WEIGHTS_KEY = re.compile(r"^path$|weights|checkpoint|ckpt|model")
WEIGHTS_SUFFIXES = {
    ".bin",
    ".ckpt",
    ".h5",
    ".npy",
    ".npz",
    ".onnx",
    ".pkl",
    ".pt",
    ".pth",
    ".safetensors",
}


def outside_hashes(option: Mapping[str, Any], key: str) -> Iterator[tuple[str, str]]:
    """By module name or dotted key. Call it once the option is built, and its imports have run."""
    for name, value in option.items():
        if isinstance(value, Mapping) and "_target_" in value:
            yield from outside_hashes(value, f"{key}.{name}")
    module = target_of(option, key).__module__
    if module.startswith("galahad."):
        return
    for name, file in _modules_beside(module):
        yield name, f"sha256:{hash_file(file)}"
    for name, value in option.items():
        if isinstance(value, str) and WEIGHTS_KEY.search(name) and (files := _weights(value)):
            yield f"{key}.{name}", f"sha256:{hash_value([hash_file(file) for file in files])}"


def _modules_beside(module: str) -> Iterator[tuple[str, Path]]:
    """The loaded modules of its own package or, if it isn't installed, of its folder."""
    files = {
        name: Path(file)
        for name, loaded in list(sys.modules.items())
        if (file := getattr(loaded, "__dict__", {}).get("__file__"))
    }
    roots = {name: _import_root(name, file) for name, file in files.items()}
    installed = module in roots and roots[module].name in ("site-packages", "dist-packages")
    for name in sorted(files):
        package = name.partition(".")[0]
        beside = not installed and package != "galahad" and roots[name] == roots.get(module)
        if (beside or package == module.partition(".")[0]) and files[name].is_file():
            yield name, files[name]


def _import_root(name: str, file: Path) -> Path:
    depth = name.count(".") + (file.stem == "__init__")
    return file.parents[min(depth, len(file.parents) - 1)]


def _weights(value: str) -> list[Path]:
    path = Path(value).expanduser()
    files = sorted(path.rglob("*")) if value and path.is_dir() else [path]
    return [file for file in files if file.suffix in WEIGHTS_SUFFIXES and file.is_file()]
