"""The views from which `mjr_render` draws a scene: the camera's own, and one in a mirror."""

from typing import NamedTuple

import mujoco
import numpy as np

OPAQUE = 0.995  # mjr_render's threshold on alpha.
MIRROR_SHAPES = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_BOX)

type Window = tuple[float, float, float, float]
"""Left, right, bottom and top, in pixels."""


class View(NamedTuple):
    """Pixels count from the bottom left corner of a square frame."""

    projection: np.ndarray  # (3, 4), from the world to (x * depth, y * depth, depth)
    window: Window
    near: float  # metres
    focal: float  # pixels
    samples: np.ndarray  # (n, 2): where within a pixel the frame is sampled
    mirrored: bool


def pose_of(geom: mujoco.MjvGeom) -> np.ndarray:
    """(4, 4) from the geom's frame to the world."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = geom.mat, geom.pos
    return pose


def views_of(
    scene: mujoco.MjvScene, geoms: list[mujoco.MjvGeom], size: int, samples: np.ndarray
) -> list[View]:
    camera = mujoco.mjv_averageCamera(*scene.camera)
    direct = _camera_view(camera, size, samples)
    # Only the first reflective geom reflects, and only on its upper side.
    for geom in geoms:
        if geom.reflectance > 0 and geom.type in MIRROR_SHAPES and geom.rgba[3] >= OPAQUE:
            return [direct, _mirror_view(direct, geom)]
    return [direct]


def narrowed(view: View, window: Window) -> View:
    across, up = np.clip(view.window[:2], *window[:2]), np.clip(view.window[2:], *window[2:])
    (left, right), (bottom, top) = across.tolist(), up.tolist()
    return view._replace(window=(left, right, bottom, top))


def _camera_view(camera: mujoco.MjvGLCamera, size: int, samples: np.ndarray) -> View:
    forward = _unit(camera.forward.astype(np.float64))
    right = _unit(np.cross(forward, camera.up))
    axes = np.array([right, np.cross(right, forward), forward])
    focal = size * camera.frustum_near / (camera.frustum_top - camera.frustum_bottom)
    intrinsics = np.array([[focal, 0, size / 2], [0, focal, size / 2], [0, 0, 1]])
    projection = intrinsics @ np.column_stack([axes, -axes @ camera.pos])
    window = (0.0, float(size), 0.0, float(size))
    return View(projection, window, camera.frustum_near, focal, samples, mirrored=False)


def _mirror_view(direct: View, geom: mujoco.MjvGeom) -> View:
    pose, window = pose_of(geom), direct.window
    if geom.type == mujoco.mjtGeom.mjGEOM_BOX:
        pose[:3, 3] += geom.size[2] * pose[:3, 2]
        corners = np.array([[x, y, 0, 1] for x in (-1, 1) for y in (-1, 1)]) * [*geom.size, 1]
        x, y, depth = direct.projection @ pose @ corners.T
        if depth.min() > direct.near:
            x, y, size = x / depth, y / depth, window[1]
            outline = [x.min() - 1, x.max() + 1, y.min() - 1, y.max() + 1]
            left, right, bottom, top = np.clip(outline, 0, size).tolist()
            window = (left, right, bottom, top)
    normal = pose[:3, 2]
    reflection = np.eye(4)
    reflection[:3] -= 2 * np.outer(normal, [*normal, -normal @ pose[:3, 3]])
    return direct._replace(projection=direct.projection @ reflection, window=window, mirrored=True)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
