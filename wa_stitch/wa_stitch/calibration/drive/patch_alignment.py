"""Finds small patches in other images, given roughly how each is warped there.

A warp is nine nodes: where the corners, the middles of the sides and the centre of a patch land. Each view
is compared with one template, so there is no drift, as there is from frame to frame.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from wa_rectify.arrays import Array, Points, grid_points

RADIUS = 6
NODES = RADIUS * grid_points([-1, 0, 1], [-1, 0, 1])
CENTRE = 4

# The search is at half the resolution.
_SEARCH_RADIUS, _SEARCH_REACH = 4, 5
_LEVELS = 4
_ITERATIONS = 3
_MIN_COARSE_CORRELATION, _MIN_CORRELATION = 0.6, 0.8
_MAX_LAST_STEP_PX = 0.25
_LEAST_NOISE_PX = 0.1
# How much a patch may differ in shape from its warp: on the ground, and on a wall that faces any way.
_KNOWN_SHAPE_SIGMA, _FREE_SHAPE_SIGMA = 0.02, 0.2
_TYPICAL_MISMATCH = 0.25


def _basis(radius: int, step: int) -> Array:
    """Quadratic interpolation, from the nodes to a square of samples."""
    t = np.arange(-radius, radius + 1) * step / RADIUS
    along = np.column_stack([t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2])
    return np.kron(along, along).astype(np.float32)


_FINE = _basis(RADIUS, 1)
_COARSE, _SEARCHED = _basis(_SEARCH_RADIUS, 2), _basis(_SEARCH_RADIUS + _SEARCH_REACH, 2)
_OFFSETS = (_FINE @ NODES).astype(np.float32)
_WINDOW = np.exp(-np.square(_OFFSETS / RADIUS).sum(axis=1) / 2)
_WINDOW /= _WINDOW.sum()


class Pyramid:
    """All levels of an image side by side, so that one remap samples any of them."""

    def __init__(self, grey: Array) -> None:
        height, width = grey.shape
        self._atlas = np.zeros((height, 2 * width + _LEVELS), np.float32)
        self._atlas[:, :width], self._lefts = (
            cv2.GaussianBlur(np.float32(grey), (3, 3), 0.6),
            np.zeros(_LEVELS, int),
        )
        for level in range(1, _LEVELS):
            self._lefts[level] = left = self._lefts[level - 1] + grey.shape[1]
            grey = cv2.pyrDown(grey)
            self._atlas[: len(grey), left : left + grey.shape[1]] = grey

    def sample(self, nodes: Array, basis: Array, levels: Array) -> Array:
        scaled = nodes / (1 << levels)[:, None, None]
        xs, ys = np.float32(scaled[..., 0] + self._lefts[levels, None]), np.float32(scaled[..., 1])
        return cv2.remap(
            self._atlas, xs @ basis.T, ys @ basis.T, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )


class Templates(NamedTuple):
    coarse: Array
    fine: Array
    solver: Array
    """(N, 6, samples): from a difference to the shift and the change of shape that explain it."""
    covariance: Array
    """Of the shift, for a difference as strong as the template."""

    @classmethod
    def cut(cls, image: Pyramid, pixels: Points, is_shape_known: Array) -> "Templates":
        nodes, levels, side = pixels[:, None] + NODES, np.zeros(len(pixels), int), 2 * RADIUS + 1
        fine = _normalised(image.sample(nodes, _FINE, levels))
        dy, dx = (
            own.reshape(len(fine), -1) for own in np.gradient(fine.reshape(-1, side, side), axis=(1, 2))
        )
        x, y = _OFFSETS.T
        slopes = np.stack([dx, dy, dx * x, dx * y, dy * x, dy * y], axis=1)
        # Gain and offset are unknown, so what they would explain says nothing of the warp.
        slopes -= (slopes @ _WINDOW)[..., None] + ((slopes * fine[:, None]) @ _WINDOW)[..., None] * fine[
            :, None
        ]
        weighted = slopes * _WINDOW
        sigmas = np.where(is_shape_known, _KNOWN_SHAPE_SIGMA, _FREE_SHAPE_SIGMA)[:, None, None]
        prior = np.diag([0, 0, 1, 1, 1, 1]) * (_TYPICAL_MISMATCH / sigmas) ** 2 / side + 1e-6 * np.eye(6)
        inverse = np.linalg.inv(weighted @ slopes.swapaxes(1, 2) + prior)
        coarse = image.sample(nodes, _COARSE, levels + 1)
        return cls(coarse, fine, np.float32(inverse) @ weighted, inverse[:, :2, :2] / side)

    def where(self, rows: Array) -> "Templates":
        return Templates(*(field[rows] for field in self))


def jacobians(nodes: Array) -> Array:
    return np.stack([nodes[:, 5] - nodes[:, 3], nodes[:, 7] - nodes[:, 1]], axis=2) / (2 * RADIUS)


def align(templates: Templates, image: Pyramid, nodes: Array) -> tuple[Array, Points, Array]:
    """The rows that were found, where their centres are, and the whitening of each."""
    slopes = jacobians(nodes)
    levels = np.log2(np.linalg.norm(slopes, axis=1).max(axis=1) * 1.2).clip(0, _LEVELS - 2).astype(int)
    peaks = np.empty((len(nodes), 3))
    _search(templates.coarse, image.sample(nodes, _SEARCHED, levels + 1), peaks)
    rows = np.flatnonzero(peaks[:, 2] > _MIN_COARSE_CORRELATION)
    if not len(rows):
        return rows, np.zeros((0, 2)), np.zeros((0, 2, 2))
    nodes = (nodes + (slopes @ (2 * peaks[:, :2, None])).swapaxes(1, 2))[rows]
    templates, slopes, levels = templates.where(rows), slopes[rows], levels[rows]
    for _ in range(_ITERATIONS):
        difference = _normalised(image.sample(nodes, _FINE, levels)) - templates.fine
        update = (templates.solver @ difference[..., None])[..., 0]
        moves = update[:, :2, None] + update[:, 2:].reshape(-1, 2, 2) @ NODES.T
        nodes = nodes - (slopes @ moves).swapaxes(1, 2)
    mismatch = np.square(difference) @ _WINDOW
    is_found = (1 - mismatch / 2 > _MIN_CORRELATION) & (np.hypot(*update[:, :2].T) < _MAX_LAST_STEP_PX)
    covariance = slopes @ (mismatch[:, None, None] * templates.covariance) @ slopes.swapaxes(1, 2)
    information = np.linalg.inv(covariance / _LEAST_NOISE_PX**2 + np.eye(2))
    return rows[is_found], nodes[is_found, CENTRE], np.linalg.cholesky(information[is_found]).swapaxes(1, 2)


def _normalised(patches: Array) -> Array:
    centred = patches - (patches @ _WINDOW)[:, None]
    return centred / np.sqrt(np.square(centred) @ _WINDOW + 1e-3)[:, None]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _search(templates: Array, areas: Array, peaks: Array) -> None:
    """The shift with the highest normalised correlation, to a fraction of a sample, and that correlation."""
    side, span = 2 * _SEARCH_RADIUS + 1, 2 * _SEARCH_REACH + 1
    stride = side + span - 1
    # All shifts are summed at once, along flattened rows, which the compiler can vectorise.
    count = (span - 1) * stride + span
    products, sums, squares = (
        np.empty(count, np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.float32),
    )
    for index in range(len(areas)):
        mean, energy = np.float32(0), np.float32(1e-3)
        for value in templates[index]:
            mean += value / np.float32(side * side)
        products[:] = sums[:] = squares[:] = 0
        for sample in range(side * side):
            weight, area = (
                templates[index, sample] - mean,
                areas[index, sample // side * stride + sample % side :],
            )
            energy += weight * weight
            for shift in range(count):
                value = area[shift] - mean
                products[shift] += weight * value
                sums[shift] += value
                squares[shift] += value * value
        best = 0
        for shift in range(count):
            products[shift] /= np.sqrt(energy * (max(squares[shift] - sums[shift] ** 2 / side**2, 0) + 1))
            if shift % stride < span and products[shift] > products[best]:
                best = shift
        peaks[index, 0], peaks[index, 1] = best % stride - _SEARCH_REACH, best // stride - _SEARCH_REACH
        is_inside = max(abs(peaks[index, 0]), abs(peaks[index, 1])) < _SEARCH_REACH
        peaks[index, 2] = products[best] if is_inside else 0
        for axis in range(2 if is_inside else 0):
            before, after = products[best - (stride if axis else 1)], products[best + (stride if axis else 1)]
            peaks[index, axis] += (after - before) / (2 * (2 * products[best] - before - after) + 1e-6)
