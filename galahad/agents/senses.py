"""What the perception verbs give. Metres, world frame; images are upright and unmirrored."""

import io
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from galahad.agents.failures import Failure
from galahad.errors import unknown
from galahad.records.hashing import derive_seed
from galahad.sim.observation import Observation

STRAY_PERCENT = 0.5
DEPTH_PNG_UNIT = 0.001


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
class Senses:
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
            raise Failure("not_visible", message, name=name, camera=camera)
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
        raise Failure("refused", str(unknown("name", name, names)))
