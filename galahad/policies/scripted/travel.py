"""Take the hand, and what it holds, from one pose to another over whatever stands between."""

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.spatial.transform import Rotation, Slerp

from galahad.policies.scripted.arm import UP, Arm, Moves
from galahad.policies.scripted.moves import Move
from galahad.policies.scripted.relief import Relief

HEADROOM = 0.03  # Metres, as are all lengths here.
STRIDE = 0.01
COVERED = 0.035  # A shape this deep in the relief is under an overhang, not just resting.
SIDESTEPS = np.array(
    [
        [distance * np.cos(angle), distance * np.sin(angle), 0]
        for distance in np.arange(0.02, 0.17, 0.02)
        for angle in np.radians(range(0, 360, 30))
    ]
)


def travel(
    arm: Arm, position: np.ndarray, turn: Rotation, grip: float, held: str | None = None
) -> Moves:
    """It ends above `position`, turned, from where the way down is straight."""
    relief, shape = arm.relief(without=held), arm.shape(grip, held)
    first_turn = arm.turn
    aside = way_out(relief, arm.position + first_turn.apply(arm.shape(arm.grip, held)))
    if aside.any():
        lifted = arm.position + aside + 0.015 * UP
        yield Move(lifted, grip if held else arm.grip, 0.012, turn=first_turn)

    start = arm.position
    count = 2 + int(np.linalg.norm((position - start)[:2]) / STRIDE)
    path = np.linspace(start, position, count) * [1, 1, 0]
    turns = Slerp([0, 1], Rotation.concatenate([first_turn, turn]))(np.linspace(0, 1, 4))
    swept = np.concatenate([each.apply(shape) for each in turns])
    heights = maximum_filter1d(relief.depth(path[:, None] + swept, wary=True), 3) + HEADROOM
    heights[-1] = max(heights[-1], position[2] + HEADROOM / 2)
    if heights[0] > start[2]:
        yield Move(path[0] + heights[0] * UP, grip if held else arm.grip, 0.022, turn=first_turn)
    heights[0] = max(heights[0], start[2])
    for index in _summits(heights):
        yield Move(path[index] + heights[index] * UP, grip, 0.022, turn=turn)
    yield Move(path[-1] + heights[-1] * UP, grip, 0.012, confirmed=True, turn=turn)


def way_out(relief: Relief, points: np.ndarray) -> np.ndarray:
    """(3,) the least step sideways that leaves a shape free to rise; zeros if it is already."""
    if relief.depth(points) < COVERED:
        return np.zeros(3)
    free = relief.depth(points + SIDESTEPS[:, None], wary=True) < COVERED
    return SIDESTEPS[np.argmax(free)] if free.any() else np.zeros(3)


def _summits(heights: np.ndarray) -> list[int]:
    """Where a string pulled tight over the heights would bend, without its two ends."""
    bends = [0]
    while bends[-1] < len(heights) - 1:
        ahead = np.arange(len(heights) - 1, bends[-1], -1)
        slopes = (heights[ahead] - heights[bends[-1]]) / (ahead - bends[-1])
        bends.append(int(ahead[np.argmax(slopes)]))
    return bends[1:-1]
