"""The transforms that env contracts are made of. Images are square, (size, size, 3) uint8."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from PIL import Image

from galahad.errors import GalahadError
from galahad.sim.world import RobotState

Flip = Literal["rotate_180", "vertical", "horizontal", "none"]
Resample = Literal["bilinear", "lanczos"]
JpegDecoder = Literal["accurate", "fast"]
Channels = Literal["rgb", "bgr"]
StateLayout = Literal["axis_angle", "quaternion", "quaternion_wxyz", "rot6d", "joints"]
QuaternionSign = Literal["as_is", "positive_w", "negated"]
ActionLayout = Literal["axis_angle", "rot6d"]
Gripper = Literal["as_is", "inverted", "one_is_open", "one_is_closed"]
SentenceCase = Literal["as_is", "lower", "capitalized"]
FullStop = Literal["as_is", "add", "drop"]

ACTION_SIZES: dict[ActionLayout, int] = {"axis_angle": 7, "rot6d": 10}
HAND_TO_CONTROLLER = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
"""The controller steers a frame that is a quarter turn about z from the observed hand's."""
SHORTEST_COLUMN = 1e-6


def flip(frame: np.ndarray, how: Flip) -> np.ndarray:
    """LIBERO's frames are bottom row first: `vertical` is upright, `rotate_180` also mirrored."""
    axes = {"rotate_180": (0, 1), "vertical": (0,), "horizontal": (1,), "none": ()}[how]
    return np.flip(frame, axes).copy()


def jpeg_round_trip(
    image: np.ndarray, quality: int, decoder: JpegDecoder = "accurate"
) -> np.ndarray:
    """Add the artefacts of a data set that was stored as JPEG. TensorFlow decodes it `fast`."""
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality, subsampling="4:2:0")
    if decoder == "accurate":
        return np.array(Image.open(file))
    import simplejpeg  # Pillow has the fast transform only together with rougher colours.

    return np.asarray(simplejpeg.decode_jpeg(file.getvalue(), fastdct=True))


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


def ordered_channels(image: np.ndarray, channels: Channels) -> np.ndarray:
    return image if channels == "rgb" else image[..., ::-1].copy()


def signed(robot: RobotState, sign: QuaternionSign) -> RobotState:
    """q and -q are one rotation, but not one input: their axis-angles differ by a whole turn."""
    negate = sign == "negated" or (sign == "positive_w" and robot.eef_quat[3] < 0)
    return replace(robot, eef_quat=-robot.eef_quat) if negate else robot


def state_vector(robot: RobotState, layout: StateLayout) -> np.ndarray:
    """The arm's pose, then both fingers unless it is `rot6d`: (8,) for `axis_angle`, else (9,)."""
    match layout:
        case "axis_angle":
            parts = [robot.eef_pos, axis_angle(robot.eef_quat), robot.gripper_qpos]
        case "quaternion":
            parts = [robot.eef_pos, robot.eef_quat, robot.gripper_qpos]
        case "quaternion_wxyz":
            parts = [robot.eef_pos, np.roll(robot.eef_quat, 1), robot.gripper_qpos]
        case "rot6d":
            parts = [robot.eef_pos, *controller_rotation(robot).T[:2]]
        case "joints":
            parts = [robot.joint_pos, robot.gripper_qpos]
    return np.concatenate(parts)


def controller_rotation(robot: RobotState) -> np.ndarray:
    """(3, 3): robosuite's `controller.ee_ori_mat`, at the moment of the observation."""
    return _rotations().from_quat(robot.eef_quat).as_matrix() @ HAND_TO_CONTROLLER


def controller_pose(robot: RobotState) -> np.ndarray:
    """(6,) position and axis-angle: the absolute action that holds the hand where it is."""
    rotation = _rotations().from_matrix(controller_rotation(robot))
    return np.concatenate([robot.eef_pos, rotation.as_rotvec()])


def axis_angle(quat: np.ndarray) -> np.ndarray:
    """From xyzw. A negative w is not flipped: policies were trained on states where it wasn't."""
    w = np.clip(quat[3], -1.0, 1.0)
    sine = np.sqrt(1.0 - w * w)
    return np.zeros(3) if sine == 0 else quat[:3] * 2.0 * np.arccos(w) / sine


def with_axis_angles(actions: np.ndarray, layout: ActionLayout) -> np.ndarray:
    """(n, 7). In `rot6d`, values 3 to 8 are a rotation's first two columns, one after the other."""
    if layout == "axis_angle":
        return actions
    first, second = _unit(actions[:, 3:6]), actions[:, 6:9]
    second = _unit(second - first * (first * second).sum(axis=1, keepdims=True))
    matrices = np.stack([first, second, np.cross(first, second)], axis=-1)
    axis_angles = _rotations().from_matrix(matrices).as_rotvec()
    return np.column_stack([actions[:, :3], axis_angles, actions[:, 9]])


def scaled(actions: np.ndarray, translation: float, rotation: float) -> np.ndarray:
    return actions * [*[translation] * 3, *[rotation] * 3, 1.0]


def libero_gripper(actions: np.ndarray, convention: Gripper) -> np.ndarray:
    """(n, 7) actions with LIBERO's gripper: -1 opens and +1 closes."""
    grip = actions[:, -1]
    match convention:
        case "inverted":
            grip = -grip
        case "one_is_open":
            grip = -np.sign(2 * grip - 1)
        case "one_is_closed":
            grip = np.where(grip > 0.5, 1.0, -1.0)
    return np.column_stack([actions[:, :-1], grip])


def cased(sentence: str, case: SentenceCase) -> str:
    if case == "capitalized":
        return sentence[:1].upper() + sentence[1:]
    return sentence.lower() if case == "lower" else sentence


def stopped(sentence: str, full_stop: FullStop) -> str:
    """An empty sentence gets no full stop, and nor does a question or an exclamation."""
    if full_stop == "add" and sentence and not sentence.endswith((".", "?", "!")):
        return f"{sentence}."
    return sentence.rstrip(".") if full_stop == "drop" else sentence


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not ((lengths > SHORTEST_COLUMN) & np.isfinite(lengths)).all():
        raise GalahadError(
            "The policy returned a rot6d action that is no rotation: its two columns are "
            "parallel, or one has no usable length."
        )
    return vectors / lengths


def _rotations() -> Any:
    from scipy.spatial.transform import Rotation  # Slow to import, and few contracts need it.

    return Rotation


def _by_channel(image: np.ndarray, change: Callable[[Image.Image], Image.Image]) -> np.ndarray:
    """Apply `change` in floats, which Pillow has for single channels only."""
    channels = np.moveaxis(image, -1, 0).astype(np.float32)
    return np.stack([np.asarray(change(Image.fromarray(each))) for each in channels], axis=-1)
