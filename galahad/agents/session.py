"""One episode as an agent meets it: its requests are checked, carried out and logged here."""

import io
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import Field, ValidationError
from scipy import ndimage
from scipy.spatial.transform import Rotation

from galahad.agents import verbs
from galahad.agents.arm import CLOSE, GRIPPER_DOWN, OPEN, ArmController, Steps
from galahad.agents.events import BudgetExhausted, EpisodeLog, EventQueue, RequestFailed
from galahad.errors import explain, unknown
from galahad.policies.backoff import CLOCK
from galahad.policies.base import Belief, Finish
from galahad.records.hashing import derive_seed
from galahad.sim.observation import Observation

STRAY_PERCENT = 0.5
DEPTH_PNG_UNIT = 0.001

EMPTY_WIDTH = 0.003  # Fingers that have closed on nothing are nearer than this.
OPEN_WIDTH = 0.078


def png(image: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def unproject(depth: np.ndarray, intrinsics: np.ndarray, camera_to_world: np.ndarray) -> np.ndarray:
    """(H, W, 3): the world point at each pixel."""
    rows, columns = np.indices(depth.shape)
    rays = np.stack([columns, rows, np.ones_like(rows)], axis=-1) @ np.linalg.inv(intrinsics).T
    return (rays * depth[..., None]) @ camera_to_world[:3, :3].T + camera_to_world[:3, 3]


@dataclass(frozen=True)
class Perception:
    """What the perception verbs give. Metres, world frame; images are upright and unmirrored."""

    observe: Callable[[], Observation]
    size: int
    depth_noise: float
    """The standard deviation at a range of 1 m."""
    seed: int

    def objects(self) -> list[str]:
        return sorted(self.observe().body_names)

    def regions(self) -> list[str]:
        return sorted(self.observe().things.keys() - self.objects())

    def pose(self, name: str) -> dict[str, Any]:
        things = self.observe().things
        _check_name(name, things)
        thing = things[name]
        corners = np.concatenate([box.corners for box in thing.boxes])
        return {
            "position": thing.position,
            "orientation": thing.quat,
            "low": corners.min(axis=0),
            "high": corners.max(axis=0),
            "boxes": [asdict(box) for box in thing.boxes],
        }

    def mask(self, name: str, camera: str) -> np.ndarray:
        _check_name(name, self.objects())
        return self.observe().mask(name, camera, self.size)

    def locate(self, name: str, camera: str) -> dict[str, Any]:
        # At an object's outline, a pixel's depth may be that of the background.
        inside = ndimage.binary_erosion(self.mask(name, camera))
        if not inside.any():
            message = f"Too little of {name} shows from the {camera} camera."
            raise RequestFailed("not_visible", message, name=name, camera=camera)
        points = unproject(**self.depth(camera))[inside]
        low, high = np.percentile(points, [STRAY_PERCENT, 100 - STRAY_PERCENT], axis=0)
        return {"center": (low + high) / 2, "low": low, "high": high, "pixels": len(points)}

    def depth(self, camera: str) -> dict[str, Any]:
        observation = self.observe()
        depth = observation.depth(camera, self.size)
        if self.depth_noise:
            # Seeded by the step, so that asking again can't average the noise away.
            random = np.random.default_rng(derive_seed(self.seed, observation.step, camera))
            depth = depth + random.normal(0, self.depth_noise * depth**2).astype(np.float32)
        return {"depth": depth, **asdict(observation.calibration(camera, self.size))}

    def look(self, camera: str) -> dict[str, Any]:
        observation = self.observe()
        view = {"rgb": observation.rgb(camera, self.size), **self.depth(camera)}
        millimetres = np.clip(view["depth"] / DEPTH_PNG_UNIT, 0, 2**16 - 1).round()
        stem = f"{observation.step:04d}_{camera}"
        files = {f"{stem}.png": view["rgb"], f"{stem}_depth.png": millimetres.astype(np.uint16)}
        return view | {"files": {name: png(image) for name, image in files.items()}}

    def held(self) -> list[str]:
        """What both fingers touch."""
        things = self.observe().things
        return sorted(name for name, thing in things.items() if thing.finger_contact.all())


def _check_name(name: str, names: Iterable[str]) -> None:
    if name not in names:
        raise RequestFailed("refused", str(unknown("name", name, names)))


@dataclass(frozen=True)
class SessionRules:
    """Which verbs an agent has, what they show it, and how long it may take."""

    tier: verbs.Tier
    allowed: tuple[str, ...]
    image_size: int
    legible: bool
    max_seconds: float
    depth_noise: float = 0.0


ImageSize = Annotated[int, Field(ge=64, le=1024, strict=True)]


class AgentSession:
    """One episode of an agent. `observation` is replaced at each `act`."""

    def __init__(
        self, rules: SessionRules, seed: int, events: EventQueue, observation: Observation
    ) -> None:
        self.rules, self.seed, self.events, self.observation = rules, seed, events, observation
        self.log = EpisodeLog()
        self.belief: Belief | None = None
        self.swap_undelivered = False
        """A swap is recorded as heard, so the deadline waits until the agent has received it."""
        self._arm = ArmController(lambda: self.observation, events)
        self._perception = Perception(
            lambda: self.observation, rules.image_size, rules.depth_noise, seed
        )
        self._deadline = CLOCK.now() + rules.max_seconds

    @property
    def out_of_time(self) -> bool:
        return CLOCK.now() > self._deadline

    def check_clock(self) -> None:
        if self.out_of_time and not self.swap_undelivered:
            raise BudgetExhausted("time_budget")

    def note(self, event: str, **details: Any) -> None:
        self.log.write(self.observation.step, event, **details)

    def state(self) -> dict[str, Any]:
        observation = self.observation
        return {
            "instruction": observation.instruction,
            "step": observation.step,
            "steps_left": observation.max_steps - observation.step,
            "position": observation.robot.eef_pos,
            "orientation": observation.robot.eef_quat,
            "gripper_width": round(self._arm.width, 4),
            "joints": observation.robot.joint_pos,
        }

    def request(self, verb: str, arguments: str) -> Steps[dict[str, Any]]:
        """Answer `{"ok": True, "result": ...}`, or a failure. `arguments` is unchecked JSON."""
        if verb not in self.rules.allowed:
            message = f"{verb} is not available in this episode (tier {self.rules.tier})."
            if verb not in verbs.VERBS:
                message = str(unknown("verb", verb[:80], self.rules.allowed))
            return self.refuse(message, verb=verb[:80], tamper="verbs")
        try:
            checked = verbs.VERBS[verb].model_validate_json(arguments)
        except ValidationError as error:
            return self.refuse(f"{verb}: {explain(error)}", verb=verb)

        self.note("request", verb=verb, arguments=checked.model_dump())
        try:
            return {"ok": True, "result": (yield from self._perform(verb, checked))}
        except RequestFailed as failure:
            self.note(failure.kind, verb=verb, message=str(failure))
            if not self.rules.legible and failure.kind in ("blocked", "not_visible"):
                return _failed("failed", f"{verb} failed.", {})
            return _failed(failure.kind, str(failure), failure.evidence)

    def refuse(self, message: str, **details: Any) -> dict[str, Any]:
        self.note("refused", message=message, **details)
        return _failed("refused", message, {})

    def _perform(self, verb: str, asked: Any) -> Steps[Any]:
        arm = self._arm
        if verb in verbs.PERCEPTION[self.rules.tier]:
            return getattr(self._perception, verb)(**asked.model_dump())
        match verb:
            case "gripper_down":
                return np.array(GRIPPER_DOWN)
            case "check_grasp":
                return self._grasp()
            case "move_to":
                rotation = asked.orientation and Rotation.from_quat(asked.orientation)
                yield from arm.move(
                    np.array(asked.position), rotation, asked.speed, asked.tolerance
                )
            case "move_by":
                yield from arm.move(arm.position + asked.offset, None, asked.speed, asked.tolerance)
            case "rotate":
                yield from arm.turn(Rotation.from_euler(asked.axis, asked.degrees, degrees=True))
            case "open_gripper":
                yield from arm.work_gripper(OPEN)
            case "close_gripper":
                yield from arm.work_gripper(CLOSE)
                return self._grasp()
            case "wait":
                yield from arm.wait(asked.steps)
            case "declare_target":
                self.belief = Belief(asked.phrase, np.array(asked.position))
            case "finish":
                while True:  # Only a refutation brings a finish back.
                    yield Finish(asked.complete)
                    self.events.interrupt(self.observation.step)
        return self.state()

    def _grasp(self) -> dict[str, Any]:
        closing, width = self._arm.closing, round(self._arm.width, 4)
        if self.rules.tier == "t3":
            return {"holding": closing and EMPTY_WIDTH < width < OPEN_WIDTH, "gripper_width": width}
        held = self._perception.held() if closing else []
        return {"holding": bool(held), "gripper_width": width, "objects": held}


def _failed(kind: str, message: str, evidence: dict[str, Any]) -> dict[str, Any]:
    return {"ok": False, "kind": kind, "message": message, "evidence": evidence}
