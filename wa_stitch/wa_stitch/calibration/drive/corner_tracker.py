"""Follows corners through one camera's frames, at half the working size. It needs no lens."""

from typing import NamedTuple

import cv2
import numpy as np

from wa_rectify.arrays import Array, Points
from wa_stitch.calibration.matching.features import Features, find_features, match_features
from wa_stitch.calibration.matching.matches import cells_of

_CELLS_ACROSS = 14
_MIN_STRENGTH = 5e-6
_MAX_RETURN_ERROR_PX = 0.7
_LUCAS_KANADE = {"winSize": (11, 11), "criteria": (3, 10, 0.03), "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}


class Corners(NamedTuple):
    ids: Array
    """The same in every frame that shows the corner."""
    pixels: Points

    def shared_with(self, other: "Corners") -> tuple[Points, Points]:
        _, mine, theirs = np.intersect1d(self.ids, other.ids, return_indices=True)
        return self.pixels[mine], other.pixels[theirs]

    def joined(self, other: "Corners") -> "Corners":
        ids, rows = np.unique(np.r_[self.ids, other.ids], return_index=True)
        return Corners(ids, np.vstack([self.pixels, other.pixels])[rows])


class CornerTracker:
    def __init__(self, ignored: Array) -> None:
        self._ignored, self._image = ignored, np.zeros(ignored.shape, np.uint8)
        self._usable = cv2.erode((~ignored).astype(np.uint8), np.ones((9, 9), np.uint8), borderValue=0) > 0
        self.corners, self._flow = Corners(np.zeros(0, int), np.zeros((0, 2))), np.zeros((0, 2))
        self._next_id = 0
        self._described: tuple[Array, Features, Array] | None = None

    def advance(self, image: Array) -> None:
        before, self._image = self._image, image
        if not len(self.corners.ids):
            return
        starts, guesses = (np.float32(self.corners.pixels + flow) for flow in (0, self._flow))
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            before, image, starts, guesses, maxLevel=3, **_LUCAS_KANADE
        )
        # Start the way back a little off, or a lost corner would return by not moving at all.
        back = cv2.calcOpticalFlowPyrLK(image, before, moved, starts + 1.5, maxLevel=1, **_LUCAS_KANADE)[0]
        x, y = moved.round().astype(int).clip(0, np.subtract(image.shape[::-1], 1)).T
        kept = (found[:, 0] > 0) & (np.hypot(*(back - starts).T) < _MAX_RETURN_ERROR_PX) & self._usable[y, x]
        self.corners, self._flow = Corners(self.corners.ids[kept], moved[kept]), (moved - starts)[kept]

    def replenish(self) -> None:
        """Adds the strongest corner of each empty cell, so that a faint road gets its share."""
        side = max(self._image.shape) // _CELLS_ACROSS
        # Corners crowd together as they recede. The oldest of each crowd is enough.
        kept = np.sort(np.unique(cells_of(self.corners.pixels, side // 2), return_index=True)[1])
        self.corners, self._flow = Corners(*(field[kept] for field in self.corners)), self._flow[kept]
        found = strongest_corners(self._image, self._usable, side)
        found = found[~np.isin(cells_of(found, side), cells_of(self.corners.pixels, side))]
        flow = np.zeros_like(found)
        if len(self._flow) and len(found):
            flow = self._flow[np.square(found[:, None] - self.corners.pixels).sum(axis=2).argmin(axis=1)]
        self.corners = Corners(
            np.r_[self.corners.ids, self._new_ids(len(found))], np.vstack([self.corners.pixels, found])
        )
        self._flow = np.vstack([self._flow, flow])

    def matched(self, earlier: Array) -> tuple[Corners, Corners]:
        """For frames too far apart to track: matches by descriptor, in `earlier` and now."""
        if self._described is None or self._described[0] is not earlier:
            features = find_features(earlier, self._ignored)
            self._described = earlier, features, self._new_ids(len(features.points))
        (_, before, ids), now = self._described, find_features(self._image, self._ignored)
        matches, new_ids = match_features((0, 1), before, now), self._new_ids(len(now.points))
        ids = ids[_rows_of(matches.in_first, before.points)]
        new_ids[_rows_of(matches.in_second, now.points)] = ids
        self._described = self._image, now, new_ids
        return Corners(ids, matches.in_first), Corners(ids, matches.in_second)

    def _new_ids(self, count: int) -> Array:
        self._next_id += count
        return np.arange(self._next_id - count, self._next_id)


def strongest_corners(grey: Array, usable: Array, side: int) -> Points:
    """One in each cell that has any."""
    rows, columns = grey.shape[0] // side, grey.shape[1] // side
    strength = (cv2.cornerMinEigenVal(grey, 5) * usable)[: rows * side, : columns * side]
    cells = strength.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, -1)
    row, column = np.nonzero(cells.max(axis=2) > _MIN_STRENGTH)
    y, x = np.divmod(cells.argmax(axis=2)[row, column], side)
    return np.column_stack([column * side + x, row * side + y]).astype(float)


def _rows_of(points: Points, among: Points) -> Array:
    """The first row of `among` that has each point."""
    keys, rows = np.unique(among @ [1, 1j], return_index=True)
    return rows[np.searchsorted(keys, points @ [1, 1j])]
