"""The `normalizer` config group: where a checkpoint's statistics come from.

Each option reads one source, and fails if that is unusable. None falls back on another.
"""

import json
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, Protocol

from galahad.errors import InputError, unknown
from galahad.policies.lerobot.folders import find_folder
from galahad.records.files import reading

PROCESSOR_FILES = ("policy_preprocessor.json", "policy_postprocessor.json")
TAGGED_FEATURES = {"action_stats": "action", "state_stats": "observation.state"}


@dataclass(frozen=True)
class Statistics:
    """Saved processors to load, or else values to build new processors with."""

    source: str
    file: Path | None = None
    """The JSON file that `values` were read from."""
    values: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By feature, then by statistic, such as `values["action"]["q01"]`."""
    tag: str | None = None
    processors: Path | None = None
    """The folder of the saved processors."""


class Normalizer(Protocol):
    def statistics(self, weights: Path) -> Statistics:
        """Find the statistics for the checkpoint in the folder `weights`."""


class NoNormalizer:
    """For a policy that needs no statistics from galahad."""

    def statistics(self, weights: Path) -> Statistics:
        return Statistics("none")


@dataclass(frozen=True)
class SavedProcessors:
    """The pre- and postprocessor that lerobot saves with a checkpoint."""

    path: str | None = None

    def statistics(self, weights: Path) -> Statistics:
        folder = weights if self.path is None else find_folder(self.path, "normalizer.path")
        for name in PROCESSOR_FILES:
            if not (folder / name).is_file():
                raise InputError(
                    f"normalizer=saved_processors needs {folder / name}, which is missing. Name "
                    "the processors' folder in normalizer.path, or use normalizer=norm_stats."
                )
        return Statistics("saved_processors", processors=folder)


@dataclass(frozen=True)
class NormStats:
    """One tag of MolmoAct2's norm_stats.json, or the meta/stats.json of a LeRobot data set."""

    path: str | None = None
    tag: str | None = None

    def statistics(self, weights: Path) -> Statistics:
        file = self._file(weights)
        with reading(file):
            content = json.loads(file.read_text(encoding="utf-8-sig"))
        if isinstance(content, dict) and _is_table(content.get("metadata_by_tag")):
            content = self._tagged(content["metadata_by_tag"], file)
        elif self.tag is not None:
            raise InputError(f"normalizer.tag={self.tag}, but {file} has no metadata_by_tag.")
        if not _is_table(content) or "action" not in content:
            raise InputError(
                f"{file} has no statistics for the action. galahad reads "
                "metadata_by_tag.TAG.action_stats, or a LeRobot data set's meta/stats.json."
            )
        values = {
            feature: {name: value for name, value in stats.items() if name != "names"}
            for feature, stats in content.items()
        }
        for feature, stats in values.items():
            for name in (name for name in stats if not _is_numbers(stats[name])):
                raise InputError(f"{file}: {feature}.{name} holds something that is not a number.")
        return Statistics("norm_stats", file, values, self.tag)

    def _file(self, weights: Path) -> Path:
        if self.path is None:
            return weights / "norm_stats.json"
        if self.path.lower().endswith(".json"):
            return Path(self.path).expanduser()
        return find_folder(self.path, "normalizer.path") / "norm_stats.json"

    def _tagged(self, by_tag: dict[str, dict[str, Any]], file: Path) -> dict[str, Any]:
        if self.tag is None:
            raise InputError(f"{file} needs normalizer.tag. It has: {', '.join(by_tag)}.")
        if self.tag not in by_tag:
            raise unknown(f"normalizer.tag in {file}", self.tag, by_tag)
        entry = by_tag[self.tag]
        return {feature: entry[key] for key, feature in TAGGED_FEATURES.items() if key in entry}


def _is_numbers(value: Any) -> bool:
    return all(map(_is_numbers, value)) if isinstance(value, list) else isinstance(value, Real)


def _is_table(content: Any) -> bool:
    return isinstance(content, dict) and all(isinstance(each, dict) for each in content.values())
