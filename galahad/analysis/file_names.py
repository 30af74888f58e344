"""A file counts by its content, so runs that spell its path differently have equal settings."""

import copy
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from galahad.analysis.settings import flatten
from galahad.records.run import Run
from galahad.records.schema import Manifest
from galahad.records.weights import DECLARING

_HASHED_ELSEWHERE = {
    "revisions.file": ("revisions.sha256",),
    "policy.path": ("serving.weights.sha256", "serving.config.sha256"),
    "policy.config": ("serving.config.sha256",),
    "policy.actions": ("serving.actions_sha256",),
    "policy.program": ("serving.program_sha256",),
    "normalizer.path": ("serving.normalizer.sha256",),
}
"""Where a manifest has the hash of a key's file, if not under that key in `versions`."""


def with_one_name_a_file(runs: Sequence[Run]) -> dict[Run, dict[str, Any]]:
    """Each run's config, with the shortest path by which any of the runs names each file."""
    configs = {run: copy.deepcopy(run.manifest.config) for run in runs}
    places: dict[Hashable, list[tuple[dict[str, Any], str]]] = defaultdict(list)
    for run, config in configs.items():
        for key, content in _contents(run.manifest):
            *path, name = key.split(".")
            section: Any = config
            for part in path:
                section = _children(section).get(part)
            if isinstance(section, dict) and section.get(name):
                places[key, content].append((section, name))
    for same in places.values():
        shortest = min((section[name] for section, name in same), key=_length_then_text)
        for section, name in same:
            section[name] = shortest
    return configs


def _contents(manifest: Manifest) -> Iterator[tuple[str, Hashable]]:
    for key, value in manifest.versions.items():
        config_group, _, name = key.rpartition(".")
        if (
            config_group and name in DECLARING and value.startswith("sha256:")
        ):  # Others are of modules.
            yield key, value
    recorded = flatten({"serving": manifest.serving, "revisions": manifest.revisions})
    for key, hashes in _HASHED_ELSEWHERE.items():
        if hashes[0] in recorded:
            yield key, tuple(map(recorded.get, hashes))


def _children(value: object) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(index): each for index, each in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _length_then_text(path: object) -> tuple[int, str]:
    return len(str(path)), str(path)
