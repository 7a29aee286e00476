"""Level equirectangular panoramas: reading them along rays, and turning their walls onto the axes."""

from typing import Any

import cv2
import numpy as np
from numba import njit

from wa_rectify.arrays import Array, Image

_STUDIED_SIZE = 512, 256
_PI = np.float32(np.pi)
# Abramowitz and Stegun 4.4.47: arctan(t) / t in powers of t², within 0.00001 rad.
_ARCTAN = tuple(np.array([0.0208351, -0.0851330, 0.1801410, -0.3302995, 0.9998660], np.float32))


def look_up(panorama: Image, ray_planes: Array) -> Image:
    rays = np.ascontiguousarray(ray_planes, np.float32).reshape(3, -1)
    u, v = _pixels(rays, *panorama.shape[:2]).reshape(2, *ray_planes.shape[1:])
    return cv2.remap(panorama, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def aligned_to_walls(panorama: Image) -> Image:
    """Turned so that its level lines mostly run along x and z. Stretching those axes keeps corners square."""
    grey = cv2.cvtColor(cv2.resize(panorama, _STUDIED_SIZE, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY)
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    height, width = grey.shape
    azimuth = ((np.arange(width) + 0.5) / width - 0.5) * 2 * np.pi
    dip = ((np.arange(height) + 0.5) / height - 0.5)[:, None] * np.pi
    downward, across = np.gradient(smooth)
    # An edge lies on a great circle. A level line on it runs at right angles to the circle's pole.
    pole = (1j * across / np.cos(dip) - downward * np.sin(dip)) * np.exp(1j * azimuth)
    # Upright lines, which have no gradient downward, say nothing of the walls.
    weights = np.abs(downward * np.sin(dip)) * np.cos(dip) * (np.abs(dip) < 1.2)
    quarter = width // 4
    bins = (np.angle(pole) / (2 * np.pi) * width).round().astype(int) % quarter
    votes = np.bincount(bins.ravel(), weights.ravel(), quarter)
    best = np.argmax(sum(np.roll(votes, step) for step in range(-2, 3)))
    return np.roll(panorama, -round(best * panorama.shape[1] / width), axis=1)


@njit(cache=True, fastmath=True, error_model="numpy")
def _pixels(rays: Array, height: int, width: int) -> Array:
    us, vs = pixels = np.empty((2, rays.shape[1]), np.float32)
    xs, ys, zs = rays[0], rays[1], rays[2]
    per_radian, bottom = np.float32(height / np.pi), np.float32(height - 1)
    middle_u, middle_v = np.float32((width - 1) / 2), np.float32((height - 1) / 2)
    for index in range(len(xs)):
        x, y, z = xs[index], ys[index], zs[index]
        us[index] = middle_u + per_radian * _arctan2(x, z)
        v = middle_v + per_radian * _arctan2(y, np.sqrt(x * x + z * z))
        vs[index] = min(max(v, np.float32(0)), bottom)
    return pixels


@njit(inline="always")
def _arctan2(y: Any, x: Any) -> Any:
    """Unlike the C library's, this runs on vectors. It was half the cost of a picture."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), np.float32(1e-20))
    a, b, c, d, e = _ARCTAN
    square = ratio * ratio
    angle = ratio * ((((a * square + b) * square + c) * square + d) * square + e)
    angle = _PI / np.float32(2) - angle if abs(y) > abs(x) else angle
    return np.copysign(_PI - angle if x < 0 else angle, y)
