"""The relative rotation of two cameras, by RANSAC on their feature matches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wa_rectify.arrays import Array, Rays
from wa_rectify.camera.vectors import Vector, combined, cross, dot, normalised, row
from wa_rectify.intrinsics.lines import AnyLens
from wa_rectify.runtime.compiled import compiled
from wa_stitch.calibration.matching.matches import Matches, Pair, cells_of
from wa_stitch.calibration.rig_estimate import pixel_angle

_RANSAC_SAMPLES = 4000
_MAX_HYPOTHESES = 200
_MIN_INLIERS = 6


@dataclass(frozen=True)
class RelativeRotation:
    inliers: Matches
    second_from_first: Array
    support: float

    @property
    def pair(self) -> Pair:
        return self.inliers.pair


def find_relative_rotation(
    matches: Matches, lenses: Sequence[AnyLens], tolerance_px: float = 10
) -> RelativeRotation | None:
    first, second = lenses[matches.first], lenses[matches.second]
    rays1, rays2 = first.rays(matches.in_first), second.rays(matches.in_second)
    known = np.isfinite(rays1[:, 0] + rays2[:, 0])
    matches, rays1, rays2 = matches.where(known), rays1[known], rays2[known]
    if len(matches) < _MIN_INLIERS:
        return None
    tolerance = tolerance_px * pixel_angle(second, matches.in_second)
    samples = np.random.default_rng(0).integers(len(matches), size=(2, _RANSAC_SAMPLES))
    rotations = _hypotheses(rays1, rays2, samples, tolerance)
    if not len(rotations):
        return None
    # Matches clustered on one sign or poster count for less than as many spread over the image.
    _, cell, counts = np.unique(cells_of(matches.in_first, 48), return_inverse=True, return_counts=True)
    support = _supports(rotations, rays1.T.copy(), rays2.T.copy(), counts[cell] ** -0.5, tolerance)
    best = int(support.argmax())
    cosines = (rays1 @ rotations[best].T * rays2).sum(axis=1)
    if (cosines > 1 - tolerance**2 / 2).sum() < _MIN_INLIERS:
        return None
    inliers = matches.where(cosines > np.cos(2.5 * tolerance))
    return RelativeRotation(inliers, rotations[best], float(support[best]))


@compiled
def _hypotheses(rays1: Rays, rays2: Rays, samples: Array, tolerance: float) -> Array:
    """Two matches fix a rotation. A sample is tried only if its rays are equally far apart in both."""
    rotations, count = np.zeros((_MAX_HYPOTHESES, 3, 3)), 0
    for i, j in samples.T:
        apart = _chord(rays1, i, j)
        if apart > 4 * tolerance and abs(apart - _chord(rays2, i, j)) < tolerance:
            first, second = _basis(rays1, i, j), _basis(rays2, i, j)
            for axis, to, of in np.ndindex(3, 3, 3):
                rotations[count, to, of] += second[axis][to] * first[axis][of]
            if (count := count + 1) == _MAX_HYPOTHESES:
                break
    return rotations[:count]


@compiled
def _chord(rays: Rays, i: int, j: int) -> float:
    step = combined(row(rays, i), -1.0, row(rays, j))
    return math.sqrt(dot(step, step))


@compiled
def _basis(rays: Rays, i: int, j: int) -> tuple[Vector, Vector, Vector]:
    """Orthonormal, from two rays."""
    a, b = row(rays, i), row(rays, j)
    middle, normal = normalised(combined(a, 1.0, b)), normalised(cross(a, b))
    return middle, normal, cross(middle, normal)


@compiled
def _supports(rotations: Array, first: Array, second: Array, weights: Array, tolerance: float) -> Array:
    """Each rotation's score: a match counts less as its error nears `tolerance`. Rays are (3, N)."""
    supports, scores = np.empty(len(rotations)), np.empty(len(weights))
    for hypothesis, rotation in enumerate(rotations):
        to_x, to_y, to_z = row(rotation, 0), row(rotation, 1), row(rotation, 2)
        for index in range(len(weights)):
            ray = first[0, index], first[1, index], first[2, index]
            turned = dot(to_x, ray), dot(to_y, ray), dot(to_z, ray)
            cosine = dot(turned, (second[0, index], second[1, index], second[2, index]))
            scores[index] = weights[index] * max(1 - (1 - cosine) * (2 / tolerance**2), 0)
        supports[hypothesis] = scores.sum()
    return supports
