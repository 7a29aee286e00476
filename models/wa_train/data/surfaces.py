"""Textured rectangles, drawn by ray casting. The camera is at the origin, and y points down."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from wa_rectify.arrays import Array, Image
from wa_train.data.textures import TEXTURE_SIDE


@dataclass(frozen=True)
class Surface:
    corner: ArrayLike
    across: ArrayLike
    down: ArrayLike
    """The two edges that start at `corner`, in metres."""
    texture: Image
    tile_m: float | None = None
    """The texture is mirrored over and over at this size. None stretches it over the surface."""
    light: float = 1.0


def draw_surfaces(image: Image, ray_planes: Array, surfaces: Sequence[Surface]) -> None:
    """Paints the nearest surface over each pixel of `image` whose ray meets one."""
    frames = np.array([[surface.across, surface.down, surface.corner] for surface in surfaces], float)
    # A surface seen exactly edge on has no inverse.
    to_surface = np.linalg.pinv(frames.transpose(0, 2, 1)).astype(np.float32)
    tiles = [
        lengths / surface.tile_m if surface.tile_m else np.ones(2)
        for surface, lengths in zip(surfaces, np.linalg.norm(frames[:, :2], axis=2), strict=True)
    ]
    textures = np.stack([surface.texture for surface in surfaces])
    means = textures[:, ::5, ::5].mean(axis=(1, 2), dtype=np.float32)
    lights = np.array([surface.light for surface in surfaces], np.float32)
    to_texel = (to_surface[:, :2] * np.array(tiles)[..., None] * (TEXTURE_SIDE - 1)).astype(np.float32)
    _cast(image, ray_planes, to_surface, to_texel, textures, means, lights)


@njit(cache=True, fastmath=True, error_model="numpy")
def _cast(
    image: Image,
    rays: Array,
    to_surface: Array,
    to_texel: Array,
    textures: Array,
    means: Array,
    lights: Array,
) -> None:
    side, last = image.shape[1], np.float32(TEXTURE_SIDE - 1)
    nearest = np.empty(side, np.int32)
    inverse_depths = np.empty(side, np.float32)
    above = np.zeros((3, side), np.float32)
    for row in range(image.shape[0]):
        xs, ys, zs = rays[0, row], rays[1, row], rays[2, row]
        nearest[:], inverse_depths[:] = -1, 1e-9
        for index in range(len(to_surface)):
            (ux, uy, uz), (vx, vy, vz), (wx, wy, wz) = to_surface[index]
            for column in range(side):
                x, y, z = xs[column], ys[column], zs[column]
                u, v, w = ux * x + uy * y + uz * z, vx * x + vy * y + vz * z, wx * x + wy * y + wz * z
                # No branch, so that the loop runs on vectors.
                is_hit = (w > inverse_depths[column]) & (u >= 0) & (v >= 0) & (u <= w) & (v <= w)
                nearest[column] = np.int32(index) if is_hit else nearest[column]
                inverse_depths[column] = w if is_hit else inverse_depths[column]
        for column in range(side):
            index = nearest[column]
            if index < 0:
                continue
            x, y, z, depth = xs[column], ys[column], zs[column], np.float32(1) / inverse_depths[column]
            u = (to_texel[index, 0, 0] * x + to_texel[index, 0, 1] * y + to_texel[index, 0, 2] * z) * depth
            v = (to_texel[index, 1, 0] * x + to_texel[index, 1, 1] * y + to_texel[index, 1, 2] * z) * depth
            # Texture too fine for the pixel fades to its mean colour, or it would alias.
            step = abs(u - above[1, column]) + abs(v - above[2, column]) if above[0, column] == index else 0
            fade = np.float32(min(max(step / 24 - 0.25, 0), 0.9))
            above[0, column], above[1, column], above[2, column] = index, u, v
            u, v = _mirrored(u, last), _mirrored(v, last)
            left, top = min(int(u), TEXTURE_SIDE - 2), min(int(v), TEXTURE_SIDE - 2)
            right, below = np.float32(u - left), np.float32(v - top)
            for channel in range(3):
                a, b = textures[index, top, left, channel], textures[index, top, left + 1, channel]
                c, d = textures[index, top + 1, left, channel], textures[index, top + 1, left + 1, channel]
                upper, lower = a + right * (np.float32(b) - a), c + right * (np.float32(d) - c)
                colour = upper + below * (lower - upper)
                colour += fade * (means[index, channel] - colour)
                image[row, column, channel] = min(colour * lights[index], 255)


@njit(inline="always")
def _mirrored(texel: float, last: float) -> float:
    return abs(texel - 2 * last * np.floor(texel / (2 * last) + np.float32(0.5)))
