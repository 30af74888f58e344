"""Find the faces that can show in a frame.

A frame samples each pixel at four points. Most of LIBERO's faces are so small that they cover none,
or cover only samples that a nearer face covers too; a software renderer still pays for each. Every
test here errs towards keeping a face: it allows for GL's float32 arithmetic, and for the snapping
of vertices to a sub-pixel grid. "Nearness" is 1 / depth, which is linear across a face on screen.
"""

import math

import numba
import numpy as np

from galahad.sim.fast.views import View

SNAP_PIXELS = 1 / 256
"""Twice the most that snapping to 8 sub-pixel bits moves a vertex."""
ROUNDING_METRES = 3e-6
"""GL rounds a position about ten times, and float32 rounds one of under 4 m by 1.2e-7 m."""
ROUNDING_OF_NEARNESS = 2e-4
"""As a share: some thousands of float32 roundings."""

TOO_NEAR, CUT, OUTSIDE = 0b1, 0b10, 0b1111100
"""Bits of a vertex's code: the near plane may cut its faces; another plane may; and one bit for
each plane that it surely lies beyond."""

OUTLINE = np.dtype(
    [(name, np.float64) for name in ("ax", "ay", "bx", "by", "cx", "cy", "margin", "most", "least")]
    + [("face", np.int64)]
)
"""A face on screen: its corners, counter-clockwise; how far GL's may lie from them; and the bounds
on its nearness. `least` is 0 for a face that can't be relied on to hide another."""

compiled = numba.njit(cache=True, error_model="numpy")
inlined = numba.njit(cache=True, error_model="numpy", inline="always")


@compiled
def outline_faces(
    view: View, pose: np.ndarray, vertices: np.ndarray, faces: np.ndarray, visible: np.ndarray
) -> np.ndarray:
    """The `OUTLINE` of each face near a sample. One at the near plane is set `visible` at once."""
    points, codes = _project(view, pose, vertices)
    shortlist = _shortlist(view, points, codes, faces)
    outlines = np.empty(len(shortlist), OUTLINE)
    count = 0
    for face in shortlist:
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        code = codes[a] | codes[b] | codes[c]
        if code & TOO_NEAR:
            visible[face] = True
            continue
        area, blur, margin = _measure(points, a, b, c)
        if area < 0:
            b, c = c, b
        outline = outlines[count]
        outline.face, outline.margin = face, margin
        outline.ax, outline.ay = points[a, 0], points[a, 1]
        outline.bx, outline.by = points[b, 0], points[b, 1]
        outline.cx, outline.cy = points[c, 0], points[c, 1]
        outline.most, outline.least = np.inf, 0.0
        if area > 2 * blur and not code & CUT:
            most = max(points[a, 2], points[b, 2], points[c, 2])
            least = min(points[a, 2], points[b, 2], points[c, 2])
            # Within the margin GL may extend the face's plane, which on a sliver is steep.
            error = (most - least) * 4 * blur / area
            error += most * (ROUNDING_OF_NEARNESS + most * ROUNDING_METRES)
            outline.most, outline.least = most + error, least - error
        count += 1
    return outlines[:count]


@compiled
def record_cover(view: View, outlines: np.ndarray, nearness: np.ndarray) -> None:
    """Raise `nearness` (rows, columns, samples) wherever one of these faces surely covers it."""
    for outline in outlines:
        if outline.least <= 0:
            continue
        for sample in range(len(view.samples)):
            dx, dy = view.samples[sample, 0], view.samples[sample, 1]
            rows, columns = _pixels_near(view, outline, dx, dy)
            for row in rows:
                for column in columns:
                    inside = _covers(outline, column + dx, row + dy, -outline.margin)
                    known = nearness[row, column, sample]
                    nearness[row, column, sample] = max(known, outline.least * inside)


@compiled
def mark_visible(
    view: View, outlines: np.ndarray, nearness: np.ndarray, visible: np.ndarray
) -> None:
    """Set `visible[face]` for each face that may cover a sample, and may be the nearest there."""
    for outline in outlines:
        shows = False
        for sample in range(len(view.samples)):
            dx, dy = view.samples[sample, 0], view.samples[sample, 1]
            rows, columns = _pixels_near(view, outline, dx, dy)
            for row in rows:
                for column in columns:
                    in_front = view.mirrored | (outline.most >= nearness[row, column, sample])
                    shows |= in_front & _covers(outline, column + dx, row + dy, outline.margin)
                if shows:
                    break
            if shows:
                visible[outline.face] = True
                break


@compiled
def _project(view: View, pose: np.ndarray, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(vertices, 4) of x, y, nearness and margin; and each vertex's code."""
    left, right, bottom, top = view.window
    near, slack = view.near, 2 * view.focal * ROUNDING_METRES
    (xu, xv, xw, x1), (yu, yv, yw, y1), (zu, zv, zw, z1) = view.projection @ pose
    points = np.empty((len(vertices), 4))
    codes = np.empty(len(vertices), np.uint8)
    for i in range(len(vertices)):
        u, v, w = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        x, y = xu * u + xv * v + xw * w + x1, yu * u + yv * v + yw * w + y1
        depth = zu * u + zv * v + zw * w + z1
        beyond = (left * depth - x, x - right * depth, bottom * depth - y, y - top * depth)
        codes[i] = (
            (depth < near + ROUNDING_METRES) * TOO_NEAR
            | (view.mirrored | (max(beyond) > -slack)) * CUT  # A mirror's plane cuts faces too.
            | (depth < near - ROUNDING_METRES) << 2
            | (beyond[0] > slack) << 3
            | (beyond[1] > slack) << 4
            | (beyond[2] > slack) << 5
            | (beyond[3] > slack) << 6
        )
        nearness = 1 / max(depth, near)
        points[i, 0], points[i, 1], points[i, 2] = x * nearness, y * nearness, nearness
        points[i, 3] = SNAP_PIXELS + slack * nearness
    return points, codes


@compiled
def _shortlist(view: View, points: np.ndarray, codes: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The faces in view that aren't turned away, and have a sample in their bounding box.

    The loops don't branch on a face's fate, which a processor can't predict.
    """
    kept, count = np.empty(len(faces), np.uint32), 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if codes[a] & codes[b] & codes[c] & OUTSIDE:
            continue
        area, blur, _ = _measure(points, a, b, c)
        kept[count] = face
        # Cutting splits a face, and snapping may turn a sliver of it round.
        count += (area >= -blur) | ((codes[a] | codes[b] | codes[c]) != 0)
    facing, count = kept[:count], 0
    for face in facing:
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        margin = max(points[a, 3], points[b, 3], points[c, 3])
        x0, x1 = _span(points[a, 0], points[b, 0], points[c, 0], margin)
        y0, y1 = _span(points[a, 1], points[b, 1], points[c, 1], margin)
        found = (codes[a] | codes[b] | codes[c]) & TOO_NEAR != 0
        for sample in range(len(view.samples)):
            dx, dy = view.samples[sample, 0], view.samples[sample, 1]
            found |= (np.floor(x1 - dx) >= x0 - dx) & (np.floor(y1 - dy) >= y0 - dy)
        kept[count] = face
        count += found
    return kept[:count]


@inlined
def _measure(points: np.ndarray, a: int, b: int, c: int) -> tuple[float, float, float]:
    """Twice the signed area; how much the margin can change that; and the margin."""
    ux, uy = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
    vx, vy = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1]
    margin = max(points[a, 3], points[b, 3], points[c, 3])
    blur = margin * (abs(ux) + abs(uy) + abs(vx) + abs(vy) + abs(ux - vx) + abs(uy - vy))
    return ux * vy - uy * vx, blur + 8 * margin * margin, margin


@inlined
def _span(a: float, b: float, c: float, margin: float) -> tuple[float, float]:
    return min(a, b, c) - margin, max(a, b, c) + margin


@inlined
def _pixels_near(view: View, outline: np.record, dx: float, dy: float) -> tuple[range, range]:
    """The rows and columns whose sample at (dx, dy) is in the face's bounding box."""
    left, right, bottom, top = view.window
    x0, x1 = _span(outline.ax, outline.bx, outline.cx, outline.margin)
    y0, y1 = _span(outline.ay, outline.by, outline.cy, outline.margin)
    return (
        range(math.ceil(max(y0, bottom) - dy), math.floor(min(y1, top) - dy) + 1),
        range(math.ceil(max(x0, left) - dx), math.floor(min(x1, right) - dx) + 1),
    )


@inlined
def _covers(outline: np.record, x: float, y: float, reach: float) -> bool:
    """Whether the face covers a point once its edges are moved out by `reach`."""
    return (
        _is_left(x, y, outline.ax, outline.ay, outline.bx, outline.by, reach)
        & _is_left(x, y, outline.bx, outline.by, outline.cx, outline.cy, reach)
        & _is_left(x, y, outline.cx, outline.cy, outline.ax, outline.ay, reach)
    )


@inlined
def _is_left(x: float, y: float, x0: float, y0: float, x1: float, y1: float, reach: float) -> bool:
    return (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) >= -reach * (abs(x1 - x0) + abs(y1 - y0))
