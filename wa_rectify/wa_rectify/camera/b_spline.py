"""A cubic B-spline of shifts, at scattered points."""

import math

import numpy as np

from wa_rectify.arrays import Array, Points
from wa_rectify.runtime.compiled import compiled


@compiled
def interpolate(grids: Array, positions: Points) -> Points:
    """The outermost control points repeat beyond the grid."""
    _, rows, columns = grids.shape
    shifts = np.empty_like(positions)
    for index in range(len(positions)):
        left, across = _taps(positions[index, 0], columns)
        top, down = _taps(positions[index, 1], rows)
        x = y = 0.0
        for i in range(4):
            row = _clamped(top + i, rows)
            for j in range(4):
                column, weight = _clamped(left + j, columns), down[i] * across[j]
                x, y = x + weight * grids[0, row, column], y + weight * grids[1, row, column]
        shifts[index, 0], shifts[index, 1] = x, y
    return shifts


@compiled
def basis(positions: Points, columns: int, rows: int) -> tuple[Array, Array]:
    """For each position, the sixteen control points that shape the spline there, and their weights."""
    nodes, weights = np.empty((len(positions), 4, 4), np.int64), np.empty((len(positions), 4, 4))
    for index in range(len(positions)):
        left, across = _taps(positions[index, 0], columns)
        top, down = _taps(positions[index, 1], rows)
        for i in range(4):
            for j in range(4):
                nodes[index, i, j] = _clamped(top + i, rows) * columns + _clamped(left + j, columns)
                weights[index, i, j] = down[i] * across[j]
    return nodes, weights


@compiled
def _clamped(index: int, count: int) -> int:
    return min(max(index, 0), count - 1)


@compiled
def _taps(position: float, count: int) -> tuple[int, tuple[float, ...]]:
    """The first of the four control points that shape the spline here, and their weights."""
    position = 0.0 if np.isnan(position) else min(max(position, -2.0), count + 1.0)
    start = math.floor(position)
    t, s = position - start, 1 - position + start
    return start - 1, (s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6)
