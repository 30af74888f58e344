"""Traces as the page's player reads them. script/traces.js undoes what is done here."""

import base64
import math
import zlib
from collections.abc import Sequence

import numpy as np

from galahad.analysis.episodes import EpisodePaths

MAX_FRAMES = 1_500_000
"""Over all of a page's episodes. Beyond it, every second step is kept, or every third."""
TRACES_A_BLOCK = 64
"""Enough to compress well, and few enough to unpack at a click."""
REACH = 8_000
"""Millimetres. An object that was flung farther is drawn there, so that a move fits 16 bits."""


def stride_for(steps: int) -> int:
    """Of how many steps one is kept, where all episodes together have `steps`."""
    return max(math.ceil(steps / MAX_FRAMES), 1)


def deflated(content: bytes) -> str:
    """As text that a browser's DecompressionStream can unpack."""
    return base64.b64encode(zlib.compress(content)).decode()


class Traces:
    """Gathers traces into compressed blocks."""

    def __init__(self, stride: int) -> None:
        self.stride = stride
        self._blocks: list[str] = []
        self._waiting: list[np.ndarray] = []

    def add(self, paths: EpisodePaths, turns: Sequence[int]) -> list[int]:
        """Returns its block, where in that it starts, and its number of frames.

        A trace is stored as one line of numbers after another: the step; the hand's x, y and z;
        the fingers' opening; the gripped body, counted from 1; and each body's x and y. Lengths
        are millimetres. The first and the last step are always kept, and so is each turn.
        """
        assert paths.opening is not None and paths.gripped is not None
        last = len(paths.hand) - 1
        steps = np.union1d(np.arange(0, last, self.stride), np.minimum([*turns, last], last))
        gripped = paths.gripped[steps]
        places = [path[:, :2] for path in paths.bodies.values()]
        metres = np.column_stack([paths.hand, paths.opening, *places])[steps]
        lengths = np.rint(1000 * np.nan_to_num(metres)).clip(-REACH, REACH).T
        held = (gripped * np.arange(1, gripped.shape[1] + 1)).max(axis=1, initial=0)
        lines = np.vstack([steps, lengths[:4], held, lengths[4:]]).astype(np.int16)

        if len(self._waiting) == TRACES_A_BLOCK:
            self._close_block()
        start = sum(map(len, self._waiting))
        self._waiting.append(np.diff(lines, prepend=np.int16(0)).ravel())
        return [len(self._blocks), start, len(steps)]

    def blocks(self) -> list[str]:
        if self._waiting:
            self._close_block()
        return self._blocks

    def _close_block(self) -> None:
        """Moves are small. With the sign in the lowest bit, their high bytes are a run of zeros."""
        moves = np.concatenate(self._waiting)
        folded = ((moves << 1) ^ (moves >> 15)).astype("<i2")
        self._blocks.append(deflated(folded.view(np.uint8).reshape(-1, 2).T.tobytes()))
        self._waiting = []
