"""Newton's method on MuJoCo's constraint cost, with MuJoCo's roundings and without its zeros.

Below 60 degrees of freedom (dofs) MuJoCo works on dense matrices, although objects that lie apart
share no entry. A zero term changes no sum, so this visits only the entries of each island: the
dofs that joints and contacts tie together. A set of dofs is the bits of an integer.

The order of every sum and product is that of MuJoCo 3.3.2, and must stay. `solver.py` checks it.
"""

from typing import Any

import mujoco
import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros as lowest

# Nothing here allocates, and counting references would cost more than the arithmetic.
compiled = numba.njit(cache=True, error_model="numpy", _nrt=False)
inlined = numba.njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)

MAX_DOFS, MAX_ROWS = 60, 1500
TINY = mujoco.mjMINVAL
EQUALITY = int(mujoco.mjtConstraint.mjCNSTR_EQUALITY)
LAST_FRICTION = int(mujoco.mjtConstraint.mjCNSTR_FRICTION_TENDON)
ELLIPTIC = int(mujoco.mjtConstraint.mjCNSTR_CONTACT_ELLIPTIC)
FLAT, QUADRATIC, SLIDING = 0, 1, 2  # How a constraint's cost curves. Only a contact slides.


def _fields(dtype: type, shape: tuple[int, ...], names: str) -> list[tuple[Any, ...]]:
    return [(name, dtype, shape) for name in names.split()]


WORKSPACE = np.dtype(
    # From the model. `tree` is the dofs of one robot or object; `scale` is the tolerances' unit.
    _fields(np.int64, (), "nv iterations ls_iterations")
    + _fields(np.float64, (), "tolerance ls_tolerance scale")
    + _fields(np.int64, (MAX_DOFS,), "tree mass_place parent")
    # From the sub-step. Constraint c has the rows from start[c] up to start[c + 1].
    + _fields(np.int64, (), "constraints evaluations")
    + _fields(np.int64, (MAX_DOFS,), "island")
    + _fields(np.int64, (MAX_ROWS + 1,), "dofs")
    + _fields(np.uint16, (MAX_ROWS + 1,), "start kind zone updated_zone factored_zone")
    + _fields(np.float64, (MAX_ROWS,), "stiffness target friction softness")
    + _fields(np.float64, (MAX_DOFS**2 // 2,), "mass")
    # The iterate. `error` is J qacc - target, and `cone` is that times the friction.
    + _fields(np.float64, (MAX_DOFS,), "qacc inertial qfrc gradient step inertial_step spare")
    + _fields(np.float64, (MAX_ROWS,), "error error_step cone force")
    + _fields(np.float64, (MAX_ROWS + 1, 6), "along")
    # Cholesky factors of the Hessian: at a run's start, as updated, and with the sliding contacts.
    + _fields(np.float64, (MAX_DOFS, MAX_DOFS), "factored updated whole")
    + _fields(np.float64, (6, 6), "curvature"),
    align=True,
)

type Point = tuple[float, float, float, float]
"""On the line of a step: how far, the cost, its slope and its curvature."""


@compiled
def solve_thrice(
    workspace: np.ndarray,
    smooth: np.ndarray,
    warm_start: np.ndarray,
    mass: np.ndarray,
    jacobian: np.ndarray,
    kinds: np.ndarray,
    ids: np.ndarray,
    stiffness: np.ndarray,
    softness: np.ndarray,
    target: np.ndarray,
    friction_loss: np.ndarray,
    mu: np.ndarray,
    friction: np.ndarray,
) -> bool:
    """Leave `qacc` and `qfrc` in the workspace, or return False for MuJoCo to do it.

    `smooth` is (2, 2, nv): the force and the acceleration without constraints, for the first two
    runs and for the third. `jacobian` is (rows, nv).
    """
    w, rows = workspace[0], len(kinds)
    if not 0 < rows <= MAX_ROWS or kinds[0] == EQUALITY:
        return False
    w.constraints = 0
    for r in range(rows):
        is_cone = kinds[r] == ELLIPTIC
        if is_cone and r > 0 and kinds[r - 1] == ELLIPTIC and ids[r] == ids[r - 1]:
            w.friction[r] = friction[ids[r], r - w.start[w.constraints - 1] - 1]
        else:
            w.start[w.constraints], w.kind[w.constraints] = r, kinds[r]
            w.factored_zone[w.constraints] = FLAT
            w.constraints += 1
            w.friction[r] = mu[ids[r]] if is_cone else friction_loss[r]
        w.stiffness[r], w.target[r], w.softness[r] = stiffness[r], target[r], softness[r]
    w.start[w.constraints] = rows
    _copy(w.mass, mass, len(mass))
    _copy(w.qacc, warm_start, w.nv)
    _find_islands(w, jacobian)

    smooth_cost = 0.0
    for run in range(3):
        force, acceleration = smooth[run // 2, 0], smooth[run // 2, 1]
        if run != 1:
            smooth_cost = _cost_at(w, jacobian, acceleration)
        cost = _cost_at(w, jacobian, w.qacc)
        _times_mass(w, w.qacc, w.inertial)
        if _add_smooth_cost(w, force, acceleration, cost) > smooth_cost:
            _copy(w.qacc, acceleration, w.nv)
            cost = _cost_at(w, jacobian, w.qacc)
            _times_mass(w, w.qacc, w.inertial)
        _factor_hessian(w, jacobian, run == 0)
        if not _descend(w, jacobian, force, acceleration, cost):
            return False
    return True


@compiled
def _descend(
    w: Any, jacobian: np.ndarray, force: np.ndarray, acceleration: np.ndarray, cost: float
) -> bool:
    """One run of the solver. `cost` is that of the constraints at `qacc`."""
    before = np.inf
    for iteration in range(w.iterations + 1):
        smooth_cost = _add_smooth_cost(w, force, acceleration, 0.0)
        cost += smooth_cost
        if not np.isfinite(cost):
            return False
        for i in range(w.nv):
            w.qfrc[i] = 0.0
        for c in range(w.constraints):
            for r in range(w.start[c], w.start[c + 1]):
                _add_row(w.qfrc, jacobian[r], w.force[r], w.dofs[c])
        for i in range(w.nv):
            w.gradient[i] = w.inertial[i] - force[i] - w.qfrc[i]
        gain = min(w.scale * (before - cost), w.scale * _norm(w.gradient, w.nv))
        if iteration == w.iterations or (iteration > 0 and gain < w.tolerance):
            break
        if not _newton_step(w, jacobian):
            return False
        size = _norm(w.step, w.nv)
        if size < TINY:
            break
        _prepare_line(w, jacobian, force, smooth_cost)
        alpha = _line_search(w, w.tolerance * w.ls_tolerance * size / w.scale)
        if alpha == 0:
            break
        for i in range(w.nv):
            w.qacc[i] += w.step[i] * alpha
            w.inertial[i] += w.inertial_step[i] * alpha
        for r in range(len(jacobian)):
            w.error[r] += w.error_step[r] * alpha
        before, cost = cost, _constraint_cost(w)
    return True


@compiled
def _find_islands(w: Any, jacobian: np.ndarray) -> None:
    for i in range(w.nv):
        w.island[i] = w.tree[i]
    for c in range(w.constraints):
        dofs = 0
        for r in range(w.start[c], w.start[c + 1]):
            for i in range(w.nv):
                dofs |= int(jacobian[r, i] != 0) << i
        w.dofs[c] = dofs = dofs or 1  # Every constraint needs an island.
        if dofs & ~w.island[lowest(dofs)]:
            joined = 0
            for i in range(w.nv):
                joined |= w.island[i] if dofs >> i & 1 else 0
            for i in range(w.nv):
                w.island[i] = joined if joined >> i & 1 else w.island[i]


@compiled
def _cost_at(w: Any, jacobian: np.ndarray, qacc: np.ndarray) -> float:
    _times_jacobian(w, jacobian, qacc, w.error)
    for r in range(len(jacobian)):
        w.error[r] -= w.target[r]
    return _constraint_cost(w)


@compiled
def _add_smooth_cost(w: Any, force: np.ndarray, acceleration: np.ndarray, cost: float) -> float:
    for i in range(w.nv):
        cost += 0.5 * (w.inertial[i] - force[i]) * (w.qacc[i] - acceleration[i])
    return cost


@compiled
def _constraint_cost(w: Any) -> float:
    """Also set each constraint's zone and forces, from `error`."""
    cost = 0.0
    for c in range(w.constraints):
        first, end = w.start[c], w.start[c + 1]
        error, mu, zone = w.error[first], w.friction[first], QUADRATIC
        for r in range(first, end):
            w.force[r], w.cone[r] = 0.0, w.error[r] * w.friction[r]
        if w.kind[c] == ELLIPTIC:
            normal, tangent = w.cone[first], _norm(w.cone[first + 1 :], end - first - 1)
            zone = _cone_zone(normal, tangent, mu)
            if zone == SLIDING:
                weight, depth = _cone_weight(w, first), normal - mu * tangent
                cost += 0.5 * weight * depth * depth
                w.force[first] = -weight * depth * mu
                for r in range(first + 1, end):
                    w.force[r] = -w.force[first] / tangent * w.cone[r] * w.friction[r]
        elif w.kind[c] > LAST_FRICTION:
            zone = FLAT if error >= 0 else QUADRATIC
        elif abs(error) >= w.softness[first] * mu:
            zone, w.force[first] = FLAT, -np.copysign(mu, error)
            cost += -0.5 * w.softness[first] * mu * mu + mu * abs(error)
        if zone == QUADRATIC:
            for r in range(first, end):
                cost += 0.5 * w.stiffness[r] * w.error[r] * w.error[r]
                w.force[r] = -w.stiffness[r] * w.error[r]
        w.zone[c] = zone
    return cost


@inlined
def _cone_zone(normal: float, tangent: float, mu: float) -> int:
    if normal >= mu * tangent:
        return FLAT
    return QUADRATIC if mu * normal + tangent <= 0 else SLIDING


@inlined
def _cone_weight(w: Any, first: int) -> float:
    mu = w.friction[first]
    return w.stiffness[first] / (mu * mu * (1 + mu * mu))


@compiled
def _factor_hessian(w: Any, jacobian: np.ndarray, is_new: bool) -> None:
    """Factor M + J' D J. An island whose zones are those of the last run keeps its factor."""
    stale = (1 << w.nv) - 1 if is_new else 0
    for c in range(w.constraints):
        if (w.zone[c] == QUADRATIC) != (w.factored_zone[c] == QUADRATIC):
            stale |= w.island[lowest(w.dofs[c])]
        w.factored_zone[c] = w.updated_zone[c] = w.zone[c]
    for i in range(w.nv):
        if stale >> i & 1:
            for j in range(_first_read(w, i), i + 1):
                w.factored[i, j] = 0.0
    for c in range(w.constraints):
        if w.zone[c] == QUADRATIC and w.dofs[c] & stale:
            for r in range(w.start[c], w.start[c + 1]):
                rest, row = w.dofs[c], jacobian[r]
                while rest:
                    i, rest = lowest(rest), rest & rest - 1
                    _add_row(w.factored[i], row, row[i] * w.stiffness[r], w.dofs[c] ^ rest)
    for i in range(w.nv):
        j, place = i if stale >> i & 1 else -1, w.mass_place[i]
        while j >= 0:
            w.factored[i, j] += w.mass[place]
            j, place = w.parent[j], place + 1
    while stale:
        island = w.island[lowest(stale)]
        _cholesky(w.factored, island)
        stale ^= island
    _copy_factor(w, w.updated, w.factored)


@compiled
def _newton_step(w: Any, jacobian: np.ndarray) -> bool:
    """Bring the factor up to date and set `step`. False if the factor has lost its accuracy."""
    for c in range(w.constraints):
        sign = np.float64(w.zone[c] == QUADRATIC) - np.float64(w.updated_zone[c] == QUADRATIC)
        w.updated_zone[c] = w.zone[c]
        for r in range(w.start[c], w.start[c + 1] if sign else 0):
            for i in range(w.nv):
                w.spare[i] = jacobian[r, i] * np.sqrt(w.stiffness[r])
            if not _update_cholesky(w.updated, w.spare, sign, w.island[lowest(w.dofs[c])]):
                return False
    factor, step = w.whole, w.step
    _copy_factor(w, factor, w.updated)
    for c in range(w.constraints):
        if w.zone[c] == SLIDING and not _add_sliding(w, jacobian, c):
            return False
    for i in range(w.nv):
        step[i] = (-w.gradient[i] - _dot(factor[i], step, w.island[i], i)) / factor[i, i]
    for i in range(w.nv - 1, -1, -1):
        rest, value = w.island[i] & -(2 << i), step[i]
        while rest:
            j, rest = lowest(rest), rest & rest - 1
            value -= factor[j, i] * step[j]
        step[i] = value / factor[i, i]
    return True


@compiled
def _add_sliding(w: Any, jacobian: np.ndarray, c: int) -> bool:
    """Add a sliding contact's curvature to `whole`, one column of its own factor at a time."""
    first, size = w.start[c], w.start[c + 1] - w.start[c]
    cone, friction, weight = w.cone[first:], w.friction[first:], _cone_weight(w, first)
    mu, tangent = friction[0], _norm(cone[1:], size - 1)
    for k in range(size):
        for j in range(k, size):
            if k == 0:
                entry = -mu / tangent * cone[j] if j else 1.0
            else:
                entry = mu * cone[0] / (tangent * tangent * tangent) * cone[j] * cone[k]
                entry += mu * mu - mu * cone[0] / tangent if j == k else 0.0
            w.curvature[j, k] = entry * (weight * friction[k] * friction[j])
    _cholesky(w.curvature, (1 << size) - 1)
    for k in range(size):
        for i in range(w.nv):
            w.spare[i] = 0.0
        for j in range(k, size):
            _add_row(w.spare, jacobian[first + j], w.curvature[j, k], w.dofs[c])
        if not _update_cholesky(w.whole, w.spare, 1.0, w.island[lowest(w.dofs[c])]):
            return False
    return True


@compiled
def _prepare_line(w: Any, jacobian: np.ndarray, force: np.ndarray, smooth_cost: float) -> None:
    """Set `along`: each cost as a polynomial in the step's length, then the cone's terms."""
    _times_mass(w, w.step, w.inertial_step)
    _times_jacobian(w, jacobian, w.step, w.error_step)
    for c in range(w.constraints):
        first, along = w.start[c], w.along[c]
        constant = linear = square = cone_cone = cone_step = step_step = 0.0
        for r in range(first, w.start[c + 1]):
            error, step, pull = w.error[r], w.error_step[r], w.stiffness[r] * w.error[r]
            constant += error * pull
            linear += step * pull
            square += step * w.stiffness[r] * step
            if r > first:
                step *= w.friction[r]
                cone_cone += w.cone[r] * w.cone[r]
                cone_step += w.cone[r] * step
                step_step += step * step
        along[0], along[1], along[2] = 0.5 * constant, linear, 0.5 * square
        along[3], along[4], along[5] = cone_cone, cone_step, step_step
    smooth = w.along[w.constraints]
    smooth[0] = smooth_cost
    smooth[1] = _dot(w.step, w.inertial, -1, w.nv) - _dot(force, w.step, -1, w.nv)
    smooth[2] = 0.5 * _dot(w.step, w.inertial_step, -1, w.nv)


@compiled
def _point(w: Any, alpha: float) -> Point:
    w.evaluations += 1
    smooth = w.along[w.constraints]
    constant, linear, square = smooth[0], smooth[1], smooth[2]
    cost = slope = curve = 0.0
    for c in range(w.constraints):
        first, along, zone = w.start[c], w.along[c], QUADRATIC
        error, step, mu = w.error[first], w.error_step[first], w.friction[first]
        moved = error + alpha * step
        if w.kind[c] == ELLIPTIC:
            normal = error * mu + alpha * (step * mu)
            tangent = np.sqrt(max(along[3] + alpha * (2 * along[4] + alpha * along[5]), 0.0))
            zone = _cone_zone(normal, tangent, mu)
            if zone == SLIDING:
                weight, depth = _cone_weight(w, first), normal - mu * tangent
                growth = along[4] + alpha * along[5]
                rate = step * mu - mu * (growth / tangent)
                bend = along[5] / tangent - growth * (growth / tangent) / (tangent * tangent)
                cost += 0.5 * weight * depth * depth
                slope += weight * depth * rate
                curve += weight * (rate * rate + depth * (-mu * bend))
        elif w.kind[c] > LAST_FRICTION:
            zone = QUADRATIC if moved < 0 else FLAT
        elif abs(moved) >= w.softness[first] * mu:
            zone, sign = FLAT, np.copysign(1.0, moved)
            constant += mu * (-0.5 * (w.softness[first] * mu) + sign * error)
            linear += sign * mu * step
        if zone == QUADRATIC:
            constant, linear, square = constant + along[0], linear + along[1], square + along[2]
    cost += alpha * alpha * square + alpha * linear + constant
    curve += 2 * square
    return alpha, cost, slope + (2 * alpha * square + linear), curve if curve > 0 else np.nan


@compiled
def _onward(w: Any, point: Point) -> Point:
    return _point(w, point[0] - point[2] / point[3])


@compiled
def _line_search(w: Any, level: float) -> float:
    """The step's length, where the slope is within `level` of 0. NaN gives the run to MuJoCo."""
    w.evaluations = 0
    origin = _point(w, 0.0)
    near = far = _onward(w, origin)
    if origin[1] < near[1]:
        near = origin
    # Newton's steps until the slope changes sign, then close in on the minimum from both sides.
    downhill = near[2] < 0
    while abs(near[2]) >= level and (near[2] < 0) == downhill:
        if w.evaluations >= w.ls_iterations:
            return np.nan
        far, near = near, _onward(w, near)
    if not abs(near[2]) >= level:
        return near[0]
    if w.evaluations >= w.ls_iterations:
        return np.nan
    after_near, after_far = _onward(w, near), near
    while w.evaluations < w.ls_iterations:
        middle = _point(w, 0.5 * (near[0] + far[0]))
        tried, best, least = (after_near, after_far, middle), np.nan, np.inf
        for alpha, cost, slope, curve in tried:
            if np.isnan(curve):
                return np.nan
            if abs(slope) < level and cost < least:
                best, least = alpha, cost
        if least < np.inf:
            return best
        new_near, new_far = _flattest(near, tried), _flattest(far, tried)
        if new_near[2] == near[2] and new_far[2] == far[2]:
            return middle[0]
        if new_near[2] != near[2]:
            near, after_near = new_near, _onward(w, new_near)
        if new_far[2] != far[2]:
            far, after_far = new_far, _onward(w, new_far)
    return np.nan


@compiled
def _flattest(end: Point, tried: tuple[Point, Point, Point]) -> Point:
    """Of those on `end`'s side of the minimum."""
    for point in tried:
        if end[2] < point[2] < 0 or 0 < point[2] < end[2]:
            end = point
    return end


@compiled
def _times_mass(w: Any, vector: np.ndarray, product: np.ndarray) -> None:
    for i in range(w.nv):
        j, place = w.parent[i], w.mass_place[i]
        total = w.mass[place] * vector[i]
        while j >= 0:
            place += 1
            total += w.mass[place] * vector[j]
            product[j] += w.mass[place] * vector[i]
            j = w.parent[j]
        product[i] = total


@compiled
def _times_jacobian(w: Any, jacobian: np.ndarray, vector: np.ndarray, product: np.ndarray) -> None:
    for c in range(w.constraints):
        for r in range(w.start[c], w.start[c + 1]):
            product[r] = _dot(jacobian[r], vector, w.dofs[c], w.nv)


@compiled
def _cholesky(matrix: np.ndarray, island: int) -> None:
    rest = island
    while rest:
        j, rest = lowest(rest), rest & rest - 1
        matrix[j, j] = np.sqrt(max(matrix[j, j] - _dot(matrix[j], matrix[j], island, j), TINY))
        below, inverse = rest, 1 / matrix[j, j]
        while below:
            i, below = lowest(below), below & below - 1
            matrix[i, j] = (matrix[i, j] - _dot(matrix[i], matrix[j], island, j)) * inverse


@compiled
def _update_cholesky(factor: np.ndarray, vector: np.ndarray, sign: float, island: int) -> bool:
    """Add or take away `vector`'s outer product. False if that leaves no positive pivot."""
    while island:
        k, island = lowest(island), island & island - 1
        if vector[k] == 0:
            continue
        pivot = factor[k, k]
        square = pivot * pivot + sign * vector[k] * vector[k]
        if square < TINY:
            return False
        factor[k, k] = np.sqrt(square)
        below, cosine, sine = island, factor[k, k] / pivot, vector[k] / pivot
        while below:
            i, below = lowest(below), below & below - 1
            factor[i, k] = (factor[i, k] + sign * sine * vector[i]) * (1 / cosine)
            vector[i] = cosine * vector[i] - sine * factor[i, k]
    return True


@compiled
def _copy_factor(w: Any, copy: np.ndarray, factor: np.ndarray) -> None:
    for i in range(w.nv):
        for j in range(_first_read(w, i), i + 1):
            copy[i, j] = factor[i, j]


@inlined
def _first_read(w: Any, row: int) -> int:
    """Where a factor's row begins for `_dot`, which reads whole fours."""
    return lowest(w.island[row]) & ~3


@compiled
def _copy(copy: np.ndarray, values: np.ndarray, n: int) -> None:
    for i in range(n):
        copy[i] = values[i]


@inlined
def _add_row(total: np.ndarray, row: np.ndarray, weight: float, dofs: int) -> None:
    while dofs:
        i, dofs = lowest(dofs), dofs & dofs - 1
        total[i] += row[i] * weight


@inlined
def _norm(vector: np.ndarray, n: int) -> float:
    return np.sqrt(_dot(vector, vector, -1, n))


@inlined
def _dot(a: np.ndarray, b: np.ndarray, dofs: int, n: int) -> float:
    """Of the first `n` entries, where `a` is 0 outside `dofs`. Summed in four lanes, as by AVX."""
    whole = n & ~3
    fours = (dofs | dofs >> 1 | dofs >> 2 | dofs >> 3) & 0x1111111111111111 & (1 << whole) - 1
    lane0 = lane1 = lane2 = lane3 = tail = 0.0
    while fours:
        i, fours = lowest(fours), fours & fours - 1
        lane0 += a[i] * b[i]
        lane1 += a[i + 1] * b[i + 1]
        lane2 += a[i + 2] * b[i + 2]
        lane3 += a[i + 3] * b[i + 3]
    if dofs >> whole:
        for i in range(whole, n):
            tail += a[i] * b[i]
    return (lane0 + lane2) + (lane1 + lane3) + tail
