"""The street as seen from one place. What stands still is drawn once; each picture adds what moves."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, Rays
from wa_stitch.demo import tracer
from wa_stitch.demo.solids import Triple
from wa_stitch.demo.street import Street

RIG_HEIGHT_M = 2.3
_EDGE_CONTRAST = 16
_SOFTNESS = np.array([0.08, 0.84, 0.08])
_UPWARD = np.array([1.0, -1.0, 1.0])


class Viewpoint:
    """`rays` is a (height, width, 3) grid in the world's frame. Where it is NaN the picture is black."""

    def __init__(self, street: Street, position_m: Array, rays: Rays) -> None:
        self._street = street
        self._origin = _in_street(position_m)
        self._blind = np.nonzero(np.isnan(rays[..., 0]))
        self._rays = np.ascontiguousarray(rays * _UPWARD, np.float32)
        self._rays[self._blind] = (0, 1, 0)
        self._colours = np.empty((2, *rays.shape), np.uint8)
        self._distances = np.empty(rays.shape[:2], np.float32)
        self._draw(np.arange(self._distances.size), smooth=False)
        grey = cv2.cvtColor(self._colours[0], cv2.COLOR_BGR2GRAY)
        contrast = cv2.morphologyEx(
            grey, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        )
        self._draw(np.flatnonzero(contrast > _EDGE_CONTRAST), smooth=True)
        for colours in self._colours:
            cv2.sepFilter2D(colours, -1, _SOFTNESS, _SOFTNESS, dst=colours)

    def picture(self, seconds: float) -> Image:
        movers, roots = self._street.traffic.at(seconds), self._street.traffic.roots
        picture, distances = self._colours[0].copy(), self._distances.copy()
        tracer.draw_shadows(movers, roots, self._origin, self._rays, distances, self._colours, picture)
        tracer.draw_movers(movers, roots, self._street.scene, self._origin, self._rays, distances, picture)
        # Movers get one ray a pixel, so their jagged edges are softened instead.
        moving = cv2.dilate((distances < self._distances).view(np.uint8), np.ones((3, 3), np.uint8))
        picture = cv2.copyTo(cv2.GaussianBlur(picture, (3, 3), 0), moving, picture)
        picture[self._blind] = 0
        return picture

    def _draw(self, pixels: Array, smooth: bool) -> None:
        def draw(part: Array) -> None:
            scene = self._street.scene
            tracer.draw_still(scene, self._origin, self._rays, part, smooth, self._colours, self._distances)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(draw, np.array_split(pixels, 32)))


def distances_m(street: Street, position_m: Array, rays: Rays, seconds: float | None) -> Array:
    """How far each ray goes: infinity for the sky. With no time, the things that move are left out."""
    distances = np.full(len(rays), np.inf)
    for scene in [street.scene] if seconds is None else [street.scene, street.traffic.at(seconds)]:
        tracer.measure(scene, _in_street(position_m), np.nan_to_num(rays * _UPWARD, nan=1.0), distances)
    return distances


def _in_street(position_m: Array) -> Triple:
    x, y, z = map(float, position_m)
    return x, RIG_HEIGHT_M - y, z
