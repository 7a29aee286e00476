"""How one camera moved between two keyframes, from the epipolar constraint."""

from typing import NamedTuple

import cv2
import numpy as np

from wa_rectify.arrays import Array, Rays, grid_points, unit
from wa_rectify.intrinsics.working_images import spaced_indices

_MIN_RAYS, _MAX_RAYS = 15, 100
_NOISE = 0.003
"""In radians. It allows for a lens that is known only roughly."""


def _hemisphere(count: int) -> Rays:
    heights, turns = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])


_DIRECTIONS = _hemisphere(48)
_NEIGHBOURS = grid_points([-1, 0, 1], [-1, 0, 1])


class RelativePose(NamedTuple):
    """In the camera's frame at the first keyframe."""

    rotation: Array
    """A rotation vector."""
    direction: Array
    parallax: float
    """The typical angle by which the scene moved, apart from the rotation. 0 if nothing is known."""


UNKNOWN = RelativePose(np.zeros(3), np.zeros(3), 0.0)


def relative_pose(before: Rays, after: Rays) -> RelativePose:
    """Searches the directions of travel. For each, the rotation is small and so nearly linear."""
    rows = np.flatnonzero(np.isfinite(before + after).all(axis=1))
    if len(rows) < _MIN_RAYS:
        return UNKNOWN
    rows = rows[spaced_indices(len(rows), _MAX_RAYS)]
    before, after, rotation, directions = before[rows], after[rows], np.eye(3), _DIRECTIONS
    for spacing in (0.18, 0.08, 0.035, 0):
        direction, update = _best(before, after @ rotation.T, directions, 2 + 2 * (directions is _DIRECTIONS))
        rotation = cv2.Rodrigues(update)[0] @ rotation
        directions = unit(direction + spacing * _NEIGHBOURS @ np.linalg.svd(direction[None])[2][1:])
    flows = after @ rotation.T - before
    # The scene streams away from where the camera is going.
    away = -np.einsum("ij,ij->i", flows, unit(direction - before * (before @ direction)[:, None]))
    sign = np.sign(np.tanh(away / _NOISE).sum()) or 1.0
    return RelativePose(
        cv2.Rodrigues(rotation)[0].ravel(), sign * direction, max(np.quantile(sign * away, 0.7), 0)
    )


def _best(before: Rays, after: Rays, directions: Rays, iterations: int) -> tuple[Array, Array]:
    sines = np.sqrt(2.01 - (directions @ before.T) ** 2 - (directions @ after.T) ** 2) / np.sqrt(2)
    errors = directions @ np.cross(before, after).T / sines
    cosines = np.einsum("ij,ij->i", before, after)
    slopes = (directions[:, None] * cosines[:, None] - (directions @ after.T)[..., None] * before) / sines[
        ..., None
    ]
    left = errors
    for scale in _NOISE * np.array([30, 8, 2, 1])[-iterations:]:
        weighted = (slopes / (1 + (left / scale) ** 2)[..., None]).swapaxes(1, 2)
        updates = -np.linalg.solve(weighted @ slopes + 1e-3 * np.eye(3), weighted @ errors[..., None])
        left = errors + (slopes @ updates)[..., 0]
    best = np.log1p((left / _NOISE) ** 2).sum(axis=1).argmin()
    return directions[best], updates[best, :, 0]
