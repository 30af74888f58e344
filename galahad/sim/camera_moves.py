"""Where a `CameraMove` leaves a camera."""

import functools

import numpy as np

from galahad.records.perturbation import CameraMove


@functools.lru_cache(maxsize=64)
def moved_camera(
    position: tuple[float, ...], wxyz: tuple[float, ...], move: CameraMove
) -> tuple[np.ndarray, np.ndarray]:
    """The new position (3,) and MuJoCo's rotation matrix (9,), of a camera fixed in the world."""
    from scipy.spatial.transform import Rotation  # Slow to import, and few runs need it.

    point, quat, height = np.array(position), np.roll(wxyz, -1), move.pivot_height
    if height is None:
        axis = Rotation.from_quat(quat).apply([0, 0, -1])
        height = point[2] - axis[2] * (point[:2] @ axis[:2]) / (axis[:2] @ axis[:2])
    pivot = np.array([0, 0, height])
    # Each stage is an axis, an angle, and a factor on the distance, or None to turn in place.
    stages = [
        ("y", -move.elevation, 1.0),
        ("z", move.azimuth, 1.0),
        ("z", None, move.distance),
        ("z", move.pan or None, None),
        ("y", -move.tilt or None, None),
    ]
    for name, degrees, factor in stages[not move.elevation :]:
        turn = Rotation.from_euler(name, degrees or 0, degrees=True)
        if degrees is not None:  # Even 0 normalizes a rounded quaternion, as in LIBERO-Plus.
            quat = (turn * Rotation.from_quat(quat)).as_quat()
        if factor is not None:
            point = pivot + factor * turn.apply(point - pivot)
        if move.decimals is not None:
            point, quat = (
                np.array([round(value, move.decimals) for value in each.tolist()])
                for each in (point, quat)
            )
    return point, Rotation.from_quat(quat).as_matrix().ravel()
