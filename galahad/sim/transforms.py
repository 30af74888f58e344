"""The transforms that env contracts are made of. Images are square, (size, size, 3) uint8."""

import io
from collections.abc import Callable
from typing import Literal

import numpy as np
from PIL import Image

from galahad.sim.world import RobotState

Flip = Literal["rotate_180", "vertical", "horizontal", "none"]
Resample = Literal["bilinear", "lanczos"]
StateLayout = Literal["axis_angle", "quaternion", "joints"]
Gripper = Literal["as_is", "one_is_open"]


def flip(frame: np.ndarray, how: Flip) -> np.ndarray:
    """LIBERO's frames are bottom row first: `vertical` is upright, `rotate_180` also mirrored."""
    axes = {"rotate_180": (0, 1), "vertical": (0,), "horizontal": (1,), "none": ()}[how]
    return np.flip(frame, axes).copy()


def jpeg_round_trip(image: np.ndarray, quality: int) -> np.ndarray:
    """Add the artefacts of a data set that was stored as JPEG."""
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality, subsampling="4:2:0")
    return np.array(Image.open(file))


def resize(image: np.ndarray, size: int, resample: Resample) -> np.ndarray:
    """Bilinear is Pillow's, as in openpi. Lanczos rounds once, at the end, as TensorFlow does."""
    if resample == "bilinear":
        return np.array(Image.fromarray(image).resize((size, size), Image.Resampling.BILINEAR))
    resized = _by_channel(image, lambda each: each.resize((size, size), Image.Resampling.LANCZOS))
    return resized.round().clip(0, 255).astype(np.uint8)


def center_crop(image: np.ndarray, area: float) -> np.ndarray:
    """Zoom in on the middle share of the area, as TensorFlow's `crop_and_resize` does."""
    zoom = np.sqrt(area)
    shift = len(image) * (1 - zoom) / 2
    matrix = (zoom, 0, shift, 0, zoom, shift)
    cropped = _by_channel(
        image,
        lambda each: each.transform(
            each.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
        ),
    )
    return (cropped * (255.5 / 255)).astype(np.uint8)  # TensorFlow's way from floats to bytes.


def state_vector(robot: RobotState, layout: StateLayout) -> np.ndarray:
    """The arm's pose, then both fingers' positions: (8,) for `axis_angle`, else (9,)."""
    if layout == "joints":
        return np.concatenate([robot.joint_pos, robot.gripper_qpos])
    rotation = axis_angle(robot.eef_quat) if layout == "axis_angle" else robot.eef_quat
    return np.concatenate([robot.eef_pos, rotation, robot.gripper_qpos])


def axis_angle(quat: np.ndarray) -> np.ndarray:
    """From xyzw. A negative w is not flipped: policies were trained on states where it wasn't."""
    w = np.clip(quat[3], -1.0, 1.0)
    sine = np.sqrt(1.0 - w * w)
    return np.zeros(3) if sine == 0 else quat[:3] * 2.0 * np.arccos(w) / sine


def libero_gripper(actions: np.ndarray, convention: Gripper) -> np.ndarray:
    """(n, 7) actions with LIBERO's gripper: -1 opens and +1 closes. `one_is_open` closes at 0."""
    if convention == "as_is":
        return actions
    return np.column_stack([actions[:, :-1], -np.sign(2 * actions[:, -1] - 1)])


def _by_channel(image: np.ndarray, change: Callable[[Image.Image], Image.Image]) -> np.ndarray:
    """Apply `change` in floats, which Pillow has for single channels only."""
    channels = np.moveaxis(image, -1, 0).astype(np.float32)
    return np.stack([np.asarray(change(Image.fromarray(each))) for each in channels], axis=-1)
