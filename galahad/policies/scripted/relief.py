"""A scene's height as seen from above, which says where a hand or an object can come down."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter

from galahad.sim.world import Box

CELL = 0.004  # Metres, as are all lengths here.
REACH = 0.7  # The map runs this far each way from the world's origin.
SWELL = 0.002  # Added to each box, so that no thin wall falls between two cells.
MARGIN = 0.012
SPACING = 0.012  # Of the points that stand for a shape.


class Relief:
    """What lies under an overhang counts as covered by it."""

    def __init__(self, boxes: Iterable[Box], floor: float) -> None:
        self._heights = np.full((round(2 * REACH / CELL) + 1,) * 2, floor)
        for box in boxes:
            self._add(box)

    def depth(self, points: np.ndarray, wary: bool = False) -> np.ndarray:
        """How far each shape (..., n, 3) must rise to be clear; negative if it could sink.

        `wary` also keeps a margin to the sides.
        """
        heights = self._widened if wary else self._heights
        cells = self._cells(points[..., :2])
        return np.max(heights[cells[..., 0], cells[..., 1]] - points[..., 2], axis=-1)

    @cached_property
    def _widened(self) -> np.ndarray:
        return maximum_filter(self._heights, 2 * round(MARGIN / CELL) + 1)

    def _cells(self, xy: np.ndarray) -> np.ndarray:
        return np.clip(((xy + REACH) / CELL + 0.5).astype(int), 0, len(self._heights) - 1)

    def _add(self, box: Box) -> None:
        """Cast a vertical ray through each cell, against the box's three pairs of faces."""
        half = box.half_size + SWELL
        extent = (np.abs(box.rotation) @ half)[:2]
        low, high = self._cells(box.center[:2] - extent), self._cells(box.center[:2] + extent) + 1
        window = np.s_[low[0] : high[0], low[1] : high[1]]
        xy = np.moveaxis(np.mgrid[window], 0, -1) * CELL - REACH - box.center[:2]
        up = np.where(np.abs(box.rotation[2]) < 1e-9, 1e-9, box.rotation[2])
        middle, span = -(xy @ box.rotation[:2]) / up, half / np.abs(up)
        top, bottom = (middle + span).min(axis=-1), (middle - span).max(axis=-1)
        height = np.where(top >= bottom, box.center[2] + top - SWELL, -np.inf)
        self._heights[window] = np.maximum(self._heights[window], height)


def points_of(boxes: Iterable[Box]) -> np.ndarray:
    """(n, 3) points that fill the boxes, about SPACING apart, the lowest among them."""
    clouds = []
    for box in boxes:
        axes = [np.linspace(-half, half, 2 + int(2 * half / SPACING)) for half in box.half_size]
        clouds.append(box.center + np.stack(np.meshgrid(*axes), -1).reshape(-1, 3) @ box.rotation.T)
    points = np.concatenate(clouds)
    points = points[np.argsort(points[:, 2], kind="stable")]
    voxels = np.floor(points / (0.75 * SPACING)) @ [1, 1e3, 1e6]
    return points[np.unique(voxels, return_index=True)[1]]
