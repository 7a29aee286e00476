"""The paper's wide-angle, fisheye and irregular warps of photographs, with the black border or without."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval
from numpy.random import Generator

from wa_rectify.arrays import Array, Image, Points
from wa_train.frame import PX, SIDE, centres, nodes

KINDS = ("wide-angle", "fisheye", "irregular")

_LOWEST_EXPONENTS = np.array([-8, -12, -16, -20])
_CORNER_PULL = {"wide-angle": (0.05, 0.2), "fisheye": (0.2, 0.5)}
_CENTRE_RANGE = 0.1
_EDGE_PUSH = 0.25


@dataclass(frozen=True)
class PaperWarp:
    to_photo: Callable[[Points], Points]
    to_distorted: Callable[[Points], Points]
    zoom: float = 1.0
    """Below 1, both pictures are cropped to this share of their side."""

    def warp(self) -> Points:
        return self.to_distorted(nodes() * self.zoom) / self.zoom

    def mask(self) -> Array:
        return _inside(self._sources()).reshape(SIDE, SIDE)

    def distort(self, photo: Image) -> tuple[Image, Array]:
        """The distorted picture and its mask."""
        sources = self._sources()
        mask = _inside(sources).reshape(SIDE, SIDE)
        return resample(photo, sources, cv2.INTER_CUBIC) * mask[..., None], mask

    def target(self, photo: Image) -> Image:
        return resample(photo, _pixel_centres() * self.zoom, cv2.INTER_CUBIC)

    def without_border(self) -> PaperWarp:
        """Cropped to the largest centred square that is all content."""
        outside = _pixel_centres()[~self.mask().ravel()]
        zoom = np.abs(outside).max(axis=1).min(initial=1) - 2 * PX
        return PaperWarp(self.to_photo, self.to_distorted, float(zoom))

    def _sources(self) -> Points:
        return self.to_photo(_pixel_centres() * self.zoom)


def random_warp(kind: str, rng: Generator) -> PaperWarp:
    return _irregular(rng) if kind == "irregular" else _radial(_CORNER_PULL[kind], rng)


def radial_warp(coefficients: Array, centre: Array) -> PaperWarp | None:
    """p_u = p_d (1 + k1 r² + k2 r⁴ + k3 r⁶ + k4 r⁸), or None if it folds or pushes content out of frame."""
    distorted = np.arange(SIDE) * PX
    straight = distorted * polyval((distorted / PX) ** 2, [1, *coefficients])
    count = int(np.argmax(straight > np.hypot(*(1 + np.abs(centre))))) + 1
    distorted, straight = distorted[:count], straight[:count]
    if count < 2 or (np.diff(straight) <= 0).any() or (straight < distorted - PX).any():
        return None

    def along_radius(known: Array, wanted: Array) -> Callable[[Points], Points]:
        def move(points: Points) -> Points:
            x, y = points[:, 0] - centre[0], points[:, 1] - centre[1]
            radius = np.sqrt(x * x + y * y) + 1e-9
            scale = np.interp(radius, known, wanted) / radius
            return np.column_stack([centre[0] + x * scale, centre[1] + y * scale])

        return move

    return PaperWarp(along_radius(distorted, straight), along_radius(straight, distorted))


def resample(image: Image, points: Points, interpolation: int) -> Image:
    """The picture whose pixels, row by row, are `image` at `points`."""
    pixels = ((points + 1) / PX - 0.5).astype(np.float32).reshape(SIDE, SIDE, 2)
    return cv2.remap(image, pixels[..., 0], pixels[..., 1], interpolation, borderMode=cv2.BORDER_REPLICATE)


def _radial(corner_pull: tuple[float, float], rng: Generator) -> PaperWarp:
    """Draws from the paper's ranges until the corners are pulled in by a share within `corner_pull`."""
    corners = nodes(2)
    while True:
        signs = [1, *rng.choice([-1, 1], 3)]
        coefficients = signs * 10 ** (_LOWEST_EXPONENTS + rng.uniform(0, 4, 4))
        warp = radial_warp(coefficients, rng.uniform(-_CENTRE_RANGE, _CENTRE_RANGE, 2))
        if warp and corner_pull[0] <= 1 - np.abs(warp.to_distorted(corners)).mean() < corner_pull[1]:
            return warp


def _irregular(rng: Generator) -> PaperWarp:
    """Each edge is bent along its own random cubic, and the inside follows."""
    left, right, top, bottom = polyfit(np.linspace(-1, 1, 4), rng.uniform(0, _EDGE_PUSH, (4, 4)), 3).T

    def push(points: Points) -> Points:
        x, y = points.T
        across = (x - 1) * polyval(y, left) + (x + 1) * polyval(y, right)
        down = (y - 1) * polyval(x, top) + (y + 1) * polyval(x, bottom)
        return np.column_stack([across, down]) / 2

    def to_distorted(points: Points) -> Points:
        guess = points
        for _ in range(16):
            guess = guess + 0.6 * (points - guess - push(guess))
        return guess

    return PaperWarp(lambda points: points + push(points), to_distorted)


def _inside(points: Points) -> Array:
    return np.maximum(np.abs(points[:, 0]), np.abs(points[:, 1])) <= 1


@cache
def _pixel_centres() -> Points:
    return np.asfortranarray(centres())
