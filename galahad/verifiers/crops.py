"""Cut the crop for a binding, and grade the binding against the simulator."""

import hashlib
import io

import numpy as np
from PIL import Image

from galahad.sim.world import Box, Calibration, World
from galahad.tasks.bddl import Problem
from galahad.tasks.phrases import DIRECTIONS, mentions, words_of
from galahad.verifiers.checks import Check, Crop, Truth
from galahad.verifiers.gates import Firing

AT_BODY = 0.03
"""Metres: a position this near to a body's collision shape is at that body."""
ARTICLES = {"the", "a", "an"}


def examine(world: World, firing: Firing, crop: Crop) -> tuple[Check, bytes | None]:
    """The check, not yet judged, and its crop as a PNG: upright, unmirrored, with no mark on it."""
    phrase, position = firing.binding.phrase, np.asarray(firing.binding.position, np.float64)
    body = body_at(world, position)
    calibration = world.calibration(crop.camera, crop.render_size)
    png, pixels = None, 0
    if window := crop_window(calibration, position, crop):
        frame = Image.fromarray(world.render(crop.camera, crop.render_size)[::-1])
        buffer = io.BytesIO()
        frame.crop(window).save(buffer, "PNG")
        png = buffer.getvalue()
        if body is not None:
            bodies = world.segmentation(crop.camera, crop.render_size)[::-1]
            mask = Image.fromarray(bodies == world.body_names.index(body))
            pixels = int(np.asarray(mask.crop(window)).sum())
    check = Check(
        step=firing.step,
        gates=firing.gates,
        phrase=phrase,
        position=position.tolist(),
        declared=firing.declared,
        truth=grade(phrase, body, world.task.problem),
        body=body,
        camera_distance=float(np.linalg.norm(position - calibration.camera_to_world[:3, 3])),
        hand_distance=float(np.linalg.norm(position - world.snapshot().robot.eef_pos)),
        pixels=pixels,
        crop=f"{hashlib.sha256(png).hexdigest()[:16]}.png" if png else None,
    )
    return check, png


def crop_window(
    calibration: Calibration, position: np.ndarray, crop: Crop
) -> tuple[int, int, int, int] | None:
    """Left, top, right and bottom of a square around the projected position; None if out of view.

    It may reach past the frame, where the crop is black, so that the position stays its centre.
    """
    column, row, depth = calibration.project(position)
    if not (depth > 0 and 0 <= column < crop.render_size and 0 <= row < crop.render_size):
        return None
    side = np.clip(calibration.intrinsics[0, 0] * crop.width / depth, 2, crop.render_size)
    half, x, y = round(side / 2), round(column), round(row)
    return x - half, y - half, x + half, y + half


def body_at(world: World, position: np.ndarray) -> str | None:
    """The object or fixture at a position.

    A position within several, such as a can's in the basket, is at the smallest. A body counts
    as filling the box around it, since the middle of a bowl or a basket touches none of its walls.
    """
    snapshot = world.snapshot()
    for name, origin in zip(world.body_names, snapshot.body_pos, strict=True):
        if np.allclose(origin, position, rtol=0, atol=1e-3):
            return name
    ranked = [
        (*_distance_and_volume(boxes, position), name)
        for name in world.body_names
        if (boxes := world.boxes(name))
    ]
    distance, _volume, name = min(ranked)
    return name if distance <= AT_BODY else None


def _distance_and_volume(boxes: list[Box], position: np.ndarray) -> tuple[float, float]:
    corners = np.concatenate([box.corners for box in boxes])
    low, high = corners.min(axis=0), corners.max(axis=0)
    return float(np.linalg.norm(position - position.clip(low, high))), float(np.prod(high - low))


def grade(phrase: str, body: str | None, problem: Problem) -> Truth:
    """Whether `phrase` names `body`. Where the words can't settle that, it is not guessed."""
    named = next(iter(mentions(phrase, problem)), None)
    if named is None or not named.fits:
        return "ungraded"
    if body not in named.fits:
        return "wrong"
    # "The left bowl" may be the other bowl, and "tomato sauce" isn't the scene's one other sauce.
    words = words_of(phrase)
    unread = set(words[: words.index(named.text.split()[0])]) - ARTICLES - DIRECTIONS
    return "ungraded" if unread or (named.located and len(named.fits) > 1) else "right"
