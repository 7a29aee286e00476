"""From pixels to rays for `ParametricLens`. A calibration does this tens of millions of times.

Series stand in for the C library's trigonometry, which takes one number at a time. They are right to 1e-11.
"""

import math

import numpy as np

from wa_rectify.arrays import Array, Points, Rays
from wa_rectify.runtime.compiled import compiled

# In powers of the square, highest first.
_ARCTAN = tuple((-1) ** power / (2 * power + 1) for power in range(13, -1, -1))
_SINE = tuple((-1) ** power / math.factorial(2 * power + 1) for power in range(12, -1, -1))
_COSINE = tuple((-1) ** power / math.factorial(2 * power) for power in range(12, -1, -1))


@compiled
def angle_scale(cubic: float) -> float:
    """The c of r = f·tan(cθ)/c, or of r = f·sin(cθ)/c if `cubic` is negative."""
    return max(math.sqrt(3 * cubic if cubic > 0 else -6 * cubic), 1e-6)


@compiled
def angles_at(radii: Array, cubic: float, span: float, correction: tuple[float, ...]) -> Array:
    """For radii in focal lengths. `correction` is an odd polynomial in angle / `span`, highest first."""
    c, angles = angle_scale(cubic), np.empty(len(radii))
    for index in range(len(radii)):
        scaled = c * radii[index]
        rise = scaled if cubic > 0 else np.minimum(scaled, 0.9999)
        squared = rise * rise
        # The arctangent of half the angle, from a triangle whose run or whose hypotenuse is 1.
        half = rise / (1 + math.sqrt(1 + (squared if cubic > 0 else -squared)))
        quarter = half / (1 + math.sqrt(1 + half * half))
        angle = 4 / c * quarter * _polynomial(_ARCTAN, quarter * quarter)
        share = np.minimum(angle * (1 / span), 1.1)
        angles[index] = angle + share * _polynomial(correction, share * share)
    return angles


@compiled
def rays_at(
    points: Points, intrinsics: tuple[float, ...], cubic: float, span: float, correction: tuple[float, ...]
) -> Rays:
    """`intrinsics` are fx, fy, cx and cy."""
    fx, fy, cx, cy = intrinsics
    count, flat = len(points), points.reshape(-1)
    xs, ys, radii, rays = np.empty(count), np.empty(count), np.empty(count), np.empty(3 * count)
    for index in range(count):
        x, y = (flat[2 * index] - cx) * (1 / fx), (flat[2 * index + 1] - cy) * (1 / fy)
        xs[index], ys[index], radii[index] = x, y, math.sqrt(x * x + y * y) + 1e-15
    angles = angles_at(radii, cubic, span, correction)
    for index in range(count):
        angle = angles[index] - 2 * math.pi * np.rint(angles[index] * (0.5 / math.pi))
        scale = angle * _polynomial(_SINE, angle * angle) / radii[index]
        rays[3 * index], rays[3 * index + 1] = xs[index] * scale, ys[index] * scale
        rays[3 * index + 2] = _polynomial(_COSINE, angle * angle)
    return rays.reshape(count, 3)


@compiled
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for index in range(len(coefficients)):
        total = total * x + coefficients[index]
    return total
