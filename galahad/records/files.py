"""Read and write single files, so that a crash leaves no half of one and damage is named."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

from pydantic import BaseModel, ValidationError

from galahad.errors import InputError, describe, explain


def write_atomically(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with partial.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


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
