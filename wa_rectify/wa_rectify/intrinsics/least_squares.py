"""Robust least squares over many residual blocks, each of which depends on only a few parameters.

SciPy's solver would differentiate every block by every parameter, and has no robust loss for a group.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from wa_rectify.arrays import Array

_DIFFERENCE_STEP = 1e-6
_MAX_ITERATIONS = 40


class Block(Protocol):
    """A part of the cost."""

    @property
    def indices(self) -> Array:
        """The parameters that it depends on."""

    def cost(self, values: Array) -> float: ...

    def linearised(self, values: Array) -> tuple[Array, Array]:
        """The Gauss-Newton Hessian and the gradient, by `indices`."""


@dataclass(frozen=True)
class ResidualBlock:
    """Residuals in groups, such as the points of one line. Each group has a Cauchy loss on its RMS."""

    indices: Array
    residuals: Callable[[Array], Array]
    groups: Array
    """The group of each residual, numbered from 0."""
    scale: float | Array
    """A group whose RMS is this large has half the weight of a perfect one."""
    weight: float | Array
    """How many independent measurements a group counts as."""
    is_batched: bool = False
    """Whether `residuals` also takes a stack of parameter vectors, which is quicker where they are many."""

    def cost(self, values: Array) -> float:
        return self._robust_cost(self.residuals(values)) if len(self.groups) else 0.0

    def linearised(self, values: Array) -> tuple[Array, Array]:
        if not len(self.groups):
            return np.zeros((len(self.indices),) * 2), np.zeros(len(self.indices))
        residuals = self.residuals(values)
        perturbed = stepped(values, self.indices, _DIFFERENCE_STEP)
        changed = self.residuals(perturbed) if self.is_batched else list(map(self.residuals, perturbed))
        jacobian = (changed - residuals) / _DIFFERENCE_STEP
        weighted = jacobian * (self.weight / (self._variances(residuals) * self._counts))[self.groups]
        return np.einsum("in,jn->ij", weighted, jacobian), np.einsum("in,n->i", weighted, residuals)

    def _robust_cost(self, residuals: Array) -> float:
        return float((self.weight * np.log(self._variances(residuals) / self.scale**2)).sum()) / 2

    def _variances(self, residuals: Array) -> Array:
        return np.bincount(self.groups, residuals**2) / self._counts + self.scale**2

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self.groups)


@dataclass(frozen=True)
class Solution:
    values: Array
    covariance: Array
    cost_drop: float


def stepped(values: Array, indices: Array, step: float) -> Array:
    """A copy of `values` for each index, with that parameter raised by `step`."""
    return values + step * np.equal.outer(indices, np.arange(len(values)))


def total_cost(blocks: Sequence[Block], values: Array) -> float:
    return sum(block.cost(values) for block in blocks)


def solve(blocks: Sequence[Block], start: Array, tolerance: float = 0.02) -> Solution:
    """Levenberg-Marquardt with reweighting, until an iteration lowers the cost by less than `tolerance`."""
    cost_at = partial(total_cost, blocks)
    cost = first_cost = cost_at(start)
    values, damping = start, 1e-7
    for _ in range(_MAX_ITERATIONS):
        hessian, gradient = _linearise(blocks, values)
        while damping < 1e3:
            step = np.linalg.solve(hessian + damping * np.diag(np.diag(hessian)), -gradient)
            if (new_cost := cost_at(values + step)) < cost:
                break
            damping *= 10
        else:
            break
        # Reweighted steps are too short, so double the step while the cost falls.
        while (further := cost_at(values + 2 * step)) < new_cost:
            step, new_cost = 2 * step, further
        values, gain, cost, damping = values + step, cost - new_cost, new_cost, max(damping / 10, 1e-9)
        if gain < tolerance:
            break
    return Solution(values, np.linalg.inv(hessian), first_cost - cost)


def _linearise(blocks: Sequence[Block], values: Array) -> tuple[Array, Array]:
    hessian, gradient = 1e-6 * np.eye(len(values)), np.zeros(len(values))
    for block in blocks:
        own_hessian, own_gradient = block.linearised(values)
        hessian[np.ix_(block.indices, block.indices)] += own_hessian
        gradient[block.indices] += own_gradient
    return hessian, gradient


def prior_block(
    indices: Array,
    deviations: Callable[[Array], Array],
    sigmas: Array,
    dof: float | Array,
    is_batched: bool = False,
) -> ResidualBlock:
    """A Student-t prior with mean zero. With fewer degrees of freedom, the data overrules it sooner."""
    return ResidualBlock(indices, deviations, np.arange(len(sigmas)), sigmas * np.sqrt(dof), dof, is_batched)
