"""A bundle: runs with all of their rows but only some episodes' files, under one checksum list."""

import re
from collections.abc import Iterator
from pathlib import Path

from galahad.records.files import reading, write_atomically
from galahad.records.hashing import hash_file
from galahad.records.migration import read_versioned
from galahad.records.schema import FORMAT_VERSION, Record

BUNDLE = "bundle.json"
CHECKSUMS = "SHA256SUMS"
REMOVED = "REMOVED"
"""Stands where a path, a host's name or a secret stood."""
PLACEHOLDER = re.compile(rf"{REMOVED}_[a-z]+_\d+")


class Bundle(Record):
    format_version: int = FORMAT_VERSION
    episodes: dict[str, list[str]]
    """For each run's folder, relative to the bundle's, the episodes whose files it holds."""


def enclosing_bundle(path: Path) -> Path | None:
    """The bundle that `path` is or lies in."""
    path = path.resolve()
    return next((each for each in (path, *path.parents) if (each / BUNDLE).is_file()), None)


def read_bundle(folder: Path) -> Bundle:
    return read_versioned(folder / BUNDLE, Bundle)


def write_checksums(folder: Path) -> None:
    """List every file, in the format that `sha256sum --check` reads."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    paths = [path for path in paths if path != folder / CHECKSUMS]
    lines = (f"{hash_file(path)}  {path.relative_to(folder).as_posix()}\n" for path in paths)
    write_atomically(folder / CHECKSUMS, "".join(lines))


def changed_files(folder: Path) -> Iterator[str]:
    """Each listed file that is missing or has changed, as a sentence."""
    with reading(folder / CHECKSUMS):
        lines = (folder / CHECKSUMS).read_text(encoding="utf-8-sig").splitlines()
        listed = {name: digest for digest, name in (line.split("  ", 1) for line in lines if line)}
    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    for name, digest in listed.items():
        if name not in present or not present[name].is_file():
            yield f"{name} is listed in {CHECKSUMS}, but is missing"
        elif hash_file(present[name]) != digest:
            yield f"{name} has changed since {CHECKSUMS} was written"
