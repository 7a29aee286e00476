"""The parts of a frame that must not be used: a bonnet, a neighbour's window, a fisheye's dark border."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from wa_rectify.arrays import Array, Points, rescale
from wa_rectify.camera.offsets import UNITS_PER_FRAME
from wa_rectify.errors import InputError

MAX_CORNERS = 4000
_PAD = 3
# A point this near a hidden pixel is interpolated from it.
_INTERPOLATION_PX = 1.5


@dataclass(frozen=True, repr=False)
class Mask:
    """Polygons, each as x, y, x, y… in thousandths of the frame. One inside another is a hole in it."""

    outlines: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        if any(len(outline) < 6 or len(outline) % 2 for outline in self.outlines):
            raise InputError("Each outline of a mask needs an x and a y for three or more corners.")
        if sum(map(len, self.outlines)) > 2 * MAX_CORNERS:
            raise InputError(f"A mask has over {MAX_CORNERS} corners. Paint it with a few solid shapes.")
        if not all(abs(value) <= 10 * UNITS_PER_FRAME for outline in self.outlines for value in outline):
            raise InputError(f"A mask's corners should lie from 0 to {UNITS_PER_FRAME}, or just outside.")

    @classmethod
    def of(cls, *hidden: Array) -> Mask:
        """From images of any size that are true where the frame is hidden. It hides slightly more."""
        size = UNITS_PER_FRAME, UNITS_PER_FRAME
        squares = [cv2.resize(part.astype(np.float32), size, interpolation=cv2.INTER_AREA) for part in hidden]
        dilated = cv2.dilate(np.any(squares, axis=0).astype(np.uint8), np.ones((5, 5), np.uint8))
        # Extend regions past the frame's edge, so that no thin visible strip is left there.
        contours = cv2.findContours(np.pad(dilated, _PAD, "edge"), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        polygons = [cv2.approxPolyDP(contour, 1.4, True).ravel() - _PAD for contour in contours]
        return cls(tuple(tuple(polygon.tolist()) for polygon in polygons if len(polygon) >= 6))

    def hidden(self, size: tuple[int, int]) -> Array:
        """True at each hidden pixel of a frame of this size."""
        return cv2.resize(self._distance, size) < 0

    def margin_px(self, points: Points, size: tuple[int, int]) -> Array:
        """About how far each point is from the nearest hidden one. Negative where it is hidden."""
        coords = np.nan_to_num(rescale(points, UNITS_PER_FRAME / np.array(size))).T[::-1]
        distance = map_coordinates(self._distance, coords, order=1, mode="nearest")
        return distance * min(size) / UNITS_PER_FRAME - _INTERPOLATION_PX

    @cached_property
    def _distance(self) -> Array:
        hidden = np.zeros((UNITS_PER_FRAME,) * 2, np.uint8)
        cv2.fillPoly(hidden, [np.rint(xy).astype(np.int32).reshape(-1, 2) for xy in self.outlines], 1)
        return signed_distance(hidden == 0).clip(-UNITS_PER_FRAME, UNITS_PER_FRAME)


def hidden_by(image: Array) -> Array:
    """True where a mask image is dark, beside its brightest level. White may be 1, as in a label image."""
    light = np.atleast_3d(image)[..., :3].max(axis=2)
    return light <= light.max() / 2


def signed_distance(inside: Array) -> Array:
    within, without = (
        cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        for mask in (inside, ~inside)
    )
    return np.where(inside, within - 0.5, 0.5 - without)
