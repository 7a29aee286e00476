"""Lens models that ROS does not have. Each gives a ray's radius, in focal lengths, by its angle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyval

from wa_rectify.arrays import Array, Points, Rays

Radial: TypeAlias = Callable[[Array], Array]
_OPENCV_COEFFICIENTS = 14


@dataclass(frozen=True)
class OtherLens:
    """A radial projection, then OpenCV's distortion, then an affine map to pixels."""

    name: str
    size: tuple[int, int]
    matrix: Array
    """The camera matrix. It may have terms off its diagonal."""
    radius: Radial
    distortion: Sequence[float] = ()

    def project(self, rays: Rays) -> Points:
        return self.normalised(rays) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def normalised(self, rays: Rays) -> Points:
        """Where the rays land, in focal lengths from the principal point."""
        off_axis = np.hypot(rays[:, 0], rays[:, 1])
        radius = self.radius(np.arctan2(off_axis, rays[:, 2]))
        plane = rays[:, :2] * (radius / np.maximum(off_axis, 1e-300))[:, None]
        if not any(self.distortion) or not len(rays):
            return plane
        coefficients = np.pad(self.distortion, (0, _OPENCV_COEFFICIENTS - len(self.distortion)))
        points, still = np.column_stack([plane, np.ones(len(plane))]), np.zeros(3)
        return cv2.projectPoints(points, still, still, np.eye(3), coefficients)[0].reshape(-1, 2)


def unified(xi: float) -> Radial:
    """Mei and Rives: a pinhole that stands `xi` behind the centre of a unit sphere."""
    return lambda angle: np.sin(angle) / (np.cos(angle) + xi)


def extended_unified(alpha: float, beta: float = 1.0) -> Radial:
    """Khomutenko, Garcia and Martinet: the sphere is an ellipsoid."""
    return lambda angle: _through_ellipsoid(np.sin(angle), np.cos(angle), alpha, beta)


def double_sphere(xi: float, alpha: float) -> Radial:
    """Usenko, Demmel and Cremers: a second sphere stands `xi` behind the first."""
    return lambda angle: _through_ellipsoid(np.sin(angle), np.cos(angle) + xi, alpha, 1.0)


def field_of_view(w: float) -> Radial:
    """Devernay and Faugeras."""
    if not w:
        return np.tan
    return lambda angle: np.arctan2(2 * np.tan(w / 2) * np.sin(angle), np.cos(angle)) / w


def kannala_brandt(coefficients: Sequence[float]) -> Radial:
    return lambda angle: angle * polyval(angle**2, (1.0, *coefficients))


def scaramuzza(polynomial: Sequence[float], max_radius_px: float) -> Radial:
    """The polynomial gives a ray's depth by its radius in pixels. Its first term is the focal length."""
    radii_px = np.linspace(0, max_radius_px, 4096)
    angles = np.arctan2(radii_px, np.sign(polynomial[0]) * polyval(radii_px, polynomial))
    rising = np.logical_and.accumulate(np.diff(angles, prepend=-1) > 0)
    radii = radii_px[rising] / abs(polynomial[0])
    return lambda angle: np.interp(angle, angles[rising], radii, right=np.nan)


def _through_ellipsoid(off_axis: Array, depth: Array, alpha: float, beta: float) -> Array:
    return off_axis / (alpha * np.sqrt(beta * off_axis**2 + depth**2) + (1 - alpha) * depth)
