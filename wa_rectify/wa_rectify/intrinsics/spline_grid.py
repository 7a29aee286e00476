"""Fitting `Offsets` to scattered shifts: a cubic B-spline with a thin-plate regulariser."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from wa_rectify.arrays import Array, Points, grid_points
from wa_rectify.camera import b_spline
from wa_rectify.camera.offsets import Offsets, grid_position


@dataclass(frozen=True)
class SplineGrid:
    """Equations are sparse matrices over the control points: all the x shifts, then all the y shifts."""

    size: tuple[int, int]
    columns_rows: Array

    @classmethod
    def over(cls, size: tuple[int, int], cells: int) -> SplineGrid:
        """With this many cells along the frame's longer side."""
        return cls(size, np.maximum(np.rint(np.array(size) / max(size) * cells), 3).astype(int) + 1)

    @property
    def nodes(self) -> Points:
        return grid_points(*map(np.linspace, (-0.5, -0.5), np.array(self.size) - 0.5, self.columns_rows))

    def design_matrix(self, points: Points) -> sparse.csr_matrix:
        """A row for each point's x shift, and then one for each point's y shift."""
        return sparse.block_diag([self._basis(points)] * 2, "csr")

    def _basis(self, points: Points) -> sparse.csr_matrix:
        position = grid_position(points, self.size, self.columns_rows)
        nodes, values = b_spline.basis(position, *self.columns_rows)
        rows = np.repeat(np.arange(len(points)), 16)
        shape = len(points), self.columns_rows.prod()
        return sparse.csr_matrix((values.ravel(), (rows, nodes.ravel())), shape)

    def regulariser(self, bending: float, damping: Array) -> sparse.csr_matrix:
        """A quadratic cost: the bending energy, plus a pull of each node towards zero shift."""
        cost = bending * _bending_energy(*self.columns_rows.tolist()) + sparse.diags(damping + 1e-9)
        return sparse.block_diag([cost, cost], "csr")

    def fit(self, points: Points, shifts: Points, weights: Array, regulariser: sparse.csr_matrix) -> Offsets:
        # The x and the y shifts have the same equations.
        count = self.columns_rows.prod()
        equations = self._basis(points)
        weighted = equations.T.multiply(weights)
        normal = weighted @ equations + regulariser[:count, :count]
        return self.to_offsets(solve_normal_equations(normal, weighted @ shifts).T)

    def to_offsets(self, control_points: Array) -> Offsets:
        """A fit that runs away is held to the frame's size. Its caller then finds that it folds."""
        limits = np.reshape(self.size, (2, 1, 1))
        return Offsets.of(
            control_points.reshape(2, *self.columns_rows[::-1]).clip(-limits, limits), self.size
        )


@lru_cache(maxsize=16)
def _bending_energy(*counts: int) -> sparse.spmatrix:
    columns, rows = (
        [sparse.csr_matrix(np.diff(np.eye(count), order, axis=0)) for order in range(3)] for count in counts
    )
    xx, yy, xy = (sparse.kron(rows[down], columns[across]) for down, across in ((0, 2), (2, 0), (1, 1)))
    curvatures = sparse.vstack([xx, yy, np.sqrt(2) * xy])
    return curvatures.T @ curvatures


def solve_normal_equations(normal: sparse.spmatrix, right: Array) -> Array:
    """They are symmetric and positive definite, so they need no pivoting, which would fill the factors."""
    return splu(normal.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(right)
