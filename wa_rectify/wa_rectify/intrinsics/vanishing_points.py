"""Orthogonal vanishing points. Straight lines give the distortion, but these give the focal length."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from wa_rectify.arrays import Array, unit
from wa_rectify.intrinsics.arcs import Arcs
from wa_rectify.intrinsics.least_squares import ResidualBlock, prior_block
from wa_rectify.intrinsics.lines import AnyLens, Lines

_SEED_ARCS = 40
_FIRST_AXES = 4
_TOLERANCE = 0.012
AXIS_PARAMETERS = 6
# The expected error of a line's direction: from the building, in radians, and from noise at its ends.
_BUILDING_SIGMA, _END_SIGMA_PX = 0.003, 0.5
_SKEW_SIGMA = 0.01
_FEW_LINES, _MANY_LINES = 20, 27


@dataclass(frozen=True)
class ManhattanFrame:
    """Three orthogonal directions, as rows, along which the scene's edges run."""

    axes: Array
    score: float


def find_manhattan_frame(arcs: Arcs) -> ManhattanFrame:
    """Try intersections of the longest arcs as one axis, and search for the other two around it."""
    longest = arcs.normals[np.argsort(-arcs.lengths_px)[:_SEED_ARCS]]
    first, second = np.triu_indices(len(longest), 1)
    intersections = unit(np.cross(longest[first], longest[second])).astype(np.float32)
    support = arcs.score(arcs.votes(intersections, _TOLERANCE), _TOLERANCE)
    fits = []
    for _ in range(_FIRST_AXES):
        axis = intersections[support.argmax()]
        others, score = arcs.best_orthogonal_pair(axis, _TOLERANCE)
        fits.append(ManhattanFrame(np.vstack([axis, others]).astype(float), float(support.max()) + score))
        support[np.abs(intersections @ axis) > np.cos(0.1)] = 0
    return max(fits, key=lambda manhattan: manhattan.score)


def direction_sigmas(lines: Lines) -> Array:
    return np.hypot(_BUILDING_SIGMA, _END_SIGMA_PX / lines.lengths_px)


@dataclass(frozen=True)
class VanishingPoints:
    manhattan: ManhattanFrame
    lines: Lines

    def blocks(self, lens_at: Callable[[Array], AnyLens], start: Array, share: float) -> list[ResidualBlock]:
        """Tie inlier lines to their axis, with this `share` of their weight.

        The last AXIS_PARAMETERS values rotate and skew the axes.
        """
        indices = np.arange(len(start))

        def errors(lines: Lines, values: Array) -> Array:
            skew = np.eye(3)
            skew[np.triu_indices(3, 1)] = values[-3:]
            arcs = Arcs.of(lines, lens_at(values), cv2.Rodrigues(values[-6:-3])[0])
            return arcs.angular_errors(unit(skew @ self.manhattan.axes))

        before = np.abs(errors(self.lines, start))
        scales = direction_sigmas(self.lines)
        is_inlier = before.min(axis=0) < np.maximum(4 * scales, 2 * _TOLERANCE)
        inliers, axes = self.lines.where(is_inlier), before.argmin(axis=0)[is_inlier]
        ids = np.arange(len(inliers))
        # The errors of edges on one wall or floor are correlated, so many lines on an axis count for less.
        counts = np.bincount(axes)[axes]
        weight = 1.5 * np.minimum(1, np.sqrt(_MANY_LINES / counts)) * np.minimum(1, counts / _FEW_LINES)
        blocks = [
            ResidualBlock(indices, lambda v: errors(inliers, v)[axes, ids], ids, scales[is_inlier], weight),
            prior_block(indices[-3:], lambda values: values[-3:], np.full(3, _SKEW_SIGMA), dof=3),
        ]
        return [replace(block, weight=share * block.weight) for block in blocks]
