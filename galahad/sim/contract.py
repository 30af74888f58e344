"""The env contract: all that stands between LIBERO and a policy, in both directions."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, StrictBool

from galahad.config.options import Positive
from galahad.errors import InputError
from galahad.records.hashing import hash_value
from galahad.records.migration import contract_to_store
from galahad.records.schema import Collisions, Control
from galahad.sim import transforms
from galahad.sim.world import RobotState
from galahad.tasks.catalog import PERTURBED_SUITE, Task
from galahad.tasks.variants import keeps_sentences

Pixels = Annotated[int, Field(ge=16, le=2048, strict=True)]
ActionValue = Annotated[float, Field(ge=-1, le=1)]
Steps = Annotated[int, Field(ge=1, le=100_000, strict=True)]
Wait = Annotated[int, Field(ge=0, le=10_000, strict=True)]
Scale = Annotated[float, Field(ge=1e-4, le=1e4, strict=True)]

OTHER_CAMERA = {"agentview": "wrist", "wrist": "agentview"}
OTHER_SUITES = "other"
PROTOCOL_KEYS = frozenset(
    {"max_steps", "suite_steps", "fresh_budget", "settle_steps", "settle_action"}
    | {"collisions", "seed", "post_done", "wide_on"}
)
"""The half of a contract that an experiment may set. The rest is what a policy sees and means."""


@dataclass(frozen=True, kw_only=True)
class Contract:
    """The `env` config group. conf/env/libero.yaml explains each key."""

    name: str
    render_size: Pixels
    flip: transforms.Flip = "rotate_180"
    jpeg_quality: Annotated[int, Field(ge=1, le=100, strict=True)] | None = None
    resize: Pixels | None = None
    resample: transforms.Resample = "bilinear"
    crop_area: Annotated[float, Field(gt=0, le=1)] = 1.0
    state_layout: transforms.StateLayout = "axis_angle"
    gripper: transforms.Gripper = "as_is"
    settle_steps: Wait
    settle_action: Annotated[list[ActionValue], Field(min_length=7, max_length=7)]
    chunk_size: Steps | None
    """Actions that run for each query; None leaves it to the policy."""
    max_steps: Steps | None
    """None takes the suite's budget from `suite_steps`."""
    suite_steps: dict[str, Steps] = field(default_factory=dict)
    fresh_budget: StrictBool = True
    """Whether each new instruction gets the suite's budget afresh. `max_steps` is the total."""
    collisions: Collisions = "libccd"
    seed: Annotated[int, Field(ge=0, lt=2**32, strict=True)] | None = None
    """What places the fixtures in every scene. None derives one for each from the run's seed."""
    post_done: Wait
    language: Literal["bddl", "filename", "auto"]
    """`auto` is the file's name, except in a folder or a suite that changes the sentence."""
    wide_on: Positive | None = None
    """Metres. If set, each goal is also recorded with `on` accepted this far off centre."""
    wrist_flip: transforms.Flip | None = None
    """None flips the wrist camera as `flip` does."""
    jpeg_decoder: transforms.JpegDecoder = "accurate"
    channels: transforms.Channels = "rgb"
    swap_cameras: StrictBool = False
    quaternion_sign: transforms.QuaternionSign = "as_is"
    control: Control = "delta"
    action_layout: transforms.ActionLayout = "axis_angle"
    translation_scale: Scale = 1.0
    rotation_scale: Scale = 1.0
    sentence_case: transforms.SentenceCase = "as_is"
    full_stop: transforms.FullStop = "as_is"

    def __post_init__(self) -> None:
        if self.action_layout == "rot6d" and self.control == "delta":
            raise InputError(
                "env.action_layout=rot6d gives poses, so it needs env.control=absolute. "
                "For deltas, set env.action_layout=axis_angle."
            )
        if self.control == "absolute" and (self.translation_scale, self.rotation_scale) != (1, 1):
            raise InputError(
                "env.translation_scale and env.rotation_scale scale deltas. With "
                "env.control=absolute an action is a pose, so both must be 1."
            )

    @property
    def action_size(self) -> int:
        """The values in each of the policy's actions: 7, or 10 for `rot6d`.

        A client or an adapter checks its model's replies against this, and hands them on as they
        are, since `to_simulator` converts them. X-VLA's 20 values are two arms: give the first 10.
        """
        return transforms.ACTION_SIZES[self.action_layout]

    @property
    def renews_budget(self) -> bool:
        return self.fresh_budget and self.max_steps is None

    @property
    def image_size(self) -> int:
        """The side of the images that the policy gets."""
        return self.resize or self.render_size

    def view(self, name: str, render: Callable[[str, int], np.ndarray]) -> np.ndarray:
        """The image that the policy gets as `name`. `render` is `World.render`."""
        camera = OTHER_CAMERA.get(name, name) if self.swap_cameras else name
        own_flip = self.wrist_flip if camera == "wrist" else None
        contract = replace(self, flip=own_flip) if own_flip else self
        return contract.image(render(camera, self.render_size))

    def image(self, frame: np.ndarray) -> np.ndarray:
        """LIBERO's frame as the policy gets it. `view` adds what depends on the camera."""
        image = transforms.flip(frame, self.flip)
        if self.jpeg_quality is not None:
            image = transforms.jpeg_round_trip(image, self.jpeg_quality, self.jpeg_decoder)
        if self.resize is not None:
            image = transforms.resize(image, self.resize, self.resample)
        if self.crop_area < 1:
            image = transforms.center_crop(image, self.crop_area)
        return transforms.ordered_channels(image, self.channels)

    def state(self, robot: RobotState) -> np.ndarray:
        robot = transforms.signed(robot, self.quaternion_sign)
        return transforms.state_vector(robot, self.state_layout)

    def to_simulator(self, actions: np.ndarray) -> np.ndarray:
        """A policy's float64 (n, `action_size`) actions as the (n, 7) that the simulator gets."""
        actions = transforms.with_axis_angles(actions, self.action_layout)
        actions = transforms.scaled(actions, self.translation_scale, self.rotation_scale)
        return transforms.libero_gripper(actions, self.gripper)

    def as_told(self, sentence: str) -> str:
        """Any sentence of an episode, first or later, in the form that the policy gets."""
        return transforms.stopped(transforms.cased(sentence, self.sentence_case), self.full_stop)

    def sentence(self, task: Task) -> str:
        language = self._language(task.suite, task.source is not None)
        return task.bddl_sentence if language == "bddl" else task.file_sentence

    def step_budget(self, suite: str) -> int:
        """A variant, such as libero_goal_task, has the budget of the suite that it varies."""
        if self.max_steps is not None:
            return self.max_steps
        families = [name for name in self.suite_steps if f"{suite}_".startswith(f"{name}_")]
        family = max(families, key=len, default=OTHER_SUITES)
        if family not in self.suite_steps:
            raise InputError(f"env={self.name} has no step budget for {suite}. Set env.max_steps.")
        return self.suite_steps[family]

    def for_policy(self, own_chunk_size: int | None) -> "Contract":
        """This contract, with what it leaves open filled in by the policy."""
        if self.chunk_size is not None:
            return self
        if own_chunk_size is None:
            raise InputError(f"env={self.name} needs env.chunk_size, since the policy states none.")
        return replace(self, chunk_size=own_chunk_size)

    def record(
        self,
        suite: str,
        own_chunk_size: int | None,
        overridden: set[str],
        of_folder: bool = False,
        as_base: bool = True,
    ) -> dict[str, Any]:
        """The manifest's entry: `name`, the effective `values`, their `hash` and `sources`."""
        values = asdict(self.for_policy(own_chunk_size))
        values |= {
            "max_steps": self.step_budget(suite),
            "fresh_budget": self.renews_budget,
            "language": self._language(suite, of_folder, as_base),
        }
        del values["name"], values["suite_steps"]
        values = contract_to_store(values)
        sources = {key: "override" if key in overridden else "contract" for key in values}
        if self.chunk_size is None:
            sources["chunk_size"] = "policy"
        if self.max_steps is None:
            sources["max_steps"] = "override" if "suite_steps" in overridden else "suite"
        if self.language == "auto" and values["language"] == "bddl":
            sources["language"] = "suite"
        return {"name": self.name, "hash": hash_value(values), "values": values, "sources": sources}

    def record_all(
        self,
        suites: Sequence[str],
        own_chunk_size: int | None,
        overridden: set[str],
        of_folder: bool,
        as_base: bool = True,
    ) -> dict[str, Any]:
        """As `record`. Several suites each have one in `suites`, and `values` is what all share."""
        records = {
            each: self.record(each, own_chunk_size, overridden, of_folder, as_base)
            for each in suites
        }
        first, *others = records.values()
        if not others:
            return first
        values = {
            key: value
            for key, value in first["values"].items()
            if all(each["values"][key] == value for each in others)
        }
        return {
            "name": self.name,
            "hash": hash_value(values),
            "values": values,
            "sources": {key: first["sources"][key] for key in values},
            "suites": records,
        }

    def _language(self, suite: str, of_folder: bool, as_base: bool = False) -> str:
        if self.language != "auto":
            return self.language
        is_own = PERTURBED_SUITE.fullmatch(suite) and not (as_base and keeps_sentences(suite))
        return "bddl" if of_folder or is_own else "filename"
