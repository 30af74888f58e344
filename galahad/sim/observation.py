"""What a policy sees. Nothing is rendered or computed until it is read."""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np

from galahad.errors import GalahadError, InputError, unknown
from galahad.records.hashing import derive_seed
from galahad.sim.contract import Contract
from galahad.sim.stopwatch import timed
from galahad.sim.world import Box, Calibration, RobotState, Snapshot, World


@dataclass(frozen=True)
class Thing:
    """The truth about an object, fixture or region. Metres, world frame."""

    category: str
    """Such as "orange_juice"; "region" for a region."""
    movable: bool
    position: np.ndarray  # (3,)
    quat: np.ndarray | None  # (4,) xyzw; None for a region
    boxes: list[Box]
    finger_contact: np.ndarray  # (2,) bool: left, right


class Observation(Protocol):
    """One step's view of the world, which can be read only until `act` returns."""

    instruction: str
    step: int
    """The index of the next action."""
    chunk_size: int
    """How many actions of a chunk will run before the next query."""
    max_steps: int
    seed: int
    """The episode's seed for the policy, which `reset` also gets."""
    slot: int
    """The same all through an episode, and different for episodes that are in flight together."""
    delay: int
    """With `latency.mode=rtc`, how many of the reply's first actions will be skipped. Else 0."""

    @property
    def actions_left(self) -> np.ndarray | None:
        """With `latency.mode=rtc`, what is left of the running reply, as the policy returned it.

        (n, action size), of which row 0 runs at `step`. None if nothing is, and in other modes.
        """

    @property
    def state(self) -> np.ndarray:
        """The contract's state vector."""

    @property
    def robot(self) -> RobotState: ...

    @property
    def things(self) -> dict[str, Thing]:
        """Every object, fixture and region by name, for a privileged policy only."""

    def image(self, camera: str) -> np.ndarray:
        """(H, W, 3) uint8 from "agentview" or "wrist", flipped and resized by the contract."""

    def rgb(self, camera: str, size: int) -> np.ndarray:
        """(size, size, 3) uint8, upright and unmirrored, as are the three below."""

    def depth(self, camera: str, size: int) -> np.ndarray:
        """(size, size) float32 metres along the camera's axis."""

    def mask(self, name: str, camera: str, size: int) -> np.ndarray:
        """(size, size) bool: the pixels of an object or fixture."""

    def calibration(self, camera: str, size: int) -> Calibration:
        """The camera's intrinsics and pose, for an image of this size."""

    @property
    def body_names(self) -> tuple[str, ...]:
        """The names that `mask` takes."""

    @property
    def state_hash(self) -> str:
        """A hash of the simulator's state, which shows only whether the world has changed."""


@dataclass
class LiveObservation:
    """An `Observation` of a running world, until `expire` says that the world has moved on."""

    instruction: str
    step: int
    chunk_size: int
    max_steps: int
    _world: World
    _snapshot: Snapshot
    _contract: Contract
    _privileged: bool
    _alter_image: Callable[..., np.ndarray]
    seed: int = 0
    slot: int = 0
    delay: int = 0
    actions_left: np.ndarray | None = None

    def __post_init__(self) -> None:
        self._images: dict[str, np.ndarray] = {}
        self._expired = False

    def expire(self) -> None:
        self._expired = True

    @property
    def state(self) -> np.ndarray:
        return self._contract.state(self.robot)

    @property
    def robot(self) -> RobotState:
        return self._snapshot.robot.copy()  # The snapshot is a row of the trace.

    @property
    def body_names(self) -> tuple[str, ...]:
        return self._world.body_names

    @property
    def state_hash(self) -> str:
        return hashlib.sha256(self._live().state().tobytes()).hexdigest()

    @cached_property
    def things(self) -> dict[str, Thing]:
        if not self._privileged:
            raise InputError(
                "The policy read true object poses, but isn't declared privileged. "
                "Give it `traits = PolicyTraits(privileged=True)`."
            )
        world, snapshot = self._live(), self._snapshot.copy()
        problem = world.task.problem
        categories = problem.fixtures | problem.objects
        things = {
            name: Thing(
                categories[name],
                name in problem.objects,
                snapshot.body_pos[index],
                snapshot.body_quat[index],
                world.boxes(name),
                snapshot.finger_contact[index],
            )
            for index, name in enumerate(world.body_names)
        }
        for name in world.region_names:
            boxes = world.boxes(name)
            things[name] = Thing("region", False, boxes[0].center, None, boxes, np.zeros(2, bool))
        return things

    @timed("rendering")
    def image(self, camera: str) -> np.ndarray:
        if camera not in self._images:
            image = self._contract.view(camera, self._live().render)
            self._images[camera] = self._altered(image, camera)
        return self._images[camera]

    @timed("rendering")
    def rgb(self, camera: str, size: int) -> np.ndarray:
        return self._altered(_upright(self._live().render(camera, size)), camera)

    @timed("rendering")
    def depth(self, camera: str, size: int) -> np.ndarray:
        return _upright(self._live().depth(camera, size))

    @timed("rendering")
    def mask(self, name: str, camera: str, size: int) -> np.ndarray:
        if name not in self.body_names:
            raise GalahadError(str(unknown("object", name, self.body_names)))
        return _upright(self._live().segmentation(camera, size)) == self.body_names.index(name)

    def calibration(self, camera: str, size: int) -> Calibration:
        return self._live().calibration(camera, size)

    def _altered(self, image: np.ndarray, camera: str) -> np.ndarray:
        return altered(self._alter_image, image, self.seed, step=self.step, camera=camera)

    def _live(self) -> World:
        if self._expired:
            raise moved_on(self.step)
        return self._world


def altered(
    hook: Callable[..., np.ndarray], array: np.ndarray, policy_seed: int, **known: Any
) -> np.ndarray:
    """Call a probe's hook, with those of `seed` and `known` that it names.

    Its seed isn't the policy's own, or the two could draw the same noise.
    """
    names, takes_all = _of_method(hook.__func__) if inspect.ismethod(hook) else _parameters(hook)
    if takes_all or "seed" in names:
        known["seed"] = derive_seed("probe", policy_seed)
    return hook(array, **{name: known[name] for name in known if takes_all or name in names})


def _parameters(hook: Callable[..., Any]) -> tuple[frozenset[str], bool]:
    """Their names, and whether it takes any keyword."""
    named = inspect.signature(hook).parameters
    return frozenset(named), any(each.kind is each.VAR_KEYWORD for each in named.values())


_of_method = lru_cache(maxsize=16)(_parameters)  # It would take a twentieth of each step.


def moved_on(step: int) -> GalahadError:
    return GalahadError(
        f"The observation of step {step} was first read after the world had moved on. "
        "Read what you need before act() returns, and keep the arrays."
    )


def _upright(frame: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(frame[::-1])
