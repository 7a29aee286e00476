"""The relative rotation of two cameras, by RANSAC on their feature matches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wa_rectify.arrays import Array, Rays, unit
from wa_rectify.camera.vectors import dot, row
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
    """Two matches fix a rotation. A sample is tried only if its rays are equally far apart in both."""
    first, second = lenses[matches.first], lenses[matches.second]
    rays1, rays2 = first.rays(matches.in_first), second.rays(matches.in_second)
    known = np.isfinite(rays1[:, 0] + rays2[:, 0])
    matches, rays1, rays2 = matches.where(known), rays1[known], rays2[known]
    if len(matches) < _MIN_INLIERS:
        return None
    tolerance = tolerance_px * pixel_angle(second, matches.in_second)
    i, j = np.random.default_rng(0).integers(len(matches), size=(2, _RANSAC_SAMPLES))
    apart = _chords(rays1, i, j)
    stretch = np.abs(apart - _chords(rays2, i, j))
    rigid = (apart > 4 * tolerance) & (stretch < tolerance)
    i, j = i[rigid][:_MAX_HYPOTHESES], j[rigid][:_MAX_HYPOTHESES]
    if not len(i):
        return None
    rotations = _bases(rays2[i], rays2[j]) @ _bases(rays1[i], rays1[j]).transpose(0, 2, 1)
    # Matches clustered on one sign or poster count for less than as many spread over the image.
    _, cell, counts = np.unique(cells_of(matches.in_first, 48), return_inverse=True, return_counts=True)
    support = _supports(rotations, rays1.T.copy(), rays2.T.copy(), counts[cell] ** -0.5, tolerance)
    best = int(support.argmax())
    cosines = (rays1 @ rotations[best].T * rays2).sum(axis=1)
    if (cosines > 1 - tolerance**2 / 2).sum() < _MIN_INLIERS:
        return None
    inliers = matches.where(cosines > np.cos(2.5 * tolerance))
    return RelativeRotation(inliers, rotations[best], float(support[best]))


def _chords(rays: Rays, i: Array, j: Array) -> Array:
    steps = rays.take(i, axis=0) - rays.take(j, axis=0)
    return np.sqrt(np.einsum("ij,ij->i", steps, steps))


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


def _bases(a: Rays, b: Rays) -> Array:
    """An orthonormal basis for each pair of rays."""
    middle, normal = unit(a + b), unit(np.cross(a, b))
    return np.stack([middle, normal, np.cross(middle, normal)], axis=-1)
