"""Precise matches: warp one camera's picture onto the other's, and track corners between the two."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wa_rectify.arrays import Array, Points, frame_margin, grid_points, rescale
from wa_rectify.fit.pictures import Pictures
from wa_stitch.calibration.geometry import Geometry
from wa_stitch.calibration.matches import Matches, cells_of

_WINDOW = 17
_MAX_CORNERS = 900
_CORNERS_PER_CELL = 4
_CELL_PX = 32
_MIN_LIKENESS = 0.7
_MAX_RETURN_ERROR_PX = 0.4
_MAP_STEP = 4


@dataclass(frozen=True)
class Overlap:
    matches: Matches
    agreement: float
    """Of the overlap's squares that hold detail, the share in which the other camera sees the same."""
    agreeing_cells: int


def track_overlap(pictures: Sequence[Pictures], geometry: Geometry, first: int, second: int) -> Overlap:
    turn, target = geometry.second_from_first(first, second), geometry.ros_lens(second)

    def carry(points: Points) -> tuple[Points, Array]:
        rays = geometry.lenses[first].rays(points) @ turn.T
        landed = target.project(rays)
        return np.nan_to_num(landed, nan=-1e3), np.minimum(
            frame_margin(landed, *target.size), target.reach(rays)
        )

    size = pictures[first].size
    coarse = np.array(size) // _MAP_STEP
    landed, margin = carry(rescale(grid_points(*map(np.arange, coarse)), size / coarse))
    source, shared = (
        cv2.resize(values.astype(np.float32).reshape(coarse[1], coarse[0], -1), size)
        for values in (landed, margin > 0)
    )
    inner = cv2.erode((shared > 0.99).astype(np.uint8), np.ones((_WINDOW,) * 2, np.uint8), borderValue=0)
    left, top, width, height = cv2.boundingRect(cv2.dilate(inner, np.ones((2 * _WINDOW,) * 2, np.uint8)))
    box = np.s_[top : top + height, left : left + width]
    parts, tried = [Matches(first, second, np.empty((0, 2)), np.empty((0, 2)))], [np.empty((0, 2))]
    for ours, theirs in zip(pictures[first].greys, pictures[second].greys, strict=False) if width else ():
        warped = cv2.remap(theirs, source[box], None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        corners, moved, found = _track(ours[box], warped, inner[box])
        corners, moved = corners + np.array([left, top]), moved + np.array([left, top])
        in_second, margin = carry(moved[found])
        parts.append(Matches(first, second, corners[found], in_second).where(margin > _WINDOW / 2))
        tried.append(corners)
    matches = Matches.joined(parts)
    agreeing, detailed = (
        len(np.unique(cells_of(each, _CELL_PX))) for each in (matches.in_first, np.vstack(tried))
    )
    return Overlap(matches, agreeing / max(detailed, 1), agreeing)


def _track(ours: Array, theirs: Array, mask: Array) -> tuple[Points, Points, Array]:
    """Corners of our picture, where each is in theirs, and whether it was truly found there."""
    ours, theirs = _local_contrast(ours), _local_contrast(theirs)
    corners = _spread_corners(ours, mask)
    if not len(corners):
        return corners, corners, np.zeros(0, bool)
    moved = _flow(ours, theirs, corners)
    found = np.hypot(*(_flow(theirs, ours, moved) - corners).T) < _MAX_RETURN_ERROR_PX
    found[found] = _likeness(ours, corners[found], theirs, moved[found]) > _MIN_LIKENESS
    return corners.astype(float), moved.astype(float), found


def _local_contrast(grey: Array) -> Array:
    """Takes out exposure and vignetting, which tracking assumes to be equal."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7)
    detail = smooth - cv2.GaussianBlur(smooth, (0, 0), 4)
    contrast = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 5) + 25)
    return np.clip(128 + 45 * detail / contrast, 0, 255).astype(np.uint8)


def _spread_corners(picture: Array, mask: Array) -> Points:
    """Every square's best corner comes before any square's second best, and noise alone makes none."""
    strength = cv2.cornerMinEigenVal(picture, 7)
    peaks = (strength >= cv2.dilate(strength, np.ones((9, 9), np.uint8))) & (strength > 1.0e-3) & (mask > 0)
    corners = np.column_stack(np.nonzero(peaks)[::-1])
    cells, strengths = cells_of(corners, _CELL_PX), strength[peaks]
    order = np.lexsort([-strengths, cells])
    rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    chosen = np.lexsort([-strengths[order], rank])[: min(_MAX_CORNERS, int((rank < _CORNERS_PER_CELL).sum()))]
    return corners[order[chosen]].astype(np.float32)


def _flow(start: Array, end: Array, points: Points) -> Points:
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.005)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
        start, end, points, None, winSize=(_WINDOW, _WINDOW), maxLevel=2, criteria=criteria
    )
    return np.where(status.astype(bool), moved, np.float32(-1e3))


def _likeness(ours: Array, here: Points, theirs: Array, there: Points) -> Array:
    """The correlation of the windows around each pair of points."""
    if not len(here):
        return np.zeros(0)
    window = grid_points(*[np.arange(_WINDOW) - _WINDOW // 2] * 2).astype(np.float32)
    a, b = (
        cv2.remap(picture, points[:, None] + window, None, cv2.INTER_LINEAR).astype(np.float32)  # type: ignore[call-overload]
        for picture, points in ((ours, here), (theirs, there))
    )
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1e-6)
