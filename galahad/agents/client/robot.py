"""The robot, as a program sees it. Metres in the world frame; quaternions are (x, y, z, w).

This file is all that a program imports, so it needs nothing but NumPy. Results have attributes.
"""

import base64
import json
import os
import socket
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

Numbers = Sequence[float] | np.ndarray


class RobotError(Exception):
    """A request failed. `kind` says how, and `evidence` has the figures of the message."""

    def __init__(self, kind: str, message: str, evidence: SimpleNamespace) -> None:
        super().__init__(message)
        self.kind, self.evidence = kind, evidence


class Interrupted(BaseException):
    """A new instruction or a verifier's objection. `except Exception` doesn't swallow it."""


def state() -> Any:
    """Gives instruction, step, steps_left, position, orientation, gripper_width and joints."""
    return _call("state")


def move_to(
    position: Numbers,
    orientation: Numbers | None = None,
    speed: float = 1.0,
    tolerance: float = 0.005,
) -> Any:
    """Move the point between the fingertips to a position in a straight line, and turn the hand
    if an orientation is given. Speed is 0.1 to 1, where 1 is about 0.012 m a step."""
    return _call(
        "move_to", position=position, orientation=orientation, speed=speed, tolerance=tolerance
    )


def move_by(offset: Numbers, speed: float = 1.0, tolerance: float = 0.005) -> Any:
    """Move the hand by an offset along the world's axes."""
    return _call("move_by", offset=offset, speed=speed, tolerance=tolerance)


def rotate(axis: str, degrees: float) -> Any:
    """Turn the hand in place about the world's "x", "y" or "z" axis, by up to 170 degrees."""
    return _call("rotate", axis=axis, degrees=degrees)


def open_gripper() -> Any:
    """Open the fingers, to 0.08 m."""
    return _call("open_gripper")


def close_gripper() -> Any:
    """Close the fingers and keep them closed. Gives holding and gripper_width."""
    return _call("close_gripper")


def check_grasp() -> Any:
    """Gives holding (whether something is between the closed fingers) and gripper_width."""
    return _call("check_grasp")


def wait(steps: int) -> Any:
    """Hold still for up to 100 steps."""
    return _call("wait", steps=steps)


def declare_target(phrase: str, position: Numbers) -> Any:
    """Say what you are going for and where you believe it is, so that a verifier can check."""
    return _call("declare_target", phrase=phrase, position=position)


def finish(complete: bool) -> None:
    """End the episode: complete is true if you hold the task to be done, false if unable."""
    _call("finish", complete=complete)


def objects() -> list[str]:
    """The names of the objects and fixtures."""
    return _call("objects")


def regions() -> list[str]:
    """The names of the regions, such as the inside of a basket."""
    return _call("regions")


def pose(name: str) -> Any:
    """The true position, orientation and bounds (low, high) of an object or region, and the
    boxes of its shape, each with center, rotation (3, 3) and half_size."""
    return _call("pose", name=name)


def mask(name: str, camera: str = "agentview") -> np.ndarray:
    """(H, W) bool: the pixels of an object."""
    return _call("mask", name=name, camera=camera)


def locate(name: str, camera: str = "agentview") -> Any:
    """The center and bounds (low, high) of what the camera sees of an object, and its pixels."""
    return _call("locate", name=name, camera=camera)


def depth(camera: str = "agentview") -> Any:
    """Gives depth (H, W) along the camera's axis, intrinsics (3, 3) and camera_to_world (4, 4)."""
    return _call("depth", camera=camera)


def look(camera: str = "agentview") -> Any:
    """Gives rgb (H, W, 3), depth (H, W) along the camera's axis, intrinsics (3, 3) and
    camera_to_world (4, 4). Saves both images in views/, and gives their paths as files."""
    view = _call("look", camera=camera)
    # Saved from in here: a host that wrote into the workspace could be led astray by a link.
    folder = Path(os.environ["ROBOT_WORKSPACE"], "views")
    folder.mkdir(exist_ok=True)
    for name, content in vars(view.files).items():
        (folder / name).write_bytes(content)
    view.files = [f"views/{name}" for name in vars(view.files)]
    return view


def __getattr__(name: str) -> Any:
    if name == "GRIPPER_DOWN":  # Asked for, not written here, so that it can be withheld.
        return _call("gripper_down")
    raise AttributeError(f"module 'robot' has no attribute {name!r}")


def _call(verb: str, **arguments: Any) -> Any:
    request = json.dumps({"verb": verb, "arguments": arguments}, default=_plain)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["ROBOT_SOCKET"])
        connection.sendall(f"{request}\n".encode())
        reply = json.loads(connection.makefile("rb").readline(), object_hook=_decode)
    if reply.ok:
        return reply.result
    if reply.kind == "interrupted":
        raise Interrupted(reply.message)
    raise RobotError(reply.kind, reply.message, reply.evidence)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"The robot takes numbers, text, lists and arrays, not {value!r:.80}")


def _decode(value: dict[str, Any]) -> Any:
    if "base64" not in value:
        return SimpleNamespace(**value)
    data = base64.b64decode(value["base64"])
    if "dtype" not in value:
        return data
    return np.frombuffer(data, value["dtype"]).reshape(value["shape"]).copy()
