"""Read and write single files, so that a crash leaves no half of one and damage is named."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import yaml
from pydantic import BaseModel, ValidationError

from galahad.errors import InputError, describe, explain

WRITTEN = ".galahad-files"


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a file and its folders. After a crash it has its old content or all of the new."""
    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turn a failure to write the file or folder `target` into a message with its cause."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or describe(error)
        if isinstance(error, FileExistsError | NotADirectoryError):
            # The system says only "File exists" or "Not a directory", and not of which part.
            parts = (*reversed(target.parents), target)
            blocker = next((part for part in parts if not part.is_dir()), target)
            cause = f"{blocker} is not a folder"
        raise InputError(f"{target} can't be written: {cause}.") from error


def claim(folder: Path, names: Collection[str], listing: str = WRITTEN) -> None:
    """Register the files `names` of `folder` as ours, and refuse if one is a user's own.

    Call it before writing them. The file `listing` in the folder has the name of each file that
    galahad has written there.
    """
    ours = listed(folder, listing)
    with writing(folder):
        theirs = [name for name in names if name not in ours and os.path.lexists(folder / name)]
    if theirs:
        raise InputError(
            f"{folder} has {', '.join(theirs[:5])}, which galahad has no record of writing. "
            "Write elsewhere, or move that away."
        )
    write_atomically(folder / listing, "\n".join(sorted({*ours, *names})))


def listed(folder: Path, listing: str) -> list[str]:
    """The names that `claim` has registered in the file `listing` of `folder`."""
    with reading(path := folder / listing):
        return path.read_text(encoding="utf-8").splitlines() if path.is_file() else []


def write_model(path: Path, model: BaseModel) -> None:
    write_atomically(path, model.model_dump_json(indent=2) + "\n")


def read_model[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    with reading(path):
        return model.model_validate_json(path.read_text(encoding="utf-8-sig"))


@contextmanager
def reading(source: Path | str) -> Iterator[None]:
    """Turn a failure to read `source` into a message that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{source} is missing.") from error
    except ValidationError as error:
        raise InputError(f"{source} is damaged: {explain(error)}") from error
    except (OSError, ValueError, EOFError, KeyError, BadZipFile, ZlibError) as error:
        raise InputError(f"{source} can't be read: {describe(error)}") from error


class UniqueKeys(yaml.constructor.BaseConstructor):
    """Mix it into a loader: PyYAML would let the second of two equal keys win, without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} gives {key.value} again.")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)
