"""A free-form warp: a smooth shift of every pixel, interpolated from a small grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from wa_rectify.arrays import Array, Points
from wa_rectify.errors import InputError

Grid: TypeAlias = tuple[tuple[float, ...], ...]
MAX_GRID_SIDE = 64
UNITS_PER_FRAME = 1000


@dataclass(frozen=True, repr=False)
class Offsets:
    """A cubic B-spline's control points, row by row, with the outermost on the frame's edges.

    Shifts are in thousandths of the frame's width and height, so they hold at any resolution.
    """

    x: Grid
    y: Grid

    def __post_init__(self) -> None:
        sides = {(len(grid), len(row)) for grid in (self.x, self.y) for row in grid or [()]}
        if len(sides) != 1 or not all(2 <= side <= MAX_GRID_SIDE for side in sides.pop()):
            raise InputError(f"x and y offsets must be equal grids, of 2 to {MAX_GRID_SIDE} numbers a side.")
        if not (np.abs(self._grids) <= UNITS_PER_FRAME).all():
            raise InputError(f"Offsets must be numbers from -{UNITS_PER_FRAME} to {UNITS_PER_FRAME}.")

    @classmethod
    def of(cls, grids_px: Array, size: tuple[int, int]) -> "Offsets":
        """From (2, rows, columns) control points in pixels."""
        grids = (grids_px * UNITS_PER_FRAME / np.reshape(size, (2, 1, 1))).round(2) + 0.0
        x, y = (tuple(map(tuple, grid)) for grid in grids.tolist())
        return cls(x, y)

    def apply(self, points: Points, size: tuple[int, int]) -> Points:
        # Imported late, so that a process which only reads lenses does not load Numba.
        from wa_rectify.camera.b_spline import interpolate

        positions = grid_position(points, size, np.array(self._grids.shape[:0:-1]))
        return (
            points + interpolate(self._grids, np.ascontiguousarray(positions, float)) * size / UNITS_PER_FRAME
        )

    def invert(self, points: Points, size: tuple[int, int]) -> Points:
        """The inverse of `apply`, by fixed-point iteration."""
        found, active = points.astype(float), np.arange(len(points))
        for _ in range(60):
            error = points[active] - self.apply(found[active], size)
            found[active] += 0.9 * error
            active = active[(np.abs(error) > 1e-6).any(axis=1)]
            if not len(active):
                break
        return found

    @property
    def min_area_scale(self) -> float:
        """About the smallest Jacobian determinant of the warp. At zero, the image folds over."""
        cells = np.array(self._grids.shape[1:]) - 1
        (xy, xx), (yy, yx) = (np.gradient(grid, *(UNITS_PER_FRAME / cells)) for grid in self._grids)
        return float(((1 + xx) * (1 + yy) - xy * yx).min())

    @cached_property
    def _grids(self) -> Array:
        return np.array([self.x, self.y], float)


def grid_position(points: Points, size: tuple[int, int], columns_rows: Array) -> Points:
    return (points + 0.5) / size * (columns_rows - 1)
