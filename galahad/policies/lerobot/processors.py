"""Load a checkpoint's pre- and postprocessor, and check their statistics.

The tensors must be those on disk, and cover each normalized feature: lerobot passes a feature
without statistics through.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lerobot.configs import NormalizationMode
from lerobot.policies import make_pre_post_processors
from lerobot.processor import NormalizerProcessorStep, UnnormalizerProcessorStep
from lerobot.utils.constants import OBS_STATE

from galahad.errors import InputError, describe
from galahad.policies.checkpoints import hash_files
from galahad.policies.lerobot.loading import open_tensors, refuse_missing_extra
from galahad.policies.normalizers import PROCESSOR_FILES, Statistics
from galahad.records.files import reading

Tensors = dict[str, Any]
"""By flat name, such as "action.q01"."""
STATISTICS_OF_MODE = {
    "IDENTITY": (),
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}


@dataclass(frozen=True)
class Processors:
    pre: Any
    post: Any
    origin: str
    """Where the statistics are from, in words for a message."""
    record: dict[str, Any]

    @property
    def renames(self) -> dict[str, str]:
        """The names that the preprocessor gives to inputs."""
        maps = (getattr(step, "rename_map", {}) for step in self.pre.steps)
        return {old: new for each in maps for old, new in each.items()}


def load_processors(config: Any, statistics: Statistics) -> Processors:
    """Must precede the first inference, which recasts the tensors."""
    place = statistics.processors or statistics.file
    origin = f"normalizer={statistics.source}" + (f" ({place})" if place else "")
    load = _build_new if statistics.processors is None else _load_saved
    try:
        pre, post, files, pairs = load(config, statistics)
    except InputError:
        raise
    except Exception as error:
        refuse_missing_extra(config.type, error)
        raise InputError(f"lerobot can't load {origin}: {describe(error):.1000}") from error

    differences = [each for loaded, stored in pairs for each in _differences(loaded, stored)]
    maxdiff, name = max(differences, default=(0.0, ""))
    if maxdiff != 0:
        raise InputError(
            f"The loaded pipeline differs from {origin}: {name} has maxdiff={maxdiff:.3e}, "
            "and only 0 will do. It is infinite for a tensor that is absent or not finite."
        )
    record = {
        "source": statistics.source,
        "tag": statistics.tag,
        "sha256": hash_files(files) if files else None,
        "tensors": len(differences),
        "maxdiff": maxdiff,
    }
    return Processors(pre, post, origin, record)


Loaded = tuple[Any, Any, list[Path], list[tuple[Tensors, Tensors]]]
"""Both pipelines, the files behind them, and each step's tensors beside those on disk."""


def _load_saved(config: Any, statistics: Statistics) -> Loaded:
    assert statistics.processors is not None
    folder = statistics.processors
    files = [folder / name for name in PROCESSOR_FILES]
    saved_steps = [_read_steps(file) for file in files]
    state_files = [
        folder / step["state_file"]
        for steps in saved_steps
        for step in steps
        if "state_file" in step
    ]
    stored = [_read_tensors(file) for file in state_files]

    # The device that the checkpoint was trained on is saved in its preprocessor.
    moves = any(step.get("registry_name") == "device_processor" for step in saved_steps[0])
    overrides = {"device_processor": {"device": config.device}} if moves else {}
    pre, post = make_pre_post_processors(config, str(folder), preprocessor_overrides=overrides)

    # In order, not by file name: a policy may add steps as it loads, which renumbers the rest.
    loaded = [*pre.state_dict().values(), *post.state_dict().values()]
    if len(loaded) != len(stored):
        raise InputError(
            f"{len(loaded)} loaded processor step(s) hold statistics, but {folder} has them for "
            f"{len(stored)}."
        )
    return pre, post, files + state_files, list(zip(loaded, stored, strict=True))


def _build_new(config: Any, statistics: Statistics) -> Loaded:
    if hasattr(config, "norm_tag"):
        # MolmoAct2 prefers the file and tag in its config to any statistics that it is handed.
        config.norm_tag = statistics.tag if statistics.layout == "molmoact2" else None
        config.norm_stats_path = str(statistics.file) if config.norm_tag else None
    # lerobot holds statistics as float32, so that is what the file's numbers stand for.
    values = {
        feature: {name: torch.tensor(value, dtype=torch.float32) for name, value in stats.items()}
        for feature, stats in statistics.values.items()
    }
    if statistics.layout == "openpi":
        values = {feature: _unpadded(stats, config, feature) for feature, stats in values.items()}
    stored = {
        f"{feature}.{name}": tensor.clone()
        for feature, stats in values.items()
        for name, tensor in stats.items()
    }
    pre, post = make_pre_post_processors(config, dataset_stats=values or None)
    steps = [
        step.state_dict()
        for step in (*pre.steps, *post.steps)
        if isinstance(step, NormalizerProcessorStep | UnnormalizerProcessorStep)
    ]
    if stored and not steps:
        raise InputError(
            f"A {config.type} policy normalizes in steps of its own, which can't be compared with "
            f"{statistics.file}. Use normalizer=saved_processors."
        )
    pairs = [({name: step[name] for name in step.keys() & stored}, stored) for step in steps]
    return pre, post, [statistics.file] if statistics.file else [], pairs


def _unpadded(stats: Tensors, config: Any, feature: str) -> Tensors:
    """openpi may pad the state and the action with zeros, to its model's width."""
    features = config.input_features | config.output_features
    width = features[feature].shape[0] if feature in features else None
    if width is None or any(value[width:].any() for value in stats.values()):
        return stats
    return {name: value[:width] for name, value in stats.items()}


def _read_steps(file: Path) -> list[dict[str, Any]]:
    with reading(file):
        return json.loads(file.read_text(encoding="utf-8-sig"))["steps"]


def _read_tensors(file: Path) -> Tensors:
    with open_tensors(file) as tensors:
        return {name: tensors.get_tensor(name).float() for name in tensors.keys()}  # noqa: SIM118


def _differences(loaded: Tensors, stored: Tensors) -> Iterator[tuple[float, str]]:
    for name in loaded.keys() | stored.keys():
        if name not in loaded or name not in stored or loaded[name].numel() != stored[name].numel():
            yield torch.inf, name
            continue
        # Flat, since lerobot reshapes an image's statistics.
        difference = loaded[name].double().flatten() - stored[name].double().flatten()
        yield max(difference.abs().nan_to_num(torch.inf, torch.inf).tolist(), default=0.0), name


def check_coverage(config: Any, processors: Processors, inputs: Iterable[str]) -> None:
    """Refuse a normalized feature without statistics. `inputs` are the features that are fed."""
    normalizers = _steps(processors.pre, NormalizerProcessorStep)
    unnormalizers = _steps(processors.post, UnnormalizerProcessorStep)
    if not getattr(config, "flow_use_state", True):  # LaWAM then lists a state that it never reads.
        inputs = [name for name in inputs if name != OBS_STATE]
    # A few policies normalize in steps of their own, whose layout only they know.
    if normalizers or not processors.pre.state_dict():
        for name in inputs:
            _check_feature(
                config, name, config.input_features[name], normalizers, processors.origin
            )
    if unnormalizers or not processors.post.state_dict():
        _check_feature(config, "action", config.action_feature, unnormalizers, processors.origin)
    if len(normalizers) == len(unnormalizers) == 1:
        _check_inverse(
            normalizers[0].state_dict(), unnormalizers[0].state_dict(), processors.origin
        )


def _steps(pipeline: Any, kind: type) -> list[Any]:
    return [step for step in pipeline.steps if isinstance(step, kind)]


def _check_feature(config: Any, name: str, feature: Any, steps: list[Any], origin: str) -> None:
    modes = [(step, _mode(step.norm_map, feature)) for step in steps if _applies(step, name)]
    applied = [(step, mode) for step, mode in modes if mode != "IDENTITY"]
    for step, mode in applied:
        held = step.state_dict()
        needed = [f"{name}.{statistic}" for statistic in STATISTICS_OF_MODE[mode]]
        if absent := [key for key in needed if key not in held]:
            features = sorted({key.rpartition(".")[0] for key in held})
            raise InputError(
                f"{name} is normalized by {mode}, but {origin} lacks {' and '.join(absent)}. "
                f"It has statistics for: {', '.join(features) or 'nothing'}."
            )
    trained = _mode(getattr(config, "normalization_mapping", {}), feature)
    served = applied[0][1] if applied else "IDENTITY"
    if trained not in ("IDENTITY", served):
        raise InputError(
            f"The policy's config normalizes {name} by {trained}, but {origin} "
            + ("leaves it as it is." if served == "IDENTITY" else f"does so by {served}.")
        )


def _applies(step: Any, name: str) -> bool:
    chosen = step.normalize_observation_keys
    return name == "action" or (name in step.features and (chosen is None or name in chosen))


def _mode(mapping: dict[Any, Any], feature: Any) -> str:
    return str(NormalizationMode(mapping.get(feature.type, "IDENTITY")).value)


def _check_inverse(forward: dict[str, Any], backward: dict[str, Any], origin: str) -> None:
    """lerobot saves the action's statistics twice, so a change to one file shows."""
    for key in sorted(forward.keys() & backward.keys()):
        if key.startswith("action.") and not torch.equal(forward[key], backward[key]):
            raise InputError(
                f"{key} differs between the preprocessor and the postprocessor of {origin}. "
                "One of them was changed, or is from another checkpoint."
            )
