"""Patches of a rectified pair's first image, and how well each fits the second at every shift."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from wa_rectify.arrays import Array, Points, grid_points
from wa_stitch.calibration.matching.rectified_pair import RectifiedImage, RectifiedPair

_RADIUS = 10
_SIDE = 2 * _RADIUS + 1
_MIN_CORRELATION, _MIN_SEEN, _MIN_CONTRAST = 0.5, 0.85, 0.35
_SHARPNESS = 15.0
"""The log of a shift's likelihood, for each unit of correlation."""
# Things off the ground are sought up to this parallax, and from this many camera heights away.
_MAX_PARALLAX, _MIN_DISTANCE = np.radians(20), 2.5
_NEAR = np.arange(-2, 3)
_FLAT_CURVATURE = 0.01


class Peaks(NamedTuple):
    shifts: Points
    information: Array
    """(N, 2, 2): the inverse covariance of each shift. An edge has none along itself."""
    is_found: Array


class Correlations:
    """A flow is a shift for each patch: where it lands if it is on the ground, or else at infinity."""

    def __init__(
        self,
        view: RectifiedPair,
        images: Sequence[RectifiedImage],
        reach_px: tuple[int, int],
        spacing_px: int,
    ) -> None:
        (first, second), (dx, dy) = (own.detail for own in images), reach_px
        seen, self._second_seen = (
            cv2.blur(np.float32(own.is_seen), (_SIDE, _SIDE), borderType=cv2.BORDER_CONSTANT)
            for own in images
        )
        is_usable = np.minimum(seen, cv2.dilate(self._second_seen, np.ones((dy, dx), np.uint8))) > _MIN_SEEN
        is_usable &= cv2.blur(first * first, (_SIDE, _SIDE)) > _MIN_CONTRAST**2
        grid = grid_points(*(range(_RADIUS, side - _RADIUS, spacing_px) for side in first.shape[::-1]))
        self.points = grid[is_usable[tuple(grid.astype(int).T[::-1])]]
        self.is_ground = view.is_ground(self.points)
        self.parallax_px = parallax = int(min(_MAX_PARALLAX, view.baseline / _MIN_DISTANCE) / view.step) + 4
        self._origin = np.array([dx + parallax, dy])
        self._scores = np.full((len(self.points), 2 * dy + 1, 2 * dx + 1 + parallax), -1, np.float32)
        second, ratios = np.pad(second, [(dy, dy), (dx + parallax, dx)]), np.zeros_like(self._scores)
        for index, (x, y) in enumerate((self.points - _RADIUS).astype(int).tolist()):
            left = parallax * self.is_ground[index]
            area = second[y : y + _SIDE + 2 * dy, x + left : x + _SIDE + 2 * dx + parallax]
            self._scores[index, :, left:] = scores = _correlated(first[y : y + _SIDE, x : x + _SIDE], area)
            likelihood = cv2.GaussianBlur(np.exp(_SHARPNESS * scores), (0, 0), 1)
            if not left:
                # Off the ground, a thing may be at any depth before infinity.
                likelihood = cv2.blur(likelihood, (parallax, 1), None, (parallax - 2, 0), cv2.BORDER_CONSTANT)
            ratios[index, :, left:] = likelihood / likelihood[:, parallax - left :].mean()
        ratios[:, [0, -1]] = ratios[:, :, -1] = 0
        # Half of the patches are taken to have no match. Those that overlap share one vote.
        self._votes = np.log((1 + ratios) / 2) * min(spacing_px / (1.5 * _RADIUS), 1) ** 2

    def votes(self, flows: Array) -> Array:
        """For each patch in a stack of flows, the log of how much likelier than chance its shift is."""
        x, y = self._cells(flows)
        return self._votes[np.arange(len(self.points)), y, x]

    def best_shifts(self) -> tuple[Points, Array]:
        """Each patch's highest peak anywhere, and a weight that grows with its height and its uniqueness."""
        flat = self._scores.reshape(len(self.points), -1)
        cells = np.column_stack(np.unravel_index(flat.argmax(axis=1), self._scores.shape[1:]))
        return cells[:, ::-1] - self._origin, np.exp(
            2 * self._votes.max(axis=(1, 2)).clip(max=1.5)
        ) * flat.max(axis=1).clip(0.01) ** 4

    def peaks(self, flow: Points) -> Peaks:
        """Each patch's peak near the flow. Off the ground, it may also lie further along its row."""
        (x, y), rows, (height, width) = self._cells(flow), np.arange(len(flow)), self._scores.shape[1:]
        ys, along = (
            (y[:, None] + _NEAR).clip(1, height - 2),
            np.arange(width, dtype=np.float32) - np.float32(x[:, None]),
        )
        along[~self.is_ground] = along[~self.is_ground].clip(0)
        # Along an edge there is no peak, so the nearest place wins.
        costs = np.where(np.abs(along) > _NEAR[-1], 9, 0.015 * along**2)[:, None] + np.float32(
            0.015 * _NEAR[:, None] ** 2
        )
        v, x = np.divmod(
            (self._scores[rows[:, None], ys] - costs).reshape(len(rows), -1).argmax(axis=1), width
        )
        x, y, beside = x.clip(1, width - 2), ys[rows, v], _NEAR[1:-1]
        around = self._scores[
            rows[:, None, None], y[:, None, None] + beside[:, None], x[:, None, None] + beside
        ]
        steps, curvature = _subpixel(around)
        shifts, best = np.column_stack([x, y]) - self._origin + steps, around[:, 1, 1].clip(0.1, 1)
        is_seen = map_coordinates(self._second_seen, (self.points + shifts).T[::-1], order=0) > _MIN_SEEN
        is_inside = (np.hypot(*steps.T) < 1.5) & (around.min(axis=(1, 2)) > -1)
        return Peaks(
            shifts,
            curvature * (best / (1.1 - best))[:, None, None],
            (best > _MIN_CORRELATION) & is_seen & is_inside,
        )

    def _cells(self, flows: Array) -> tuple[Array, Array]:
        cells, (height, width) = np.rint(flows + self._origin).astype(int), self._scores.shape[1:]
        return cells[..., 0].clip(0, width - 1), cells[..., 1].clip(0, height - 1)


def _correlated(template: Array, area: Array) -> Array:
    """Normalised, with a floor. Where the area is mostly empty, a few pixels would correlate by chance."""
    energy, energies = np.square(template).mean(), cv2.blur(area * area, (_SIDE, _SIDE))
    energies = np.maximum(energies[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS], 0.3 * energy)
    return cv2.matchTemplate(area, template, cv2.TM_CCORR) / (_SIDE**2 * np.sqrt(energy * energies))


def _subpixel(around: Array) -> tuple[Points, Array]:
    """The top of a paraboloid through each 3×3 of scores, and its curvature."""
    slopes = np.column_stack([around[:, 1, 2] - around[:, 1, 0], around[:, 2, 1] - around[:, 0, 1]]) / 2
    xx, yy = around[:, 1] @ [-1, 2, -1], around[:, :, 1] @ [-1, 2, -1]
    xy = (around[:, 0, 2] + around[:, 2, 0] - around[:, 0, 0] - around[:, 2, 2]) / 4
    values, axes = np.linalg.eigh(np.array([[xx, xy], [xy, yy]]).transpose(2, 0, 1))
    values = np.maximum(values - _FLAT_CURVATURE, _FLAT_CURVATURE / 10)
    steps = np.einsum("nij,ni->nj", axes, slopes) / (values + _FLAT_CURVATURE)
    return np.einsum("nij,nj->ni", axes, steps), (axes * values[:, None]) @ axes.swapaxes(1, 2)
