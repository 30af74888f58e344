"""Paths as a caller gives them."""

from os import PathLike
from pathlib import Path

AnyPath = str | PathLike[str]


def absolute(path: AnyPath) -> Path:
    """So that it still means the same after the caller has changed its working directory."""
    return Path(path).expanduser().absolute()
