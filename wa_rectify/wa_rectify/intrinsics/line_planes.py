"""The plane through the camera's centre that holds each line's rays."""

import numpy as np

from wa_rectify.arrays import Array, Rays
from wa_rectify.camera.vectors import Vector, combined, cross, dot, normalised, row
from wa_rectify.runtime.compiled import compiled

_UNKNOWN_PX = 10.0


@compiled
def plane_normals(rays: Rays, starts: Array, ends: Array) -> Rays:
    """The plane through the ends, corrected by linear regression: much faster than an SVD per line."""
    normals = np.empty((len(starts), 3))
    for line in range(len(starts)):
        first, last = _known(rays, starts[line]), _known(rays, ends[line])
        middle, along = normalised(combined(last, 1.0, first)), normalised(combined(last, -1.0, first))
        normal = cross(middle, along)
        uu = uv = vv = uw = vw = 0.0
        for index in range(starts[line], ends[line] + 1):
            ray = _known(rays, index)
            u, v, w = dot(ray, middle), dot(ray, along), dot(ray, normal)
            uu, uv, vv, uw, vw = uu + u * u, uv + u * v, vv + v * v, uw + u * w, vw + v * w
        determinant = uu * vv - uv * uv + 1e-30
        tilt_u, tilt_v = (vv * uw - uv * vw) / determinant, (uu * vw - uv * uw) / determinant
        normals[line] = normalised(combined(combined(normal, -tilt_u, middle), -tilt_v, along))
    return normals


@compiled
def distances_px(rays: Rays, shifted: Rays, starts: Array, ends: Array) -> Array:
    """Each ray's distance from its plane. `shifted` are the rays one pixel across the line."""
    normals, distances = plane_normals(rays, starts, ends), np.empty(len(rays))
    for line in range(len(starts)):
        normal = row(normals, line)
        for index in range(starts[line], ends[line] + 1):
            off_plane = dot(row(rays, index), normal)
            per_pixel = dot(row(shifted, index), normal) - off_plane
            distance = off_plane * per_pixel / (per_pixel * per_pixel + 1e-14)
            distances[index] = _UNKNOWN_PX if np.isnan(distance) else distance
    return distances


@compiled
def _known(rays: Rays, index: int) -> Vector:
    return (1.0, 1.0, 1.0) if np.isnan(rays[index, 0]) else row(rays, index)
