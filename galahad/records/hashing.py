"""Hashes and seeds that are the same in every process and on every machine."""

import hashlib
import json
from pathlib import Path
from typing import Any

from galahad.records.schema import Episode

ID_HASH_LENGTH = 10
LABELS = {"change", "trained"}
"""Fields of the plan that describe an episode without changing it."""


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_value(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def derive_seed(*identity: Any) -> int:
    """A 31-bit seed, which every generator accepts, that follows from `identity` alone."""
    return int(hash_value(identity)[:8], 16) >> 1


def entry_hash(entry: Episode) -> str:
    """The hash that ends an episode's id. A field that has its default is no part of it."""
    values = entry.model_dump(exclude={"episode_id", *LABELS}, exclude_defaults=True)
    return hash_value(values)[:ID_HASH_LENGTH]
