"""What a checkpoint's actions mean, and whether the env's contract reads them that way."""

from collections.abc import Mapping
from typing import Any

import torch
from lerobot.envs.configs import LiberoEnvConfig
from lerobot.envs.factory import make_env_pre_post_processors
from lerobot.processor import RelativeActionsProcessorStep, RenameObservationsProcessorStep

from galahad.errors import InputError
from galahad.policies.base import ACTION_SIZE
from galahad.policies.lerobot.processors import Processors
from galahad.sim.contract import Contract

LEROBOTS_CAMERAS = {"agentview": "observation.images.image", "wrist": "observation.images.image2"}
HEIGHT, ROTATION = 2, slice(3, 6)
POSE_ROTATION = 2.0
"""Radians. A delta's rotation stays within 1, and that of a hand that points down is near pi."""
BELOW_ANY_POSE = -0.5
"""Metres. No hand goes so far beneath the floor."""


def is_converted(config: Any) -> bool:
    """Whether it gives rot6d actions, which lerobot's evaluation converts outside the policy."""
    if config.type == "xvla":
        return bool(config.action_mode == "ee6d")
    return config.type.startswith("cosmos3") and config.action_feature.shape[0] != ACTION_SIZE


def add_env_steps(config: Any, processors: Processors, cameras: Mapping[str, str]) -> None:
    """Put lerobot's own LIBERO steps round the processors of a checkpoint that `is_converted`."""
    before, after = make_env_pre_post_processors(LiberoEnvConfig(), config)
    # X-VLA may have saved its image normalization too, which must not run twice.
    saved = {type(step) for step in processors.pre.steps}
    names = {name: LEROBOTS_CAMERAS[camera] for camera, name in cameras.items()}
    processors.pre.steps = [
        RenameObservationsProcessorStep(names),
        *(step for step in before.steps if type(step) not in saved),
        RenameObservationsProcessorStep({theirs: name for name, theirs in names.items()}),
        *processors.pre.steps,
    ]
    processors.post.steps = [*processors.post.steps, *after.steps]


def check_control(config: Any, processors: Processors, contract: Contract) -> None:
    if is_converted(config) and {contract.state_layout, contract.action_layout} != {"axis_angle"}:
        raise InputError(
            f"lerobot converts a {config.type} policy's state and actions itself, and "
            f"env={contract.name} would do so again. Use env=lerobot."
        )
    if config.type == "xvla" and is_converted(config):
        gives_poses, evidence = True, "An X-VLA policy with action_mode=ee6d"
    elif (bounds := _action_bounds(processors)) is not None:
        gives_poses = _are_poses(*bounds)
        low, high = (" ".join(f"{value:.2g}" for value in each[:6]) for each in bounds)
        evidence = f"By {processors.origin}, actions run from [{low}] to [{high}]. So this policy"
        if gives_poses and bounds[0][HEIGHT] < BELOW_ANY_POSE:
            raise InputError(
                f"{evidence} gives neither deltas nor poses: these are statistics of the action "
                "less the state, as openpi's pi0_libero has, and nothing here adds the state back. "
                "Give the statistics that this checkpoint was trained with or, if these are the "
                "ones, serve it with openpi and use policy=openpi."
            )
        if not gives_poses and len(bounds[0]) != ACTION_SIZE:
            return  # Only the height could tell, and a pose's may come near 0.
    else:
        return
    if gives_poses and contract.control == "delta":
        raise InputError(
            f"{evidence} gives absolute poses, which would be run as deltas. "
            "Add env.control=absolute."
        )
    if not gives_poses and contract.control == "absolute":
        raise InputError(
            f"{evidence} gives deltas, which would be run as poses. Set env.control=delta."
        )


def _are_poses(low: Any, high: Any) -> bool:
    """Deltas go both up and down, and hardly turn."""
    turn = torch.maximum(low.abs(), high.abs())[ROTATION].max()
    return bool(low[HEIGHT] > 0 or (len(low) == ACTION_SIZE and turn > POSE_ROTATION))


def _action_bounds(processors: Processors) -> tuple[Any, Any] | None:
    """The range of each value in the training data, or None without statistics."""
    steps = (*processors.pre.steps, *processors.post.steps)
    held = {
        name: value.float().cpu() for step in steps for name, value in step.state_dict().items()
    }
    held = {name: value for name, value in held.items() if value.ndim == 1 and len(value) >= 6}
    if any(isinstance(step, RelativeActionsProcessorStep) and step.enabled for step in steps):
        if not {"action.mean", "observation.state.mean"} <= held.keys():
            return None
        mean = held["action.mean"].clone()  # These statistics are of the action less the state.
        mean[:6] += held["observation.state.mean"][:6]
        return mean, mean
    for low, high in (("action.min", "action.max"), ("action.q01", "action.q99")):
        if low in held and high in held:
            return held[low], held[high]
    if "action.mean" in held and "action.std" in held:
        spread = 2 * held["action.std"]
        return held["action.mean"] - spread, held["action.mean"] + spread
    return None
