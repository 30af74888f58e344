"""Find the faces that can show in a frame.

A frame samples each pixel at four points. Most of LIBERO's faces are so small that they cover none,
or cover only samples that a nearer face covers too; a software renderer still pays for each. Every
test here errs towards keeping a face: it allows for GL's float32 arithmetic, and for the snapping
of vertices to a sub-pixel grid. "Nearness" is 1 / depth, which is linear across a face on screen.
"""

import math
from typing import NamedTuple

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

CLAIM = np.dtype([("face", np.int32), ("sample", np.int32), ("nearness", np.float32)])
"""A face may cover a sample, at no more than this nearness."""
CLAIMS_PER_SAMPLE = 4
MOST_PIXELS = 100
"""A face whose bounding box has more is kept untested, since GL draws it sooner than we test it."""

compiled = numba.njit(cache=True, error_model="numpy")
inlined = numba.njit(cache=True, error_model="numpy", inline="always")


class Frame(NamedTuple):
    """What is known of a frame so far. Faces are numbered across all meshes."""

    visible: np.ndarray  # (faces,) bool
    nearness: np.ndarray  # (size, size, samples): an opaque face is surely this near
    claims: np.ndarray  # CLAIM
    n_claims: np.ndarray  # (1,)

    @classmethod
    def blank(cls, n_faces: int, size: int, n_samples: int) -> "Frame":
        nearness = np.zeros((size, size, n_samples), np.float32)
        claims = np.empty(CLAIMS_PER_SAMPLE * nearness.size, CLAIM)
        return cls(np.zeros(n_faces, bool), nearness, claims, np.zeros(1, np.int64))


@compiled
def add_mesh(
    frame: Frame,
    view: View,
    pose: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    first_face: int,
    opaque: bool,
) -> np.ndarray:
    """Note the samples that each face may cover, and those at which it hides what is behind it.

    Returns the slivers that may cover a sample, if the mesh may be clipped: see `slivers.py`.
    """
    points, codes = _project(view, pose, vertices)
    shortlist, n_slivers = _shortlist(view, points, codes, faces), 0
    for face in shortlist:
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        code = codes[a] | codes[b] | codes[c]
        if code & TOO_NEAR:
            frame.visible[first_face + face] = True
        elif _add_face(frame, view, points, a, b, c, first_face + face, code == 0, opaque):
            shortlist[n_slivers] = face
            n_slivers += 1
    return shortlist[: n_slivers if codes.any() else 0]


@compiled
def visible_faces(frame: Frame) -> np.ndarray:
    """(faces,) bool, once every mesh has been added."""
    nearness = frame.nearness.ravel()
    for claim in frame.claims[: frame.n_claims[0]]:
        frame.visible[claim.face] |= claim.nearness >= nearness[claim.sample]
    return frame.visible


@inlined
def _add_face(
    frame: Frame,
    view: View,
    points: np.ndarray,
    a: int,
    b: int,
    c: int,
    face: int,
    uncut: bool,
    opaque: bool,
) -> bool:
    """Whether the face is a sliver that may cover a sample."""
    area, blur, margin = _measure(points, a, b, c)
    is_sliver = abs(area) <= blur
    error = _nearness_error(points, a, b, c, area, blur) if uncut else np.inf
    hides = opaque & (error < np.inf)
    if area < 0:
        b, c = c, b
    # Over the area, an edge's value at a point is the weight of the opposite corner there.
    edge_a, edge_b, edge_c = _edge(points, b, c), _edge(points, c, a), _edge(points, a, b)
    scale = 1 / area if error < np.inf else 0.0
    near_a, near_b, near_c = points[a, 2] * scale, points[b, 2] * scale, points[c, 2] * scale

    left, right, bottom, top = view.window
    x0, x1 = _span(points[a, 0], points[b, 0], points[c, 0], margin)
    y0, y1 = _span(points[a, 1], points[b, 1], points[c, 1], margin)
    x0, x1, y0, y1 = max(x0, left), min(x1, right), max(y0, bottom), min(y1, top)
    claims, count, (_, size, n_samples) = frame.claims, frame.n_claims[0], frame.nearness.shape
    pixels = (abs(x1 - x0) + 1) * (abs(y1 - y0) + 1)
    if pixels > MOST_PIXELS or count + pixels * n_samples >= len(claims):
        frame.visible[face] = True
        return is_sliver
    for sample in range(n_samples):
        dx, dy = view.samples[sample, 0], view.samples[sample, 1]
        for row in range(math.ceil(y0 - dy), math.floor(y1 - dy) + 1):
            for column in range(math.ceil(x0 - dx), math.floor(x1 - dx) + 1):
                u, reach_u = _side(edge_a, column + dx, row + dy, margin)
                v, reach_v = _side(edge_b, column + dx, row + dy, margin)
                w, reach_w = _side(edge_c, column + dx, row + dy, margin)
                nearness = u * near_a + v * near_b + w * near_c
                claims[count].face, claims[count].nearness = face, nearness + error
                claims[count].sample = (row * size + column) * n_samples + sample
                count += min(u + reach_u, v + reach_v, w + reach_w) >= 0
                surely = hides & (min(u - reach_u, v - reach_v, w - reach_w) > 0)
                least = nearness - error if surely else 0.0
                frame.nearness[row, column, sample] = max(
                    frame.nearness[row, column, sample], least
                )
    covers = count > frame.n_claims[0]
    frame.n_claims[0] = count
    return is_sliver and covers


@inlined
def _nearness_error(points: np.ndarray, a: int, b: int, c: int, area: float, blur: float) -> float:
    """How far GL's nearness may be from ours: on a sliver, moving a corner tilts it steeply."""
    if area <= 2 * blur:
        return np.inf
    most = max(points[a, 2], points[b, 2], points[c, 2])
    least = min(points[a, 2], points[b, 2], points[c, 2])
    return (most - least) * 4 * blur / area + most * (ROUNDING_OF_NEARNESS + most * ROUNDING_METRES)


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
def _edge(points: np.ndarray, start: int, end: int) -> tuple[float, float, float, float]:
    x, y = points[start, 0], points[start, 1]
    return x, y, points[end, 0] - x, points[end, 1] - y


@inlined
def _side(
    edge: tuple[float, float, float, float], x: float, y: float, margin: float
) -> tuple[float, float]:
    """How far a point is to the left of an edge, and the margin, both times the edge's length."""
    x0, y0, along_x, along_y = edge
    return along_x * (y - y0) - along_y * (x - x0), margin * (abs(along_x) + abs(along_y))
