"""The `normalizer` config group: where a checkpoint's statistics come from.

Each option reads one source, and fails if that is unusable. None falls back on another.
"""

import json
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from galahad.errors import InputError, unknown
from galahad.policies.checkpoints import find_folder
from galahad.records.files import reading

PROCESSOR_FILES = ("policy_preprocessor.json", "policy_postprocessor.json")
STATISTICS_FILES = ("norm_stats.json", "dataset_statistics.json")

Layout = Literal["lerobot", "molmoact2", "openpi", "openvla"]
TAGGED_FEATURES = {"action_stats": "action", "state_stats": "observation.state"}
FEATURES: dict[Layout, dict[str, str]] = {
    "molmoact2": TAGGED_FEATURES,
    "openpi": {"actions": "action", "state": "observation.state"},
    "openvla": {"action": "action", "proprio": "observation.state"},
}
"""lerobot's name for each feature of the other layouts."""
NEUTRAL = {"mean": 0.0, "std": 1.0, "min": -1.0, "max": 1.0, "q01": -1.0, "q99": 1.0}
"""With these statistics, every mode of normalization leaves a value as it is."""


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
    layout: Layout = "lerobot"
    one_is_open: bool = False
    """Whether they show a gripper that runs from 0 for closed to 1 for open."""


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
    """A JSON file of statistics, as MolmoAct2, openpi, OpenVLA or a LeRobot data set saves it."""

    path: str | None = None
    tag: str | None = None

    def statistics(self, weights: Path) -> Statistics:
        file = self._file(weights)
        with reading(file):
            content = json.loads(file.read_text(encoding="utf-8-sig"))
        layout, entry = self._entry(content, file)
        if layout in FEATURES:
            entry = {ours: entry[key] for key, ours in FEATURES[layout].items() if key in entry}
        if not _is_table(entry) or "action" not in entry:
            raise InputError(
                f"{file} has no statistics for the action. galahad reads the norm_stats.json of "
                "MolmoAct2 and of openpi, OpenVLA's dataset_statistics.json, and a LeRobot data "
                "set's meta/stats.json."
            )
        values = {feature: _numbers(entry[feature], feature, layout, file) for feature in entry}
        one_is_open = False
        if layout == "openvla":
            one_is_open = np.ravel(values["action"].get("min", -1))[-1:].tolist() == [0]
            values = {feature: _unmasked(stats, feature, file) for feature, stats in values.items()}
        return Statistics("norm_stats", file, values, self.tag, None, layout, one_is_open)

    def _file(self, weights: Path) -> Path:
        if self.path is not None and self.path.lower().endswith(".json"):
            return Path(self.path).expanduser()
        folder = weights if self.path is None else find_folder(self.path, "normalizer.path")
        files = [folder / name for name in STATISTICS_FILES]
        return next((file for file in files if file.is_file()), files[0])

    def _entry(self, content: Any, file: Path) -> tuple[Layout, Any]:
        """The file's layout, and the one set of statistics that is meant."""
        if isinstance(content, dict) and _is_table(content.get("metadata_by_tag")):
            return "molmoact2", self._tagged(content["metadata_by_tag"], file)
        if content and _is_table(content) and all("action" in each for each in content.values()):
            if len(content) == 1 and self.tag is None:  # As OpenVLA's own unnorm_key.
                return "openvla", next(iter(content.values()))
            return "openvla", self._tagged(content, file)
        if self.tag is not None:
            raise InputError(f"normalizer.tag={self.tag}, but {file} has no tags.")
        if isinstance(content, dict) and _is_table(content.get("norm_stats")):
            return "openpi", content["norm_stats"]
        return "lerobot", content

    def _tagged(self, by_tag: dict[str, dict[str, Any]], file: Path) -> dict[str, Any]:
        if self.tag is None:
            raise InputError(f"{file} needs normalizer.tag. It has: {', '.join(by_tag)}.")
        if self.tag not in by_tag:
            raise unknown(f"normalizer.tag in {file}", self.tag, by_tag)
        return by_tag[self.tag]


def _numbers(stats: dict[str, Any], feature: str, layout: Layout, file: Path) -> dict[str, Any]:
    kept = {
        name: value
        for name, value in stats.items()
        if name != "names" and not (layout == "openpi" and value is None)  # Its absent quantiles.
    }
    for name in (name for name in kept if not _is_numbers(kept[name])):
        raise InputError(f"{file}: {feature}.{name} holds something that is not a number.")
    return kept


def _unmasked(stats: dict[str, Any], feature: str, file: Path) -> dict[str, Any]:
    """OpenVLA normalizes only where `mask` is true. lerobot would ignore the mask."""
    if "mask" not in stats:
        return stats
    try:
        return {
            name: np.where(stats["mask"], stats[name], neutral).tolist()
            for name, neutral in NEUTRAL.items()
            if name in stats
        }
    except ValueError as error:
        raise InputError(f"{file}: {feature}.mask and its statistics differ in size.") from error


def _is_numbers(value: Any) -> bool:
    return all(map(_is_numbers, value)) if isinstance(value, list) else isinstance(value, Real)


def _is_table(content: Any) -> bool:
    return isinstance(content, dict) and all(isinstance(each, dict) for each in content.values())
