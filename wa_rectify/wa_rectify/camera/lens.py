"""ROS's three lens models, as maps between pixels and rays."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from wa_rectify.arrays import Array, Points, Rays, as_rows, check_size, frame_margin, rescale
from wa_rectify.errors import InputError

if TYPE_CHECKING:
    from wa_rectify.camera.offsets import Offsets

LensModel = Literal["plumb_bob", "rational_polynomial", "equidistant"]
COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}

# The model is inverted only while the radius grows by at least this many focal lengths per radian.
_MIN_SLOPE = 0.02
_TABLE_SAMPLES = 8192
_MAX_TANGENTIAL_STEPS = 50
_Values = TypeVar("_Values", float, Array)


@dataclass(frozen=True)
class Uncertainty:
    """One standard deviation of a measured lens's errors."""

    fov_deg: float
    """The error in the field of view along the frame's longer side."""
    bend_px: float
    """The bend that remains in a straight line along that side, after undistortion."""


@dataclass(frozen=True)
class Conversion:
    """How well a lens matches the calibration in another model that it was fitted to."""

    model: str
    error_px: float
    """The largest error, over the part of the frame that the calibration covers."""
    error_without_offsets_px: float
    """The same for a program that reads only ROS's model."""
    max_angle_deg: float
    """How far off the axis that part reaches."""

    def __str__(self) -> str:
        text = f"Fitted the {self.model} model to within {self.error_px:.2f} px"
        text += f", out to {self.max_angle_deg:.0f}° off the axis."
        if self.error_without_offsets_px > self.error_px:
            text += f" A ROS camera_info alone holds it to {self.error_without_offsets_px:.2f} px."
        return text

    def scaled(self, factor: float) -> Conversion:
        errors_px = factor * self.error_px, factor * self.error_without_offsets_px
        return Conversion(self.model, *errors_px, self.max_angle_deg)


@dataclass(frozen=True)
class Lens:
    """Intrinsics and distortion, as in `sensor_msgs/CameraInfo`. Coefficients left out are zero."""

    width: int
    height: int
    model: LensModel
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    offsets: Offsets | None = None
    """A free-form shift from where the model puts a ray to where it is in the image."""
    uncertainty: Uncertainty | None = field(default=None, compare=False)
    conversion: Conversion | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check_size(self.width, self.height, "The lens's image")
        if self.model not in COEFFICIENTS:
            raise InputError(f"Unknown lens model {self.model!r}. Use one of: {', '.join(COEFFICIENTS)}.")
        count = COEFFICIENTS[self.model]
        if any(self.distortion[count:]):
            raise InputError(
                f"{self.model} has {count} coefficients, but {len(self.distortion)} were given. "
                "Check the name of the distortion model."
            )
        numbers = [self.fx, self.fy, self.cx, self.cy, *self.distortion]
        if not np.isfinite(numbers).all() or min(self.fx, self.fy) <= 0:
            raise InputError(
                "A lens needs finite numbers and focal lengths above zero. Is this camera uncalibrated?"
            )
        padded = (*map(float, self.distortion), *[0.0] * count)[:count]
        object.__setattr__(self, "distortion", padded)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def camera_matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    @property
    def max_angle(self) -> float:
        """The largest valid angle from the axis, in radians. Beyond it the radius stops growing."""
        return float(self._radial_table[0][-1])

    @property
    def fov_deg(self) -> tuple[float, float]:
        """The horizontal and vertical field of view, through the optical axis."""
        angles, radii = self._radial_table
        right, bottom = self.width - 0.5 - self.cx, self.height - 0.5 - self.cy
        edges = np.array([[self.cx + 0.5, right], [self.cy + 0.5, bottom]]) / [[self.fx], [self.fy]]
        spans = np.degrees(np.sign(edges) * np.interp(np.abs(edges), radii, angles)).sum(axis=1)
        return float(spans[0]), float(spans[1])

    def rays(self, points: ArrayLike) -> Rays:
        """Unproject: the direction that each pixel sees, or NaN where the model is not valid."""
        points = self.offsets.invert(as_rows(points, 2), self.size) if self.offsets else as_rows(points, 2)
        distorted = (points - [self.cx, self.cy]) / [self.fx, self.fy]
        rays = self._undistort_radial(distorted)
        if not self._has_tangential:
            return rays
        shift = np.zeros_like(distorted)
        for _ in range(_MAX_TANGENTIAL_STEPS):
            change = self._tangential(rays) - shift
            if not (np.abs(change) > 1e-10).any():
                break
            shift += change
            rays = self._undistort_radial(distorted - shift)
        rays[(np.abs(change) > 1e-6).any(axis=1)] = np.nan
        return rays

    def pixels(self, rays: ArrayLike) -> Points:
        """Where each ray lands, or NaN if the camera does not see it."""
        rays = as_rows(rays, 3)
        points = self.project(rays)
        seen = (frame_margin(points, *self.size) >= 0) & (self.reach(rays) >= 0)
        points[~seen] = np.nan
        return points

    def project(self, rays: Rays) -> Points:
        """Like `pixels`, but extrapolated smoothly past the frame and `max_angle`, for interpolation."""
        off_axis = _off_axis(rays)
        angle = np.arctan2(off_axis, rays[:, 2])
        clamped = np.minimum(angle, self.max_angle)
        radius = self._radius(clamped) + (angle - clamped) * self._slope(np.array(self.max_angle))
        direction = rays[:, :2] / np.maximum(off_axis, 1e-300)[:, None]
        distorted = direction * radius[:, None]
        if self._has_tangential:
            distorted += self._tangential(_rays_at(direction, clamped))
        points = distorted * [self.fx, self.fy] + [self.cx, self.cy]
        return self.offsets.apply(points, self.size) if self.offsets else points

    def reach(self, rays: Rays) -> Array:
        """How far inside `max_angle` each ray is, in pixels at the image centre's scale."""
        return (self.max_angle - np.arctan2(_off_axis(rays), rays[:, 2])) * self.fx

    def resized(self, width: int, height: int) -> Lens:
        """The same lens, for its image scaled to another size."""
        if (width, height) == self.size:
            return self
        scale = np.array([width / self.width, height / self.height])
        fx, fy = (scale * [self.fx, self.fy]).tolist()
        cx, cy = rescale(np.array([self.cx, self.cy]), scale).tolist()
        sigma = self.uncertainty
        sigma = sigma and replace(sigma, bend_px=sigma.bend_px * fx / self.fx)
        lens = replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, uncertainty=sigma)
        return replace(lens, conversion=self.conversion.scaled(fx / self.fx)) if self.conversion else lens

    def for_frame(self, width: int, height: int, what: str = "The frame") -> Lens:
        """Like `resized`, but refuses another aspect ratio: that could be a crop or a stretch."""
        if abs(width * self.height / (height * self.width) - 1) > 0.01:
            raise InputError(
                f"{what} is {width}×{height}, but its lens was calibrated at {self.width}×{self.height}, "
                "which is another shape. Set the camera to that shape, or calibrate it again."
            )
        return self.resized(width, height)

    def _radius(self, angle: Array) -> Array:
        """Distance from the principal point, in focal lengths, of a ray this far off the axis."""
        if self.model == "equidistant":
            return angle * polyval(angle**2, (1.0, *self.distortion))
        k1, k2, _, _, k3, *denominator = self.distortion
        tangent = np.tan(angle)
        return tangent * polyval(tangent**2, (1.0, k1, k2, k3)) / polyval(tangent**2, (1.0, *denominator))

    def _slope(self, angle: Array) -> Array:
        return (self._radius(angle + 1e-6) - self._radius(angle - 1e-6)) / 2e-6

    @cached_property
    def _radial_table(self) -> tuple[Array, Array]:
        """Angles and their radii, over the range in which the radius grows."""
        angles = np.linspace(0, np.radians(179 if self.model == "equidistant" else 89), _TABLE_SAMPLES)
        radii = self._radius(angles)
        rising = np.diff(radii) > _MIN_SLOPE * angles[1]
        count = len(angles) if rising.all() else max(int(rising.argmin()), 2)
        return angles[:count], radii[:count]

    def _undistort_radial(self, distorted: Array) -> Rays:
        radius = np.hypot(distorted[:, 0], distorted[:, 1])
        angles, radii = self._radial_table
        angle = np.interp(radius, radii, angles, right=np.nan)
        angle -= (self._radius(angle) - radius) / self._slope(angle)
        return _rays_at(distorted / np.maximum(radius, 1e-300)[:, None], angle)

    @property
    def _has_tangential(self) -> bool:
        return self.model != "equidistant" and any(self.distortion[2:4])

    def _tangential(self, rays: Rays) -> Array:
        x, y = rays[:, 0] / rays[:, 2], rays[:, 1] / rays[:, 2]
        return np.column_stack(tangential_shift(x, y, *self.distortion[2:4]))


def tangential_shift(x: _Values, y: _Values, p1: float, p2: float) -> tuple[_Values, _Values]:
    """Brown's decentring distortion at a point of the pinhole image. Both are in focal lengths."""
    squared = x * x + y * y
    return 2 * p1 * x * y + p2 * (squared + 2 * x * x), 2 * p2 * x * y + p1 * (squared + 2 * y * y)


def _off_axis(rays: Rays) -> Array:
    # np.hypot takes ten times as long.
    return np.sqrt(rays[:, 0] ** 2 + rays[:, 1] ** 2)


def _rays_at(direction: Array, angle: Array) -> Rays:
    """Rays at `angle` from the optical axis, towards a direction in the image."""
    return np.column_stack([direction * np.sin(angle)[:, None], np.cos(angle)])
