"""Renders the street from one position. Static objects are traced once, and moving ones for each picture."""

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, Rays
from wa_rectify.runtime.parallel import parallel_map
from wa_stitch.demo import tracer
from wa_stitch.demo.solids import Vec3
from wa_stitch.demo.street import Street

RIG_HEIGHT_M = 2.3
_EDGE_CONTRAST = 16
_BLUR_KERNEL = np.array([0.08, 0.84, 0.08])
FLIP_Y = np.array([1.0, -1.0, 1.0])


class StreetRenderer:
    """`rays` is a (height, width, 3) grid in the world's frame. Where it is NaN the picture is black."""

    def __init__(self, street: Street, position_m: Array, rays: Rays) -> None:
        self._street = street
        self._origin = _to_street_frame(position_m)
        self._invalid = np.nonzero(np.isnan(rays[..., 0]))
        self._rays = np.ascontiguousarray(rays * FLIP_Y, np.float32)
        self._rays[self._invalid] = (0, 1, 0)
        self._colours = np.empty((2, *rays.shape), np.uint8)
        self._distances = np.empty(rays.shape[:2], np.float32)
        self._draw(np.arange(self._distances.size), supersample=False)
        grey = cv2.cvtColor(self._colours[0], cv2.COLOR_BGR2GRAY)
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, cross)
        self._draw(np.flatnonzero(contrast > _EDGE_CONTRAST), supersample=True)
        for colours in self._colours:
            cv2.sepFilter2D(colours, -1, _BLUR_KERNEL, _BLUR_KERNEL, dst=colours)

    def picture(self, seconds: float) -> Image:
        movers, roots = self._street.traffic.at(seconds), self._street.traffic.roots
        picture, distances = self._colours[0].copy(), self._distances.copy()
        tracer.draw_shadows(movers, roots, self._origin, self._rays, distances, self._colours, picture)
        tracer.draw_movers(movers, roots, self._street.scene, self._origin, self._rays, distances, picture)
        # Moving objects get one ray per pixel, so they are blurred instead of supersampled.
        moving = cv2.dilate((distances < self._distances).view(np.uint8), np.ones((3, 3), np.uint8))
        picture = cv2.copyTo(cv2.GaussianBlur(picture, (3, 3), 0), moving, picture)
        picture[self._invalid] = 0
        return picture

    def _draw(self, pixels: Array, supersample: bool) -> None:
        def draw(part: Array) -> None:
            scene, outputs = self._street.scene, (self._colours, self._distances)
            tracer.draw_static(scene, self._origin, self._rays, part, supersample, *outputs)

        parallel_map(draw, np.array_split(pixels, 32))


def distances_m(street: Street, position_m: Array, rays: Rays, seconds: float | None) -> Array:
    """The distance to each ray's first hit, or infinity for the sky. No `seconds` means no moving objects."""
    distances = np.full(len(rays), np.inf)
    origin, directions = _to_street_frame(position_m), np.nan_to_num(rays * FLIP_Y, nan=1.0)
    for scene in [street.scene] if seconds is None else [street.scene, street.traffic.at(seconds)]:
        tracer.trace_distances(scene, origin, directions, distances)
    return distances


def _to_street_frame(position_m: Array) -> Vec3:
    x, y, z = map(float, position_m)
    return x, RIG_HEIGHT_M - y, z
