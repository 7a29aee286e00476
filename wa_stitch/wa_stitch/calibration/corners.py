"""Following corners between two pictures that nearly line up."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from wa_rectify.arrays import Array, Points, grid_points
from wa_stitch.calibration.matches import cells_of

WINDOW = 17
CELL_PX = 32
_MAX_CORNERS = 900
_CORNERS_PER_CELL = 4
_MIN_LIKENESS = 0.7
_MAX_RETURN_ERROR_PX = 0.4
_FAINT, _CLEAR = 1e-3, 2.5e-3
_COARSE = 4


@dataclass(frozen=True)
class Tracks:
    corners: Points
    moved: Points
    """Where each is in the other picture."""
    found: Array
    """Whether it truly is there."""
    is_clear: Array
    """Whether it is so plain to see that not finding it means something."""


def track(ours: Array, theirs: Array, mask: Array) -> Tracks:
    levels = [max(float(grey[mask > 0].mean()), 1) for grey in (ours, theirs)]
    even = [
        grey * np.float32(max(levels) / level) for grey, level in zip((ours, theirs), levels, strict=True)
    ]
    fine = list(map(_local_contrast, even))
    corners, strengths = _spread_corners(fine[0], mask)
    moved, found = _follow(fine, corners, corners, levels=2)
    if found.sum() < 0.9 * len(corners):
        # Near things may have shifted beyond that reach. Find them in smaller pictures first.
        lost = np.flatnonzero(~found)
        coarse = [_local_contrast(cv2.pyrDown(cv2.pyrDown(each))) for each in even]
        rough, is_near = _follow(
            coarse, corners[lost] / _COARSE, corners[lost] / _COARSE, levels=2, lenient=True
        )
        lost = lost[is_near]
        moved[lost], found[lost] = _follow(fine, corners[lost], rough[is_near] * _COARSE, levels=1)
    return Tracks(corners.astype(float), moved.astype(float), found, strengths > _CLEAR)


def _follow(
    pictures: list[Array], points: Points, starts: Points, *, levels: int, lenient: bool = False
) -> tuple[Points, Array]:
    """Where each point went, and whether it looks alike there and leads back to where it came from."""
    if not len(points):
        return points, np.zeros(0, bool)
    ours, theirs = pictures
    moved = _flow(ours, theirs, points, starts, levels)
    back = _flow(theirs, ours, moved, moved + points - starts, levels)
    found = np.hypot(*(back - points).T) < _MAX_RETURN_ERROR_PX * (1 + lenient)
    found[found] = _likeness(ours, points[found], theirs, moved[found]) > _MIN_LIKENESS - 0.3 * lenient
    return moved, found


def _local_contrast(grey: Array) -> Array:
    """Takes out exposure and vignetting, which tracking assumes to be equal."""
    smooth = cv2.GaussianBlur(grey, (0, 0), 0.7)
    detail = smooth - cv2.GaussianBlur(smooth, (0, 0), 4)
    energy = cv2.GaussianBlur(detail * detail, (0, 0), 5)
    # The plainest parts show the noise, which must not be raised until it looks like detail.
    noise = np.quantile(energy[::8, ::8], 0.15)
    return np.clip(128 + 45 * detail / np.sqrt(energy + np.clip(25 * noise, 25, 300)), 0, 255).astype(
        np.uint8
    )


def _spread_corners(picture: Array, mask: Array) -> tuple[Points, Array]:
    """Every square's best corner comes before any square's second best, and noise alone makes none."""
    strength = cv2.cornerMinEigenVal(picture, 7)
    peaks = (strength >= cv2.dilate(strength, np.ones((9, 9), np.uint8))) & (strength > _FAINT) & (mask > 0)
    corners = np.column_stack(np.nonzero(peaks)[::-1])
    cells, strengths = cells_of(corners, CELL_PX), strength[peaks]
    order = np.lexsort([-strengths, cells])
    rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    chosen = np.lexsort([-strengths[order], rank])[: min(_MAX_CORNERS, int((rank < _CORNERS_PER_CELL).sum()))]
    return corners[order[chosen]].astype(np.float32), strengths[order[chosen]]


def _flow(start: Array, end: Array, points: Points, guesses: Points, levels: int) -> Points:
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.005)
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        start,
        end,
        points,
        guesses.copy(),
        winSize=(WINDOW, WINDOW),
        maxLevel=levels,
        criteria=criteria,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return np.where(status.astype(bool), moved, np.float32(-1e3))


def _likeness(ours: Array, here: Points, theirs: Array, there: Points) -> Array:
    """The correlation of the windows around each pair of points."""
    if not len(here):
        return np.zeros(0)
    window = grid_points(*[np.arange(WINDOW) - WINDOW // 2] * 2).astype(np.float32)
    a, b = (
        cv2.remap(picture, points[:, None] + window, None, cv2.INTER_LINEAR).astype(np.float32)
        for picture, points in ((ours, here), (theirs, there))
    )
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1e-6)
