"""Renders the street from a vehicle. Its own body is traced once, and all else for each picture."""

from collections.abc import Callable
from math import cos, sin
from typing import NamedTuple

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, Rays
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.runtime.parallel import parallel_map
from wa_stitch.demo import tracer
from wa_stitch.demo.renderer import FLIP_Y
from wa_stitch.demo.scene import Scene, merged
from wa_stitch.demo.street import ROAD_LEVEL_M, Street
from wa_stitch.demo.tracer import BEAM_PX

_MAX_BEAM_SOLIDS = 48
"""With more than this, the BVH is faster than a list. Tuned on 640×480 frames."""
_BLUR_KERNEL = np.array([0.2, 0.6, 0.2])


class Pose(NamedTuple):
    """The vehicle's origin in the street, which runs along x."""

    x_m: float
    z_m: float
    yaw_rad: float
    """Its heading, from z towards x: a right turn increases it."""
    rise_m: float = 0.0
    pitch_rad: float = 0.0

    def rotation(self) -> Array:
        """From the vehicle's axes to the street's."""
        return from_yaw_pitch_roll(*np.degrees([self.yaw_rad, self.pitch_rad]))


class VehicleRenderer:
    """`position_m` and the (height, width, 3) grid of `rays` are in the vehicle's frame."""

    def __init__(
        self, street: Street, body: Scene, route: Callable[[float], Pose], position_m: Array, rays: Rays
    ) -> None:
        self._street, self._body, self._route = street, body, route
        self._origin = tuple((position_m * FLIP_Y).tolist())
        is_valid = np.isfinite(rays[..., 0])
        rays = np.nan_to_num(rays * FLIP_Y).astype(np.float32)
        colours, distances = np.zeros((2, *rays.shape), np.uint8), np.zeros(rays.shape[:2], np.float32)
        tracer.draw_static(body, self._origin, rays, np.flatnonzero(is_valid), False, colours, distances)
        self._background, sees_street = colours[0], np.isinf(distances)
        pixel_rad = np.maximum(*(np.linalg.norm(np.gradient(rays, axis=axis), axis=2) for axis in (0, 1)))
        self._rays = np.dstack([rays, pixel_rad * sees_street, distances, 0 * pixel_rad])
        self._beams = _beams(rays, sees_street)

    def picture(self, seconds: float) -> Image:
        scene = merged(self._street.scene, self._street.traffic.at(seconds))
        x, z, yaw, rise_m, pitch = self._route(seconds)
        pose = (x, ROAD_LEVEL_M + rise_m, z), (cos(yaw), sin(yaw), cos(pitch), sin(pitch))
        picture = self._background.copy()

        def draw(beams: Array) -> None:
            count = _MAX_BEAM_SOLIDS
            work = scene._replace(boxes=np.empty((count, 6)), links=np.empty((count, 2), np.int64))
            tracer.draw_beams(scene, self._body, pose, self._origin, self._rays, beams, work, picture)

        parallel_map(draw, np.array_split(self._beams, 16))
        # One ray for each pixel leaves jagged edges, which a soft lens hides.
        return cv2.sepFilter2D(picture, -1, _BLUR_KERNEL, _BLUR_KERNEL)


def _beams(rays: Rays, is_used: Array) -> Array:
    """For each tile: its top and left, and the tangent and axis of a cone around its rays."""
    beams = []
    for top in range(0, rays.shape[0], BEAM_PX):
        for left in range(0, rays.shape[1], BEAM_PX):
            tile = np.s_[top : top + BEAM_PX, left : left + BEAM_PX]
            if len(own := rays[tile][is_used[tile]].astype(float)):
                axis = own.sum(axis=0) / np.linalg.norm(own.sum(axis=0))
                beams.append([top, left, 1e-3 + np.tan(np.arccos(min((own @ axis).min(), 1))), *axis])
    return np.array(beams)
