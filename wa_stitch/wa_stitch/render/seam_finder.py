"""Finds the seam in an overlap strip, by dynamic programming."""

from functools import reduce
from typing import Any, NamedTuple

import cv2
import numpy as np
from numba import njit
from numba.extending import register_jitable

from wa_rectify.arrays import Array
from wa_stitch.render.omission import omission_cost
from wa_stitch.render.strip import ROW_HEIGHT

_NOISE, _MOTION_NOISE = 6, 12
# Motion is dilated by this kernel, to cover its parallax and its position in the next frames.
_DILATION = np.ones((5, 19), np.uint8)
_MOTION_COST, _EDGE_COST, _OFFSET_COST, _SHIFT_COST = 1.5, 400.0, 0.04, 0.5
# A seam that hides this much more than the best one is left, whatever else it saves.
_OMISSION_COST, _MIN_REVEALED = 0.3, 300
_MOTION_DECAY_S = 0.25
_MAX_COST_RATIO, _MIN_SAVING = 0.75, 0.7
_MAX_SLOPE, _SLOPE_COST = 4, 0.7


class Strips(NamedTuple):
    """An overlap as its two cameras see it, matched in exposure."""

    first: Array
    second: Array
    mask: Array
    """1 where the seam may lie."""


class SeamFinder:
    """`columns` is the seam's column in each row. Against jitter, it moves only to a much cheaper path."""

    def __init__(self, default: Array, width: int) -> None:
        self.columns: Array = default
        self.omitted = 0.0
        """How much the seam leaves out, in the units of `omission_cost`."""
        self._xs = np.arange(width, dtype=np.float32)
        self._offset_cost = _OFFSET_COST * np.abs(self._xs - default[:, None], dtype=np.float32)
        self._previous: Array | None = None
        self._motion = np.zeros_like(self._offset_cost)
        self._is_placed = False

    def update(self, strips: Strips, is_shown: Array, elapsed_s: float) -> None:
        """Rows that no view shows cost nothing."""
        cost, omitted = seam_costs(strips)
        cost += self._offset_cost + _MOTION_COST * self._moving(strips, elapsed_s)
        cost, omitted = cost * is_shown[:, None], omitted * is_shown[:, None]
        shift = np.abs(self._xs - self.columns[:, None], dtype=np.float32)
        best = min_cost_path(cost + _SHIFT_COST * np.minimum(shift, 2) * self._is_placed)
        rows = np.arange(len(cost))
        old, new = (
            cost[rows, path] + _lateral_cost(cost[rows, path], np.diff(path, prepend=path[0]))
            for path in (self.columns, best)
        )
        differs = best != self.columns
        threshold = _MAX_COST_RATIO * old[differs].sum() - _MIN_SAVING * is_shown.sum()
        reveals = (omitted[rows, self.columns] - omitted[rows, best]).sum() > _MIN_REVEALED
        if not self._is_placed or reveals or new[differs].sum() < threshold:
            self.columns, self._is_placed = best, True
        self.omitted = float(omitted[rows, self.columns].sum())

    def _moving(self, strips: Strips, elapsed_s: float) -> Array:
        both = np.concatenate([strips.first, strips.second], axis=2)
        self._motion *= np.exp(-elapsed_s / _MOTION_DECAY_S)
        if self._previous is not None and np.isfinite(elapsed_s):
            motion = _difference(both, self._previous, _MOTION_NOISE) * (strips.mask > 0)
            np.maximum(self._motion, motion, out=self._motion)
        self._previous = both
        return cv2.dilate(cv2.medianBlur(self._motion, 3), _DILATION)


def seam_costs(strips: Strips) -> tuple[Array, Array]:
    """The cost of a seam at each pixel of one moment, and what it leaves out there."""
    first, second, mask = strips
    mismatch, omitted = (
        _difference(first, second, _NOISE) * (mask > 0),
        omission_cost(first, second, mask > 0),
    )
    # The median removes single pixels, such as fine edges and leaves. Objects that matter are larger.
    near = cv2.dilate(cv2.medianBlur(mismatch, 3), _DILATION[:3, :9])
    edge = _EDGE_COST * (1 - cv2.erode(mask, np.ones((1, 3), np.uint8)))
    return edge + cv2.blur(mismatch, (5, 3)) + 0.5 * near + _OMISSION_COST * omitted, omitted


def _difference(a: Array, b: Array, noise: float) -> Array:
    largest = reduce(cv2.max, cv2.split(cv2.absdiff(a, b)))
    return np.maximum(largest - np.float32(noise), 0, dtype=np.float32)


@register_jitable
def _lateral_cost(cost: Any, columns: Any) -> Any:
    """The cost of a horizontal move. Crossing an object costs the same per angle in both directions."""
    return np.abs(columns) * (_SLOPE_COST + cost / ROW_HEIGHT)


@njit(nogil=True, cache=True)
def min_cost_path(cost: Array) -> Array:
    """The column in each row of the cheapest path from top to bottom."""
    rows, columns = cost.shape
    # Padded, so that the innermost loop has no edge and becomes vector code.
    total = np.full((rows, columns + 2 * _MAX_SLOPE), np.inf)
    total[0, _MAX_SLOPE:-_MAX_SLOPE] = cost[0]
    for row in range(1, rows):
        own, lowest = cost[row], total[row, _MAX_SLOPE:]
        for move in range(2 * _MAX_SLOPE + 1):
            above = total[row - 1, move:]
            for column in range(columns):
                through = above[column] + _lateral_cost(own[column], move - _MAX_SLOPE) + own[column]
                lowest[column] = through if through < lowest[column] else lowest[column]
    path, moves = np.empty(rows, np.int64), np.arange(-_MAX_SLOPE, _MAX_SLOPE + 1)
    path[-1] = total[-1, _MAX_SLOPE:-_MAX_SLOPE].argmin()
    for row in range(rows - 1, 0, -1):
        column = path[row]
        ways = total[row - 1, column : column + len(moves)] + _lateral_cost(cost[row, column], moves)
        path[row - 1] = min(max(column + moves[ways.argmin()], 0), columns - 1)
    return path
