"""Find the triangles that can touch a pixel.

A frame samples each pixel at four points, and most of LIBERO's triangles are so small that they
cover none. A software renderer still lights and clips every vertex of them. The test errs towards
keeping: it allows for GL's float32 arithmetic and for the snapping of vertices to a sub-pixel grid.
"""

import math

import numba
import numpy as np

SNAP_PIXELS = 1 / 256
"""Twice the most that snapping to 8 sub-pixel bits moves a vertex."""
ROUNDING_METRES = 1e-5
"""Float32 holds a position of 4 m to 2.4e-7 m, and GL rounds it about ten times."""

TOO_NEAR, OUTSIDE = 1, 0b111110
"""Bits of a vertex's code: it may be cut by the near plane; it lies beyond one side of the view."""


@numba.njit(cache=True)
def mark_visible(
    visible: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    projection: np.ndarray,
    window: tuple[float, float, float, float],
    near: float,
    focal: float,
    samples: np.ndarray,
    skip_back_faces: bool,
) -> None:
    """Set `visible[face]` for each face that may cover a sample within `window`.

    `projection` (3, 4) takes a vertex to (x * depth, y * depth, depth), with x and y in pixels from
    the frame's bottom left corner. `window` is left, right, bottom and top; `samples` (n, 2) lie
    within one pixel. `near` is in metres and `focal` in pixels.
    """
    left, right, bottom, top = window
    points, codes = _project(vertices, projection, window, near, focal)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if codes[a] & codes[b] & codes[c] & OUTSIDE:
            continue
        if (codes[a] | codes[b] | codes[c]) & TOO_NEAR:
            visible[face] = True
            continue
        ax, ay, bx, by = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
        cx, cy = points[c, 0], points[c, 1]
        margin = max(points[a, 2], points[b, 2], points[c, 2])
        x0, x1 = min(ax, bx, cx) - margin, max(ax, bx, cx) + margin
        y0, y1 = min(ay, by, cy) - margin, max(ay, by, cy) + margin
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        # Clipping splits a face, and snapping may turn a sliver of it round.
        uncut = left < x0 and x1 < right and bottom < y0 and y1 < top
        if skip_back_faces and uncut and area < -2 * margin * (x1 - x0 + y1 - y0):
            continue
        box = (max(x0, left), min(x1, right), max(y0, bottom), min(y1, top))
        corners = (ax, ay, bx, by, cx, cy) if area > 0 else (ax, ay, cx, cy, bx, by)
        if _covers_a_sample(corners, box, margin, samples):
            visible[face] = True


@numba.njit(cache=True)
def _project(
    vertices: np.ndarray,
    projection: np.ndarray,
    window: tuple[float, float, float, float],
    near: float,
    focal: float,
) -> tuple[np.ndarray, np.ndarray]:
    """(vertices, 3) of x, y and how far GL's may lie from them, in pixels; and each one's code."""
    left, right, bottom, top = window
    slack = 2 * focal * ROUNDING_METRES
    points = np.empty((len(vertices), 3))
    codes = np.empty(len(vertices), np.uint8)
    p = projection
    for i in range(len(vertices)):
        u, v, w = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        x = p[0, 0] * u + p[0, 1] * v + p[0, 2] * w + p[0, 3]
        y = p[1, 0] * u + p[1, 1] * v + p[1, 2] * w + p[1, 3]
        depth = p[2, 0] * u + p[2, 1] * v + p[2, 2] * w + p[2, 3]
        codes[i] = (
            (depth < near + ROUNDING_METRES)
            | (depth < near - ROUNDING_METRES) << 1
            | (x + slack < left * depth) << 2
            | (x - slack > right * depth) << 3
            | (y + slack < bottom * depth) << 4
            | (y - slack > top * depth) << 5
        )
        scale = 1 / max(depth, near)
        points[i, 0], points[i, 1] = x * scale, y * scale
        points[i, 2] = SNAP_PIXELS + slack * scale
    return points, codes


@numba.njit(cache=True, inline="always")
def _covers_a_sample(
    corners: tuple[float, float, float, float, float, float],
    box: tuple[float, float, float, float],
    margin: float,
    samples: np.ndarray,
) -> bool:
    """Whether a sample in `box` is within `margin` of a counter-clockwise triangle."""
    ax, ay, bx, by, cx, cy = corners
    x0, x1, y0, y1 = box
    for sample in range(len(samples)):
        dx, dy = samples[sample, 0], samples[sample, 1]
        for row in range(math.ceil(y0 - dy), math.floor(y1 - dy) + 1):
            for column in range(math.ceil(x0 - dx), math.floor(x1 - dx) + 1):
                x, y = column + dx, row + dy
                if (
                    _is_left_of(x - ax, y - ay, bx - ax, by - ay, margin)
                    and _is_left_of(x - bx, y - by, cx - bx, cy - by, margin)
                    and _is_left_of(x - cx, y - cy, ax - cx, ay - cy, margin)
                ):
                    return True
    return False


@numba.njit(cache=True, inline="always")
def _is_left_of(x: float, y: float, edge_x: float, edge_y: float, margin: float) -> bool:
    return edge_x * y - edge_y * x >= -margin * (abs(edge_x) + abs(edge_y))
