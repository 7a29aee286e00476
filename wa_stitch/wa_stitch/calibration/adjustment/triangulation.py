"""Compiled loops over scene points: triangulating them, and eliminating them from the normal equations.

A point is a direction and an inverse depth from its first observation, so it may be at infinity. An
observation is a centre and three rows in the world's axes. Its error is the first two rows times the vector
to the point, over the third times that. With a third row of zero, it is a distance from a plane.
"""

import numpy as np
from numba import njit

from wa_rectify.arrays import Array

_ITERATIONS = 4
_MIN_DEPTH_SHARE = 0.05
_compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@_compiled
def triangulate(
    starts: Array, centres: Array, rows: Array, scale: float, points: Array, errors: Array, slopes: Array
) -> None:
    """Fills `points`, `errors`, and `slopes`: their derivatives by a rotation, a shift and the point."""
    normal, tangents = np.empty((3, 4)), np.empty((2, 3))
    for index in range(len(starts) - 1):
        first, end, point = starts[index], starts[index + 1], points[index]
        _start(centres[first:end], rows[first:end], point)
        x, y, z = point[0], point[1], point[2]
        sign = 1.0 if z >= 0 else -1.0
        a = -1 / (sign + z)
        tangents[0, 0], tangents[0, 1], tangents[0, 2] = 1 + sign * x * x * a, sign * x * y * a, -sign * x
        tangents[1, 0], tangents[1, 1], tangents[1, 2] = x * y * a, sign + y * y * a, -y
        for iteration in range(_ITERATIONS + 1):
            _observe(first, end, centres, rows, point, tangents, errors, slopes)
            if iteration < _ITERATIONS:
                _factorise(first, end, errors, slopes, scale, normal)
                depth_step = normal[2, 3] / normal[2, 2]
                second_step = (normal[1, 3] - normal[1, 2] * depth_step) / normal[1, 1]
                first_step = (normal[0, 3] - normal[0, 1] * second_step - normal[0, 2] * depth_step) / normal[
                    0, 0
                ]
                for axis in range(3):
                    point[axis] -= first_step * tangents[0, axis] + second_step * tangents[1, axis]
                point[3] -= depth_step


@_compiled
def eliminate(
    starts: Array,
    shots: Array,
    errors: Array,
    slopes: Array,
    chain: Array,
    columns: Array,
    scale: float,
    direct: Array,
    coupling: Array,
) -> None:
    """The Schur complement's parts. `slopes` are by a shot's unknowns, and the last three by the point.

    `direct` gets each shot's normal equations, with the gradient as a last column. `coupling` gets three
    rows for each point, whose Gram matrix is to be subtracted. `chain` and `columns` lead from a shot's
    unknowns to the rig's parameters.
    """
    count, normal = chain.shape[1], np.empty((3, 4))
    mixed, chained = np.empty((3, count)), np.empty(chain.shape[2])
    for index in range(len(starts) - 1):
        _factorise(starts[index], starts[index + 1], errors, slopes, scale, normal)
        for row in range(starts[index], starts[index + 1]):
            shot, weight = shots[row], _weight(errors[row, 0], errors[row, 1], scale)
            for i in range(count):
                x, y = weight * slopes[row, 0, i], weight * slopes[row, 1, i]
                for j in range(count):
                    direct[shot, i, j] += x * slopes[row, 0, j] + y * slopes[row, 1, j]
                direct[shot, i, count] += x * errors[row, 0] + y * errors[row, 1]
                for axis in range(3):
                    total = x * slopes[row, 0, count + axis] + y * slopes[row, 1, count + axis]
                    for before in range(axis):
                        total -= normal[before, axis] * mixed[before, i]
                    mixed[axis, i] = total / normal[axis, axis]
            for axis in range(3):
                chained[:] = 0
                for i in range(count):
                    for j in range(len(chained)):
                        chained[j] += mixed[axis, i] * chain[shot, i, j]
                for j in range(len(chained)):
                    coupling[3 * index + axis, columns[shot, j]] += chained[j]
        for axis in range(3):
            coupling[3 * index + axis, -1] = normal[axis, 3]


@_compiled
def _start(centres: Array, rows: Array, point: Array) -> None:
    """Along the first ray, at the inverse depth that fits linearly, or else on the point's plane."""
    for axis in range(3):
        point[axis] = rows[0, 2, axis]
    product, square = 0.0, 1e-9
    for row in range(1, len(rows)):
        if _is_plane(rows, row):
            product, square = 0.0, 1e-9
        for side in range(2):
            at_infinity = slope = 0.0
            for axis in range(3):
                at_infinity += rows[row, side, axis] * point[axis]
                slope += rows[row, side, axis] * (centres[0, axis] - centres[row, axis])
            product, square = product + at_infinity * slope, square + slope * slope
    point[3] = -product / square


@_compiled
def _observe(
    first: int,
    end: int,
    centres: Array,
    rows: Array,
    point: Array,
    tangents: Array,
    errors: Array,
    slopes: Array,
) -> None:
    inverse_depth, last = point[3], slopes.shape[2] - 3
    for row in range(first, end):
        bx, by, bz = (
            centres[first, 0] - centres[row, 0],
            centres[first, 1] - centres[row, 1],
            centres[first, 2] - centres[row, 2],
        )
        x, y, z = point[0] + inverse_depth * bx, point[1] + inverse_depth * by, point[2] + inverse_depth * bz
        ax, ay, az, is_plane = rows[row, 2, 0], rows[row, 2, 1], rows[row, 2, 2], _is_plane(rows, row)
        share = 1 / (
            max(inverse_depth, 1e-6) if is_plane else max(ax * x + ay * y + az * z, _MIN_DEPTH_SHARE)
        )
        for side in range(2):
            mx, my, mz = rows[row, side, 0], rows[row, side, 1], rows[row, side, 2]
            errors[row, side] = error = (mx * x + my * y + mz * z) * share
            gx, gy, gz = (mx - error * ax) * share, (my - error * ay) * share, (mz - error * az) * share
            slopes[row, side, 0] = gy * z - gz * y
            slopes[row, side, 1] = gz * x - gx * z
            slopes[row, side, 2] = gx * y - gy * x
            slopes[row, side, 3] = -inverse_depth * gx
            slopes[row, side, 4] = -inverse_depth * gy
            slopes[row, side, 5] = -inverse_depth * gz
            for k in range(2):
                slopes[row, side, last + k] = gx * tangents[k, 0] + gy * tangents[k, 1] + gz * tangents[k, 2]
            slopes[row, side, last + 2] = gx * bx + gy * by + gz * bz - is_plane * error * share


@_compiled
def _factorise(first: int, end: int, errors: Array, slopes: Array, scale: float, normal: Array) -> None:
    """A point's upper Cholesky factor, and beside it the gradient after forward substitution."""
    last = slopes.shape[2] - 3
    normal[:] = 0
    for row in range(first, end):
        weight = _weight(errors[row, 0], errors[row, 1], scale)
        for i in range(3):
            x, y = weight * slopes[row, 0, last + i], weight * slopes[row, 1, last + i]
            for j in range(i, 3):
                normal[i, j] += x * slopes[row, 0, last + j] + y * slopes[row, 1, last + j]
            normal[i, 3] += x * errors[row, 0] + y * errors[row, 1]
    for i in range(3):
        normal[i, i] = (1 + 1e-9) * normal[i, i] + 1e-9
        for j in range(i, 4):
            for k in range(i):
                normal[i, j] -= normal[k, i] * normal[k, j]
            normal[i, j] = np.sqrt(max(normal[i, i], 1e-12)) if j == i else normal[i, j] / normal[i, i]


@_compiled
def _weight(x: float, y: float, scale: float) -> float:
    return 1 / (x * x + y * y + scale * scale)


@_compiled
def _is_plane(rows: Array, row: int) -> bool:
    return bool(rows[row, 2, 0] == 0 and rows[row, 2, 1] == 0 and rows[row, 2, 2] == 0)
