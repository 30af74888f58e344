"""Hashes of the files that the arguments of a user's class name: its weights, but not its logs."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from galahad.config.files import foreign_targets
from galahad.records.hashing import hash_file, hash_value
from galahad.records.run import ROWS
from galahad.records.sweep import SWEEP

# Format 1 hashed only files with these suffixes under these keys. They keep a digest of their own,
# which all other files follow after MORE, so that its runs can still be checked.
WEIGHTS_KEY = re.compile(r"^path$|weights|checkpoint|ckpt|model")
WEIGHTS_SUFFIXES = {
    *(".bin", ".ckpt", ".h5", ".npy", ".npz"),
    *(".onnx", ".pkl", ".pt", ".pth", ".safetensors"),
}
MORE = "+"

# Python sees neither what a native library opens, nor what a class opens in its first episode.
# Of such files, these names decide.
_PATH_KEY = re.compile(r"(^|\.)paths?$")
_INPUT_KEY = re.compile(r"weight|checkpoint|ckpt|model|param|pretrained|adapter|lora")
_MODEL_FILE = re.compile(
    r"\.(ckpt|engine|eqx|gguf|keras|msgpack|onnx|pb|pt|pt2|pth|safetensors|tflite)$"
    r"|^(_CHECKPOINT_METADATA|_METADATA|manifest\.ocdbt)$"
)
_OUTPUT_NAME = re.compile(
    r"(^|[_./-])(log|logfile|logdir|out|outdir|output|stdout|stderr|dump|save|cache|tmp|debug"
    r"|video|result|wandb|tensorboard|pycache)s?($|[_./-])",
    re.IGNORECASE,
)
_OUTPUT_SUFFIXES = {
    *(".csv", ".err", ".gif", ".html", ".jpg", ".json", ".jsonl"),
    *(".lock", ".md", ".mp4", ".png", ".txt"),
}


class _Opened:
    """Which of the watched files this process has opened through Python, and how."""

    def __init__(self) -> None:
        self.roots: tuple[str, ...] = ()
        self.read: set[Path] = set()
        self.written: set[Path] = set()
        self.hooked = False

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self.roots and not isinstance(arguments[0], int):
            file = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
            if f"{file}{os.sep}".startswith(self.roots):
                writes = arguments[2] & (os.O_WRONLY | os.O_RDWR)
                (self.written if writes else self.read).add(Path(file))


_opened = _Opened()


def watch(options: Sequence[Mapping[str, Any]]) -> None:
    """Note from now on what is opened of the files that these options' arguments name."""
    foreign = [option for option in options if foreign_targets(option)]
    paths = [_path(text) for text in _texts(foreign)]
    names = {str(each) for path in paths for each in (path, os.path.realpath(path))}
    _opened.roots = tuple(name.rstrip(os.sep) + os.sep for name in names)
    _opened.read, _opened.written = set(), set()
    if paths and not _opened.hooked:
        sys.addaudithook(_opened.hear)
        _opened.hooked = True


def file_hashes(option: Mapping[str, Any], key: str) -> Iterator[tuple[str, str]]:
    """By dotted key, for each argument that names something which the class may load."""
    for name, value in _arguments(option, key):
        if digest := _digest(value, name.removeprefix(f"{key}.")):
            yield name, digest


def stop_watching() -> None:
    """What was noted is kept. Our own hashing must not pass for the class's reading."""
    _opened.roots = ()


def is_wider(now: Any, then: Any) -> bool:
    """Whether `now` is a digest that covers files which format 1 left out of `then`."""
    both = isinstance(now, str) and isinstance(then, str) and then.startswith("sha256:")
    return both and MORE in now and MORE not in then


def _arguments(values: Mapping[str, Any], key: str) -> Iterator[tuple[str, Any]]:
    """Each value by dotted key, but for those of a nested option, which has its own class."""
    for name, value in values.items():
        if not isinstance(value, Mapping):
            yield f"{key}.{name}", value
        elif "_target_" not in value:
            yield from _arguments(value, f"{key}.{name}")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value and "\0" not in value:
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def _path(text: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111


def _digest(value: Any, argument: str) -> str | None:
    """Of the files that one argument names, or None if it names none that the class may load."""
    paths = [path for path in map(_path, _texts(value)) if os.path.exists(path)]  # noqa: PTH110
    first = []
    if paths and isinstance(value, str) and "." not in argument and WEIGHTS_KEY.search(argument):
        files = _files(paths[0], follow_links=False)
        first = [file for file in files if file.suffix in WEIGHTS_SUFFIXES and not _written(file)]
    inputs = [
        (file.relative_to(path).as_posix(), file)
        for path in paths
        for file in sorted({*_read(path), *_presumed(path, argument)})
        if not _written(file)
    ]
    if not first and not inputs:
        return None
    hashes = {file: hash_file(file) for file in {*first, *(file for _, file in inputs)}}
    digest = f"sha256:{hash_value([hashes[file] for file in first])}"
    if first == paths:
        return digest
    return f"{digest}{MORE}{hash_value([(name, hashes[file]) for name, file in inputs])}"


def _read(path: Path) -> Iterator[Path]:
    """The files at or under `path` that were read, less those that depend on a cache's state."""
    for root in (path, path.resolve()):
        for file in (each for each in _opened.read if each.is_relative_to(root)):
            inside = file.relative_to(root)
            is_model = file.suffix in WEIGHTS_SUFFIXES or _MODEL_FILE.search(file.name)
            varies = file.suffix in (".py", ".pyc") or _is_output_name(inside)
            if file.is_file() and (file == root or is_model or not (varies or _holds_cwd(path))):
                yield path / inside


def _presumed(path: Path, argument: str) -> list[Path]:
    """The files at or under `path` that look like part of a model, by their or its names."""
    for_weights = _INPUT_KEY.search(argument)
    if _OUTPUT_NAME.search(argument) or _holds_cwd(path):
        return []
    if not (for_weights or _PATH_KEY.search(argument) or _is_model(path)):
        return []
    if path.is_dir():
        files = _files(path, follow_links=True)
        return [file for file in files if not _is_output(file.relative_to(path))]
    is_output = path.suffix == ".log" if for_weights else _is_output(Path(path.name))
    return [path] if path.is_file() and not is_output else []


def _written(file: Path) -> bool:
    return file in _opened.written or file.resolve() in _opened.written


def _holds_cwd(path: Path) -> bool:
    """Such as ".", under which all sorts of things change."""
    return Path.cwd().is_relative_to(path.resolve())


def _is_model(path: Path) -> bool:
    """Only the top of a folder is looked at, since it may be a data set of any size."""
    entries = [*path.glob("*"), *path.glob("*/_CHECKPOINT_METADATA")] if path.is_dir() else [path]
    return any(_MODEL_FILE.search(entry.name) for entry in entries)


def _is_output(relative: Path) -> bool:
    if _MODEL_FILE.search(relative.name):
        return False
    return relative.suffix in _OUTPUT_SUFFIXES or _is_output_name(relative)


def _is_output_name(relative: Path) -> bool:
    """Only up to a name's first dot, since an array's folder may be called params.out.kernel."""
    return relative.suffix == ".log" or any(
        part.startswith(("events.out.", ".cache", ".git", ".DS_Store"))
        or _OUTPUT_NAME.search(part.partition(".")[0])
        for part in relative.parts
    )


def _files(path: Path, follow_links: bool) -> list[Path]:
    """Without galahad's own run folders, which people keep beside their checkpoints."""
    files, seen = [path], set()
    for folder, subfolders, names in path.walk(follow_symlinks=follow_links):
        subfolders.sort()
        if folder.resolve() in seen or (folder != path and {ROWS, SWEEP} & set(names)):
            subfolders.clear()
        else:
            seen.add(folder.resolve())
            files += [folder / name for name in names]
    return sorted(file for file in files if file.is_file())
