"""From pixels to rays for `ParametricLens`. A calibration does this tens of millions of times.

Series stand in for the C library's trigonometry, which takes one number at a time. They are right to 1e-11.
"""

import math

import numpy as np

from wa_rectify.arrays import Array, Points, Rays
from wa_rectify.camera.lens import tangential_shift
from wa_rectify.camera.radial_fit import MAX_ANGLE
from wa_rectify.runtime.compiled import compiled

# In powers of the square, highest first.
_ARCTAN = tuple((-1) ** power / (2 * power + 1) for power in range(13, -1, -1))
_SINE = tuple((-1) ** power / math.factorial(2 * power + 1) for power in range(12, -1, -1))
_COSINE = tuple((-1) ** power / math.factorial(2 * power) for power in range(12, -1, -1))
_TANGENTIAL_STEPS = 2

_tangential_shift = compiled(tangential_shift)


@compiled
def angle_scale(cubic: float) -> float:
    """The c of r = f·tan(cθ)/c, or of r = f·sin(cθ)/c if `cubic` is negative."""
    return max(math.sqrt(3 * cubic if cubic > 0 else -6 * cubic), 1e-6)


@compiled
def angles_at(radii: Array, curve: Array) -> Array:
    """For radii in focal lengths. `curve` is the cubic, the half diagonal and three radial terms.

    Those are Chebyshev terms, which span the angles that the ideal projection sees out to the half diagonal.
    """
    cubic, half_diagonal, t5, t7, t9 = curve
    c, angles = angle_scale(cubic), np.empty(len(radii))
    per_span = 1 / min(_ideal_angle(half_diagonal, cubic, c), MAX_ANGLE)
    odd = (
        256 * t9,
        64 * t7 - 576 * t9,
        16 * t5 - 112 * t7 + 432 * t9,
        56 * t7 - 20 * t5 - 120 * t9,
        5 * t5 - 7 * t7 + 9 * t9,
    )
    for index in range(len(radii)):
        angle = _ideal_angle(radii[index], cubic, c)
        share = np.minimum(angle * per_span, 1.1)
        angles[index] = angle + half_diagonal * share * _polynomial(odd, share * share)
    return angles


@compiled
def rays_at(points: Points, terms: Array) -> Rays:
    """`terms` are fx, fy, cx, cy, p1 and p2, and then the curve of `angles_at`."""
    fx, fy, cx, cy, p1, p2 = terms[:6]
    count, flat = len(points), points.reshape(-1)
    xs, ys, radii, rays = np.empty(count), np.empty(count), np.empty(count), np.empty(3 * count)
    for step in range(1 + _TANGENTIAL_STEPS if p1 or p2 else 1):
        for index in range(count):
            x, y = (flat[2 * index] - cx) * (1 / fx), (flat[2 * index + 1] - cy) * (1 / fy)
            if step:
                depth = rays[3 * index + 2]
                dx, dy = _tangential_shift(rays[3 * index] / depth, rays[3 * index + 1] / depth, p1, p2)
                x, y = x - dx, y - dy
            xs[index], ys[index], radii[index] = x, y, math.sqrt(x * x + y * y) + 1e-15
        angles = angles_at(radii, terms[6:])
        for index in range(count):
            angle = angles[index] - 2 * math.pi * np.rint(angles[index] * (0.5 / math.pi))
            scale = angle * _polynomial(_SINE, angle * angle) / radii[index]
            rays[3 * index], rays[3 * index + 1] = xs[index] * scale, ys[index] * scale
            rays[3 * index + 2] = _polynomial(_COSINE, angle * angle)
    return rays.reshape(count, 3)


@compiled
def _ideal_angle(radius: float, cubic: float, c: float) -> float:
    rise = c * radius if cubic > 0 else np.minimum(c * radius, 0.9999)
    squared = rise * rise
    # The arctangent of half the angle, from a triangle whose run or whose hypotenuse is 1.
    half = rise / (1 + math.sqrt(1 + (squared if cubic > 0 else -squared)))
    quarter = half / (1 + math.sqrt(1 + half * half))
    return 4 / c * quarter * _polynomial(_ARCTAN, quarter * quarter)


@compiled
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for index in range(len(coefficients)):
        total = total * x + coefficients[index]
    return total
