"""The lens model that calibration solves for: an ideal projection, and small corrections to it.

A ray θ off the axis lands at r = f·tan(cθ)/c, or at f·sin(cθ)/c for lenses that compress the periphery.
ROS's polynomials are unstable when few points constrain them, so they are fitted only at the end.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from wa_rectify.arrays import Array, Points, Rays
from wa_rectify.camera.lens import Lens
from wa_rectify.camera.radial_fit import MAX_ANGLE, fit_radial
from wa_rectify.camera.unprojection import angle_scale, angles_at, rays_at

PINHOLE, STEREOGRAPHIC, EQUIDISTANT, EQUISOLID = 1 / 3, 1 / 12, 0.0, -1 / 24


def radius_at(angle: Array, cubic: float) -> Array:
    """r / f for a ray `angle` off the axis."""
    c = angle_scale(float(cubic))
    return (np.tan if cubic > 0 else np.sin)(np.minimum(c * angle, 1.57)) / c


def angle_at(radius: Array, cubic: float) -> Array:
    """The inverse of `radius_at`."""
    return _angles(radius, np.array([cubic, 1.0, 0, 0, 0]))


def _angles(radius: Array, curve: Array) -> Array:
    return angles_at(np.array(radius, float, order="C").ravel(), curve).reshape(np.shape(radius))


@dataclass(frozen=True)
class ParametricLens:
    width: int
    height: int
    focal: float
    cubic: float
    """The θ³ coefficient of r / f, from PINHOLE down to EQUISOLID. Unlike c, it passes smoothly through 0."""
    cx: float
    cy: float
    pixel_aspect: float = 1.0
    """fy / fx. It is near 1 unless the image was stretched, as a camera's second stream often is."""
    radial: tuple[float, ...] = (0.0,)
    """Corrections to the ideal projection, in half diagonals: Chebyshev terms of order 5, 7 and so on."""
    tangential: tuple[float, ...] = ()
    """ROS's p1 and p2, or nothing."""

    @classmethod
    def centred(cls, width: int, height: int, fov_deg: float, cubic: float) -> ParametricLens:
        """The lens that sees `fov_deg` along the image's longer side."""
        focal = max(width, height) / 2 / float(radius_at(np.radians(fov_deg / 2), cubic))
        return cls(width, height, focal, cubic, (width - 1) / 2, (height - 1) / 2)

    @property
    def half_diagonal(self) -> float:
        return math.hypot(self.width, self.height) / 2

    @property
    def fov_deg(self) -> float:
        """Along the image's longer side."""
        return 2 * float(np.degrees(self._angle(np.array(max(self.width, self.height) / 2))))

    @property
    def shrink(self) -> float:
        """Barrel distortion: the share by which a pinhole image's corners are moved towards the centre."""
        return 1 - float(self.distort_radius(np.array(self.half_diagonal))) / self.half_diagonal

    def distort_radius(self, pinhole_radius: Array) -> Array:
        """From a radius in a pinhole image of this focal length to the radius in this lens's image."""
        return self.focal * radius_at(np.arctan(pinhole_radius / self.focal), self.cubic)

    def with_focal_scaled(self, factor: float) -> ParametricLens:
        """A lens with `factor` times the focal length, which bends lines about as this one does."""
        radius = 0.7 * self.half_diagonal
        before = angle_at(np.array(radius / self.focal), self.cubic)
        angle = float(np.arctan2(np.sin(before) / factor, np.cos(before)))
        cubics = np.linspace(2 * EQUISOLID, 2 * PINHOLE, 61)
        radii = [float(radius_at(np.array(angle), cubic)) * self.focal * factor for cubic in cubics]
        return replace(self, focal=self.focal * factor, cubic=float(np.interp(radius, radii, cubics)))

    def rays(self, points: Points) -> Rays:
        return rays_at(np.require(points, float, ("C", "W")), self._terms)

    def to_lens(self) -> Lens:
        """The simplest ROS model that matches this one out to the farthest corner."""
        return _fitted(self)

    def _angle(self, radius: Array) -> Array:
        return _angles(radius / self.focal, self._terms[6:])

    @cached_property
    def _terms(self) -> Array:
        """As `rays_at` takes them."""
        intrinsics = self.focal, self.focal * self.pixel_aspect, self.cx, self.cy
        curve = self.cubic, self.half_diagonal / self.focal, *(*self.radial, 0, 0)[:3]
        return np.array([*intrinsics, *(self.tangential or (0, 0)), *curve], float)


# Successive estimates of a rig share most of their lenses. A `Lens` holds a table, so few are kept.
@lru_cache(maxsize=32)
def _fitted(lens: ParametricLens) -> Lens:
    far_x, far_y = max(lens.cx, lens.width - lens.cx), max(lens.cy, lens.height - lens.cy)
    corner = np.hypot(far_x, far_y / lens.pixel_aspect)
    radii = np.linspace(1, (1.03 if lens.tangential else 1.01) * corner, 200)
    angles = lens._angle(radii)
    usable = (angles < MAX_ANGLE) & (np.gradient(angles) > 0)
    size, centre = (lens.width, lens.height), (lens.cx, lens.cy)
    fitted = fit_radial(size, centre, angles[usable], radii[usable], is_pinhole=bool(lens.tangential))
    if lens.tangential:
        shifts = np.multiply(lens.tangential, lens.focal / fitted.fx)
        fitted = replace(fitted, distortion=(*fitted.distortion[:2], *shifts, *fitted.distortion[4:]))
    return replace(fitted, fy=fitted.fx * lens.pixel_aspect)
