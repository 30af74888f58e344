"""Where things lie in the picture: one crop for all panels, the rings, and the hand's path."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.records.episode import Trace
from galahad.sim.world import Calibration, World

ASPECT = 4 / 3
HAND_RADIUS = 0.07  # Metres that are kept in view around the hand.
MARGIN = 0.03  # Of the full frame.
SMALLEST_CROP = 0.6  # Of the full frame's width.


@dataclass(frozen=True)
class Sphere:
    """What encloses a body. Metres."""

    offset: np.ndarray  # (3,) of its centre, in the body's own frame
    radius: float

    @classmethod
    def around(cls, world: World, name: str) -> "Sphere":
        corners = np.concatenate([box.corners for box in world.boxes(name)])
        center = (corners.min(axis=0) + corners.max(axis=0)) / 2
        now, index = world.snapshot(), world.body_names.index(name)
        to_body = Rotation.from_quat(now.body_quat[index]).inv()
        radius = float(np.linalg.norm(corners - center, axis=1).max())
        return cls(to_body.apply(center - now.body_pos[index]), radius)

    def path(self, trace: Trace, name: str) -> np.ndarray:
        """(n + 1, 3) of its centre in the world."""
        rotations = Rotation.from_quat(trace.body_quat[:, trace.body_index(name)])
        return trace.path_of(name) + rotations.apply(self.offset)


@dataclass(frozen=True)
class ClipView:
    """One side of a clip. The other may have a moved camera, or other objects."""

    camera: Calibration
    trace: Trace
    spheres: dict[str, Sphere]

    @classmethod
    def of(cls, world: World, size: int, trace: Trace, names: Iterable[str]) -> "ClipView":
        spheres = {name: Sphere.around(world, name) for name in names}
        return cls(world.calibration("agentview", size), trace, spheres)

    def hand(self) -> np.ndarray:
        return _circles(self.camera, self.trace.eef, HAND_RADIUS)

    def body(self, name: str) -> np.ndarray:
        sphere = self.spheres[name]
        return _circles(self.camera, sphere.path(self.trace, name), sphere.radius)


@dataclass(frozen=True)
class Framing:
    size: int
    """Pixels along each side of the full frame."""
    views: Sequence[ClipView]
    crop: tuple[int, int, int, int]
    """Left, top, right and bottom, in the upright frame."""

    @classmethod
    def of(cls, size: int, views: Sequence[ClipView]) -> "Framing":
        """Keep the hand and the named bodies in view, throughout all of the traces."""
        circles = [view.hand() for view in views]
        circles += [view.body(name) for view in views for name in view.spheres]
        return cls(size, views, _crop_around(np.concatenate(circles), size))

    def rings(self, name: str, side: int = 0) -> np.ndarray:
        """(n + 1, 3) of column, row and radius, as shares of the crop's width."""
        return self._in_crop(self.views[side].body(name))

    def hand(self, side: int = 0) -> np.ndarray:
        """(n + 1, 2) of column and row, as shares of the crop's width."""
        return self._in_crop(self.views[side].hand())[:, :2]

    def _in_crop(self, circles: np.ndarray) -> np.ndarray:
        left, top, right, _ = self.crop
        return (circles - [left, top, 0]) / (right - left)


def _circles(camera: Calibration, centers: np.ndarray, radius: float) -> np.ndarray:
    """(n, 3) pixels of column, row and radius, from the top left corner of the frame.

    What has been thrown behind the camera gets no radius, and a place outside the frame.
    """
    column, row, depth = camera.project(centers).T
    circles = np.stack([column + 0.5, row + 0.5, camera.intrinsics[0, 0] * radius / depth], axis=1)
    return np.where(depth[:, None] > radius, circles, [-1, -1, 0])


def _crop_around(circles: np.ndarray, size: int) -> tuple[int, int, int, int]:
    reach = circles[:, 2:] + MARGIN * size
    low = np.clip((circles[:, :2] - reach).min(axis=0), 0, size)
    high = np.clip((circles[:, :2] + reach).max(axis=0), 0, size)
    needed = high - low
    width = min(max(needed[0], needed[1] * ASPECT, SMALLEST_CROP * size), size)
    extent = np.minimum(np.ceil([width, max(needed[1], width / ASPECT)]), size)
    corner = np.clip(np.round((low + high - extent) / 2), 0, size - extent)
    left, top, right, bottom = map(int, (*corner, *(corner + extent)))
    return left, top, right, bottom
