"""Find the part of a frame that can differ from an earlier one: where a geom has moved or changed.

Without shadows, a pixel depends only on the camera, the lights and the geoms that cover it.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from galahad.sim.fast.views import View, Window

SOLIDS = range(mujoco.mjtGeom.mjGEOM_SPHERE.value, mujoco.mjtGeom.mjGEOM_BOX.value + 1)
CUBE = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], np.float64)
UNBOUNDED = 1e6 * CUBE
GEOM_FIELDS = ("type", "dataid", "matid", "emission", "specular", "shininess", "reflectance")
LIGHT_FIELDS = (
    *("pos", "dir", "attenuation", "cutoff", "exponent"),
    *("ambient", "diffuse", "specular", "headlight", "directional"),
)


class Contents(NamedTuple):
    """All that a frame of one renderer follows from."""

    setting: bytes
    """The views, the lights and the number of geoms."""
    looks: np.ndarray  # (geoms, n): pose, size, colour and material; zeros if it is invisible
    boxes: np.ndarray  # (geoms, 8, 3): the corners of a box around each, in the world

    @classmethod
    def of(
        cls, scene: mujoco.MjvScene, views: list[View], mesh_boxes: dict[int, np.ndarray]
    ) -> "Contents":
        """`mesh_boxes` has (8, 3) corners around each mesh, in its own frame."""
        looks, boxes = [], []
        for geom in scene.geoms[: scene.ngeom]:
            others = [getattr(geom, field) for field in GEOM_FIELDS]
            looks.append(np.concatenate([geom.pos, geom.mat.ravel(), geom.size, geom.rgba, others]))
            if geom.type == mujoco.mjtGeom.mjGEOM_MESH.value:
                boxes.append(mesh_boxes[geom.dataid // 2])
            else:
                boxes.append(CUBE * geom.size.sum() if geom.type in SOLIDS else UNBOUNDED)
        table = np.array(looks)
        corners = np.array(boxes) @ table[:, 3:12].reshape(-1, 3, 3).transpose(0, 2, 1)
        corners += table[:, None, :3]
        table[table[:, 18] <= 0] = 0  # Such as the gripper's sites, one of which is 20 m long.
        setting = [
            getattr(light, f) for light in scene.lights[: scene.nlight] for f in LIGHT_FIELDS
        ]
        setting += [part for view in views for part in (view.projection, view.window, view.near)]
        setting += [scene.camera[0].frustum_far, scene.flags, scene.ngeom]
        return cls(b"".join(np.asarray(part).tobytes() for part in setting), table, corners)

    def changed_since(self, earlier: "Contents") -> np.ndarray:
        """(geoms,) bool. The settings must be the same."""
        changed: np.ndarray = (self.looks != earlier.looks).any(axis=1)
        return changed


def box_around(points: np.ndarray) -> np.ndarray:
    return np.where(CUBE < 0, points.min(axis=0), points.max(axis=0)).astype(np.float64)


def in_view(view: View, boxes: np.ndarray) -> np.ndarray:
    """(boxes,) bool: false where all the corners lie well beyond one side of the view's window."""
    x, y, depth = _project(view, boxes)
    left, right, bottom, top = view.window
    beyond = np.array([left * depth - x, x - right * depth, bottom * depth - y, y - top * depth])
    reach = np.maximum(depth, 0) + 1e-4 * view.focal  # A pixel, and a tenth of a millimetre.
    inside: np.ndarray = ~((beyond > reach).all(axis=2).any(axis=0) | (depth < 0).all(axis=1))
    return inside


def window_around(views: list[View], boxes: np.ndarray) -> Window:
    """Whole pixels that hold the boxes in all the views, with one to spare on each side."""
    size, points = views[0].window[1], []
    for view in views:
        x, y, depth = _project(view, boxes[in_view(view, boxes)]).reshape(3, -1)
        left, right, bottom, top = view.window
        if (depth < view.near).any():
            points += [[left, bottom], [right, top]]
        else:
            points += np.clip(
                np.array([x, y]).T / depth[:, None], [left, bottom], [right, top]
            ).tolist()
    if not points:
        return 0.0, 0.0, 0.0, 0.0
    left, bottom = np.clip(np.floor(np.min(points, axis=0)) - 1, 0, size).tolist()
    right, top = np.clip(np.ceil(np.max(points, axis=0)) + 1, 0, size).tolist()
    return left, right, bottom, top


def _project(view: View, boxes: np.ndarray) -> np.ndarray:
    """(3, boxes, 8) of x * depth, y * depth and depth."""
    return np.moveaxis(boxes @ view.projection[:, :3].T + view.projection[:, 3], 2, 0)
