"""Give each input of a checkpoint its source, by name, and build the batch that lerobot takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from galahad.errors import InputError, unknown
from galahad.policies.lerobot.objects import SLOT, environment_state
from galahad.policies.serving import policy_state
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation
from galahad.sim.world import RobotState

STATE = "observation.state"
OBJECTS = "observation.environment_state"
PADDING_CAMERA = "observation.images.empty_camera"


@dataclass(frozen=True)
class InputMap:
    """Which parts of an observation a checkpoint reads, and under which names."""

    cameras: dict[str, str]
    """The name in the batch for each camera that the checkpoint reads."""
    objects: Sequence[str] | None
    zero_state: bool

    def names(self) -> list[str]:
        return [*self.cameras.values(), STATE, *([OBJECTS] if self.objects else [])]

    def batch(self, observation: Observation) -> dict[str, Any]:
        """A batch of one, as lerobot's own evaluation makes it: images (1, 3, H, W) in 0 to 1."""
        tensors = {
            name: torch.tensor(observation.image(camera)).permute(2, 0, 1).contiguous().float()
            / 255
            for camera, name in self.cameras.items()
        }
        tensors[STATE] = torch.tensor(policy_state(observation, self.zero_state)).float()
        if self.objects:
            positions = {name: thing.position for name, thing in observation.things.items()}
            tensors[OBJECTS] = torch.tensor(environment_state(self.objects, positions))
        batch = {name: tensor[None] for name, tensor in tensors.items()}
        return batch | {"task": [observation.instruction]}

    def made_up(self, contract: Contract, sentence: str, noise_seed: int | None = None) -> Any:
        """What `batch` reads of an observation, with no simulator: blank, or else faint noise."""
        generator, most = np.random.default_rng(noise_seed), 0 if noise_seed is None else 0.25
        shape = (contract.image_size, contract.image_size, 3)
        images = {each: generator.uniform(0, 255 * most, shape) for each in self.cameras}
        robot = RobotState(np.zeros(3), np.array([1.0, 0, 0, 0]), np.zeros(2), np.zeros(7))
        state, present = contract.state(robot), (self.objects or ()) if most else ()
        return SimpleNamespace(
            instruction=sentence,
            image=lambda camera: images[camera].astype(np.uint8),
            state=state + generator.uniform(0, most, len(state)),
            things={
                each: SimpleNamespace(position=generator.uniform(0, most, 3)) for each in present
            },
        )


def match_cameras(
    config: Any,
    renames: Mapping[str, str],
    cameras: Mapping[str, str | list[str] | None],
    unused: Sequence[str],
) -> dict[str, str]:
    """Feed every image input exactly once. SmolVLA would run as long as one name matched."""
    wanted = [name for name in config.image_features if not name.startswith(PADDING_CAMERA)]
    matched = {}
    for camera, given in cameras.items():
        names = [given] if isinstance(given, str) else given or []
        found = [name for name in names if renames.get(name, name) in wanted]
        if isinstance(given, str) and not found:
            raise unknown(f"image input in policy.cameras.{camera}", given, wanted)
        if len(found) > 1:
            raise InputError(f"Set policy.cameras.{camera} to one of {', '.join(found)}.")
        if found:
            matched[camera] = found[0]

    fed = [renames.get(name, name) for name in matched.values()]
    if len(set(fed)) < len(fed):
        raise InputError(f"policy.cameras sends both cameras to {fed[0]}.")
    for name in set(unused) - (set(wanted) - set(fed)):
        raise unknown("input in policy.unused_cameras", name, set(wanted) - set(fed))
    starved = [name for name in wanted if name not in (*fed, *unused)]
    # lerobot fills that many with blank images. But a camera that fits no name is no empty one.
    all_feed = all(camera in matched for camera, given in cameras.items() if given)
    if len(starved) > (vars(config).get("empty_cameras", 0) if all_feed else 0):
        raise InputError(
            f"No camera feeds the checkpoint's {', '.join(starved)}. Name the inputs in "
            "policy.cameras.agentview and policy.cameras.wrist, and any that it was trained "
            "without in policy.unused_cameras."
        )
    return matched


def check_vectors(config: Any, renames: Mapping[str, str], inputs: InputMap) -> None:
    """Every input that is no image must be the state or the objects, and no setting be idle."""
    features = config.input_features
    state, objects = (renames.get(name, name) for name in (STATE, OBJECTS))
    if strangers := sorted(features.keys() - config.image_features.keys() - {state, objects}):
        raise InputError(
            f"The checkpoint reads {', '.join(strangers)}, and galahad has only images, "
            f"{STATE} and {OBJECTS} to give."
        )
    slots = features[objects].shape[0] / len(SLOT) if objects in features else 0
    if slots != len(inputs.objects or ()):
        raise InputError(
            f"policy.objects names {len(inputs.objects or ())} objects, but the checkpoint reads "
            f"{slots:g} in {OBJECTS}, at {len(SLOT)} values each. Give the list that "
            "`galahad export --objects` printed for its data set."
        )
