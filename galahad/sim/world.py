"""The simulator's interface. Lengths are metres in the world frame; quaternions are xyzw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from galahad.errors import InputError
from galahad.records.perturbation import Perturbation
from galahad.records.schema import Collisions, Episode
from galahad.tasks.catalog import Task
from galahad.tasks.goals import Goal

CAMERAS = {"agentview": "agentview", "wrist": "robot0_eye_in_hand"}
"""Our name for each camera, and MuJoCo's."""


@dataclass(frozen=True)
class RobotState:
    """The robot's part of LIBERO's observation."""

    eef_pos: np.ndarray  # (3,)
    eef_quat: np.ndarray  # (4,)
    gripper_qpos: np.ndarray  # (2,) each finger's offset from the centre: positive, negative
    joint_pos: np.ndarray  # (7,) radians

    def copy(self) -> "RobotState":
        return RobotState(*(array.copy() for array in vars(self).values()))


@dataclass(frozen=True)
class Snapshot:
    """One row of an episode. Arrays follow the order of `World.body_names`."""

    robot: RobotState
    body_pos: np.ndarray  # (bodies, 3), for a movable object as in LIBERO's observation
    body_quat: np.ndarray  # (bodies, 4)
    finger_contact: np.ndarray  # (bodies, 2) bool: whether the left and right finger touch it

    def copy(self) -> "Snapshot":
        return Snapshot(*(part.copy() for part in vars(self).values()))


@dataclass(frozen=True)
class Box:
    """A box in the world: a part of a body's collision shape, or a region."""

    center: np.ndarray  # (3,)
    rotation: np.ndarray  # (3, 3), whose columns are the box's axes
    half_size: np.ndarray  # (3,)

    @property
    def corners(self) -> np.ndarray:
        """(8, 3)"""
        signs = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
        return self.center + (signs * self.half_size) @ self.rotation.T


@dataclass(frozen=True)
class Calibration:
    """A pinhole camera, for an upright and unmirrored image: x right, y down, z forward."""

    intrinsics: np.ndarray  # (3, 3), with the centre of the top left pixel at (0, 0)
    camera_to_world: np.ndarray  # (4, 4)

    def project(self, points: np.ndarray) -> np.ndarray:
        """World points (..., 3) as (..., 3) of column, row and depth along the camera's axis."""
        local = (points - self.camera_to_world[:3, 3]) @ self.camera_to_world[:3, :3]
        scaled = local @ self.intrinsics.T
        return np.concatenate([scaled[..., :2] / scaled[..., 2:], scaled[..., 2:]], axis=-1)


class World(Protocol):
    """One task's scene. Whatever it gives equals unmodified LIBERO's, bit for bit.

    Frames are as LIBERO hands them over, bottom row first, and show the moment at which LIBERO
    samples its observation. Nothing is rendered until a frame is asked for.
    """

    task: Task
    body_names: tuple[str, ...]
    """Movable objects, then fixtures other than the table or floor."""
    region_names: tuple[str, ...]

    def use_collisions(self, collisions: Collisions) -> None:
        """From the next `start` on. A new world has MuJoCo's own default, which is `native`."""

    def start(
        self, trial: int, env_seed: int, settle_steps: int, settle_action: Sequence[float]
    ) -> None:
        """Begin an episode as a newly built env would: seed, reset, set the state, settle."""

    def use_absolute_actions(self) -> None:
        """Until the next `start`, an action is the pose to move to, and then the gripper.

        A pose is a position and an axis-angle, as `transforms.controller_pose` gives the hand's.
        """

    def step(self, action: np.ndarray) -> None:
        """Apply one float64 (7,) action for 1/20 s."""

    def snapshot(self) -> Snapshot: ...

    def holds(self, goal: Goal) -> bool:
        """Evaluate LIBERO's own predicates. Raises InputError on one that it can't evaluate."""

    def state(self) -> np.ndarray:
        """Time, positions and velocities, laid out as a row of the init states."""

    def target_rotation(self) -> np.ndarray:
        """(3, 3) float64: what the controller turns the hand to, until an action has a rotation."""

    def boxes(self, name: str) -> list[Box]:
        """The bounding box of each collision shape of a body, or the one box of a region."""

    def render(self, camera: str, size: int) -> np.ndarray:
        """(size, size, 3) uint8 RGB."""

    def depth(self, camera: str, size: int) -> np.ndarray:
        """(size, size) float32 metres along the camera's axis."""

    def segmentation(self, camera: str, size: int) -> np.ndarray:
        """(size, size) index into `body_names`, or -1."""

    def calibration(self, camera: str, size: int) -> Calibration:
        """The camera's model for `frame[::-1]`."""

    def close(self) -> None: ...


@runtime_checkable
class SavesState(Protocol):
    def save(self) -> Any:
        """All that the next step depends on, as plain data that no later step changes."""

    def restore(self, saved: Any) -> None:
        """Into a world that had the same `start`, in any process. Only a step may follow."""


@runtime_checkable
class Perturbable(Protocol):
    def use_perturbation(self, perturbation: Perturbation | None) -> None:
        """Call it before `start`. It holds until the next call."""


class Simulator(Protocol):
    """The `sim` config group."""

    def open(self, task: Task) -> World: ...


def perturb(world: World, perturbation: Perturbation | None) -> None:
    if isinstance(world, Perturbable):
        world.use_perturbation(perturbation)
    elif perturbation is not None:
        raise InputError(f"perturb={perturbation.kind} needs a `sim` with `use_perturbation`.")


def start_episode(world: World, episode: Episode) -> None:
    """Make `world` ready for the episode's first action, to play it or to replay it."""
    world.use_collisions(episode.collisions)
    perturb(world, episode.perturbation)
    world.start(episode.trial, episode.env_seed, episode.settle_steps, episode.settle_action)
    if episode.control == "absolute":
        world.use_absolute_actions()
