"""The parallax of two cameras with a baseline. The scene is modelled as a plane and a distant background."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numba.extending import register_jitable

from wa_rectify.arrays import Array, Rays, unit
from wa_rectify.camera.vectors import combined, dot, normalised, row
from wa_rectify.runtime.compiled import compiled

_MAX_INVERSE_DEPTH = 0.45
_RANSAC_SAMPLES = 300
_MIN_PLANE_SUPPORT = 8
_MIN_COST_DROP = 0.5
# Candidate baselines: the 13 axes through a cube's faces, edges and corners.
_AXES = unit(np.array(list(product((-1, 0, 1), repeat=3)))[:13])


@dataclass(frozen=True)
class Parallax:
    """In the first camera's frame. Inverse depth is the baseline's length over a point's distance."""

    baseline: Array
    """The direction of the second camera."""
    background: float
    """The background's inverse depth. In a narrow overlap it is hard to tell from a rotation."""
    plane: Array
    """The plane's normal, times its inverse depth. It is usually the ground, but may be a wall."""
    likely_baseline: Array

    def with_values(self, values: Array) -> Parallax:
        baseline = values[:3] / math.hypot(*values[:3].tolist(), 1e-150)
        return Parallax(baseline, float(values[3]), values[4:], self.likely_baseline)

    @property
    def values(self) -> Array:
        return np.r_[self.baseline, self.background, self.plane]

    def from_second(self, rays: Rays) -> Rays:
        """The direction, from the second camera, of what the first sees along each ray."""
        return _from_second(rays, self.baseline, float(self.background), self.plane)


@compiled
def _from_second(rays: Rays, baseline: Array, background: float, plane: Array) -> Rays:
    towards, normal = (baseline[0], baseline[1], baseline[2]), (plane[0], plane[1], plane[2])
    seen = np.empty(rays.shape)
    for index in range(len(rays)):
        ray = row(rays, index)
        x, y, z = normalised(combined(ray, -_inverse_depth(background, dot(ray, normal)), towards))
        seen[index, 0], seen[index, 1], seen[index, 2] = x, y, z
    return seen


def ground_plane(baseline: Array, inverse_depth: float) -> Parallax:
    """A ground plane below an upright first camera."""
    return Parallax(baseline, inverse_depth / 20, np.array([0, inverse_depth, 0]), baseline)


def find_parallax(rays1: Rays, rays2: Rays, likely: Array, pixel: float, *, is_known: bool) -> Parallax:
    """The model that best explains pairs of rays in one frame. It prefers the `likely` baseline."""
    baselines = likely[None] if is_known else np.vstack([likely, _AXES])
    rotated = [_rotate_to_epipolar(rays1, rays2, baseline, pixel) for baseline in baselines]
    errors = map(partial(_epipolar_errors, rays1), rotated, baselines)
    costs = [np.log(error**2 + (0.1 * pixel) ** 2).mean() / 2 for error in errors]
    best = int(np.argmin(costs)) if min(costs) < costs[0] - _MIN_COST_DROP else 0
    signs = (1,) if is_known else (1, -1)
    scenes = [_fit_scene(rays1, rotated[best], sign * baselines[best], pixel) for sign in signs]
    return max(scenes, key=lambda fit: fit[0] * (1 + 0.15 * fit[1].baseline @ likely))[1]


def _epipolar_errors(rays1: Rays, rays2: Rays, baseline: Array) -> Array:
    return np.einsum("ij,ij->i", rays2, unit(np.cross(rays1, baseline)))


def _rotate_to_epipolar(rays1: Rays, rays2: Rays, baseline: Array, pixel: float) -> Rays:
    """A fit with no baseline absorbs parallax into the rotation. Undo that, by the epipolar constraint."""
    jacobian = np.cross(rays2, unit(np.cross(rays1, baseline)))
    errors, rotation = _epipolar_errors(rays1, rays2, baseline), np.zeros(3)
    for scale in np.array([8, 3, 1, 1]) * pixel:
        weighted = jacobian.T / (1 + ((errors + jacobian @ rotation) / scale) ** 2)
        rotation = -np.linalg.solve(weighted @ jacobian + 1e-4 * len(rays1) * np.eye(3), weighted @ errors)
    return unit(rays2 + np.cross(rotation, rays2))


@register_jitable
def _inverse_depth(background: float, on_plane: Any) -> Any:
    return np.minimum(background + np.maximum(on_plane - max(background, 0), 0), _MAX_INVERSE_DEPTH)


def _fit_scene(rays1: Rays, rays2: Rays, baseline: Array, pixel: float) -> tuple[float, Parallax]:
    """Triangulate inverse depths, and fit the plane to them by RANSAC. Returns its support too."""
    sideways = np.cross(rays2, baseline)
    sensitivity = np.linalg.norm(sideways, axis=1) + 1e-9
    inverse_depth = np.einsum("ij,ij->i", np.cross(rays2, rays1), sideways) / sensitivity**2
    weights = 1 / (1 + (_epipolar_errors(rays1, rays2, baseline) / (3 * pixel)) ** 2)
    triples = np.random.default_rng(0).integers(len(rays1), size=(_RANSAC_SAMPLES, 3))
    inverses = np.linalg.pinv(rays1[triples])
    scenes = []
    for background in np.quantile(inverse_depth, [0.05, 0.2, 0.4, 0.6]).tolist():
        sampled = (inverses @ (inverse_depth - min(background, 0))[triples, None])[..., 0]
        planes = np.vstack([np.zeros(3), sampled])
        planes = planes[np.linalg.norm(planes, axis=1) < _MAX_INVERSE_DEPTH]
        errors = (_inverse_depth(background, planes @ rays1.T) - inverse_depth) * sensitivity / (1.5 * pixel)
        support = (1 / (1 + errors**2)) @ weights
        support[0] += _MIN_PLANE_SUPPORT
        scene = Parallax(baseline, background, planes[support.argmax()], baseline)
        scenes.append((float(support.max()), scene))
    return max(scenes, key=lambda fit: fit[0])
