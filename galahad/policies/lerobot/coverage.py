"""Check that each normalized feature has statistics. lerobot passes one without them through."""

from collections.abc import Iterable
from typing import Any

import torch
from lerobot.configs import NormalizationMode
from lerobot.processor import NormalizerProcessorStep, UnnormalizerProcessorStep
from lerobot.utils.constants import OBS_STATE

from galahad.errors import InputError
from galahad.policies.lerobot.processors import Processors

STATISTICS_OF_MODE = {
    "IDENTITY": (),
    "MEAN_STD": ("mean", "std"),
    "MIN_MAX": ("min", "max"),
    "QUANTILES": ("q01", "q99"),
    "QUANTILE10": ("q10", "q90"),
}


def check_coverage(config: Any, processors: Processors, inputs: Iterable[str]) -> None:
    """`inputs` are the names of those of the config's input features that will be fed."""
    normalizers = _steps(processors.pre, NormalizerProcessorStep)
    unnormalizers = _steps(processors.post, UnnormalizerProcessorStep)
    if not getattr(config, "flow_use_state", True):  # LaWAM then lists a state that it never reads.
        inputs = [name for name in inputs if name != OBS_STATE]
    # A few policies normalize in steps of their own, whose layout only they know.
    if normalizers or not processors.pre.state_dict():
        for name in inputs:
            _check(config, name, config.input_features[name], normalizers, processors.origin)
    if unnormalizers or not processors.post.state_dict():
        _check(config, "action", config.action_feature, unnormalizers, processors.origin)
    if len(normalizers) == len(unnormalizers) == 1:
        _check_inverse(
            normalizers[0].state_dict(), unnormalizers[0].state_dict(), processors.origin
        )


def _steps(pipeline: Any, kind: type) -> list[Any]:
    return [step for step in pipeline.steps if isinstance(step, kind)]


def _check(config: Any, name: str, feature: Any, steps: list[Any], origin: str) -> None:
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
