"""Two circular fisheyes that stand back to back, as in a 360° camera.

They share only the rims of their image circles, where features are too few and too distorted to match.
Unrolled, the two rims differ by about a shift: along them by the roll, and across by the field of view.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
import scipy
from scipy import ndimage

from wa_rectify.arrays import Array, Points
from wa_rectify.camera.mask import Mask
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_rectify.intrinsics.image_circle import ImageCircle, with_radius
from wa_rectify.intrinsics.working_images import LIT_SHARE, WorkingImages
from wa_rectify.io.frames.yuv import as_grey
from wa_rectify.io.sources.scene_change import detail_of, has_moved
from wa_stitch.calibration.matching.matches import Matches

# A rim's cells are about half a degree each way. Its rows are shares of the circle's radius.
_COLUMNS, _SEGMENTS, _ROW_STEP, _ROWS = 720, 36, 0.005, 52
_MIN_SHARED_ROWS = 4
# In cells: how far a tilt between the lenses, or parallax, moves a segment from the common shift.
_SLACK = 5, 4
# The share of the evidence that the largest such swing must gain.
_SWING_COST = 0.08
# In standard deviations of the other rolls' scores. Real 360° cameras reach 20 or more.
_MIN_SIGNIFICANCE = 10.0
_MIN_CORRELATION, _MIN_MATCHES = 0.45, 5
_MAX_RADIUS_RATIO = 1.08
_RADIUS_SHARES = 1, 0.992, 0.984, 0.976


@dataclass(frozen=True)
class BackToBack:
    matches: Matches
    first_from_second: Array
    fov_deg: float
    """Across the image circle, if the lenses were equidistant."""


def with_equal_circles(cameras: Sequence[WorkingImages]) -> Sequence[WorkingImages]:
    """Two like fisheyes get one radius. Glare in the lens barrel may have made either circle too large."""
    circles = [images.circle for images in cameras if images.circle]
    radii = [circle.radius for circle in circles]
    if not (len(cameras) == len(circles) == 2 and cameras[0].size == cameras[1].size):
        return cameras
    if max(radii) > _MAX_RADIUS_RATIO * min(radii):
        return cameras
    greys = [np.max(images.greys, axis=0) for images in cameras]
    fits = [list(map(with_radius, circles, [share * min(radii)] * 2, greys)) for share in _RADIUS_SHARES]
    circles = [circle for _, circle in max(fits, key=lambda fit: fit[0][0] + fit[1][0])]
    return [
        replace(images.ignoring(circle.outside(images.size, LIT_SHARE)), circle=circle)
        for images, circle in zip(cameras, circles, strict=True)
    ]


def find_back_to_back(cameras: Sequence[WorkingImages], masks: Sequence[Mask | None]) -> BackToBack | None:
    """All instants count, and so does what travels with the camera, since both lenses see it."""
    circles = [images.circle for images in cameras if images.circle]
    if not len(cameras) == len(circles) == 2:
        return None
    if not has_moved(*([detail_of(images.colours[0])] for images in cameras)):
        # A stereo pair. The rim of a symmetric scene would match its own mirror image.
        return None
    first, second = (_rims(cameras[side], circles[side], masks[side], side) for side in (0, 1))
    scores, correlations = _correlate(first, second)
    slack = 1, 2 * _SLACK[0] + 1, 2 * _SLACK[1] + 1
    total = (ndimage.maximum_filter(scores, slack, mode=("nearest", "nearest", "wrap")).clip(0) ** 2).sum(0)
    typical = np.median(total, axis=1, keepdims=True)
    spread = 1.48 * np.median(np.abs(total - typical), axis=1, keepdims=True)
    excess = total - typical
    row, column = np.unravel_index(
        ndimage.uniform_filter(excess, slack[1:], mode="wrap").argmax(), total.shape
    )

    if excess[row, column] <= _MIN_SIGNIFICANCE * spread[row, 0]:
        return None
    rows, columns = _nearest_peaks(scores, *_best_curves(scores, int(row), int(column)))
    segments = np.arange(_SEGMENTS)
    is_found = correlations[segments, rows, columns % _COLUMNS] > _MIN_CORRELATION
    if is_found.sum() < _MIN_MATCHES:
        return None
    rows, columns = _between_cells(scores, rows, columns)
    shares = LIT_SHARE - (rows[is_found] + _MIN_SHARED_ROWS - 1) / 2 * _ROW_STEP
    middles = (segments[is_found] + 0.5) * _COLUMNS / _SEGMENTS - 0.5
    in_first = _on_rim(circles[0], 0, shares, middles)
    in_second = _on_rim(circles[1], 1, shares, middles + columns[is_found])
    roll_deg = float(np.median(columns[is_found])) * 360 / _COLUMNS
    rotation = from_yaw_pitch_roll(180, 0, roll_deg)
    return BackToBack(Matches(0, 1, in_first, in_second), rotation, 180 / float(np.median(shares)))


def _best_curves(scores: Array, row: int, column: int) -> tuple[Array, Array]:
    """Each segment's row and column. A tilt or a wrong centre varies them as a sine round the rim."""
    angles = (np.arange(_SEGMENTS) + 0.5) * 2 * np.pi / _SEGMENTS
    basis = np.array([np.ones(_SEGMENTS), np.cos(angles), np.sin(angles)])

    def curves(middle: int, shift: int, swing: int) -> tuple[Array, Array]:
        terms = np.array(list(product(range(-shift, shift + 1), *[range(-swing, swing + 1)] * 2)))
        return np.rint(middle + terms @ basis).astype(int), np.square(terms[:, 1:] / swing).sum(axis=1)

    rows, row_costs = curves(row, _SLACK[0], _SLACK[0] + 1)
    columns, column_costs = curves(column, _SLACK[1], 2)
    rows, evidence = rows.clip(0, scores.shape[1] - 1), scores.clip(0) ** 2
    total = sum(own[rows[:, [index]], columns[:, index] % _COLUMNS] for index, own in enumerate(evidence))
    total = total * (1 - _SWING_COST * (row_costs[:, None] + column_costs))
    best_row, best_column = np.unravel_index(total.argmax(), total.shape)
    return rows[best_row], columns[best_column]


def _nearest_peaks(scores: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
    steps = np.array(list(product((0, -1, 1), repeat=2)))
    rows, columns = (rows + steps[:, :1]).clip(0, scores.shape[1] - 1), columns + steps[:, 1:]
    segments = np.arange(_SEGMENTS)
    best = scores[segments, rows, columns % _COLUMNS].argmax(axis=0)
    return rows[best, segments], columns[best, segments]


def _between_cells(scores: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Each peak's place, by a parabola each way."""

    def at(down: int, right: int) -> Array:
        return scores[
            np.arange(_SEGMENTS), (rows + down).clip(0, scores.shape[1] - 1), (columns + right) % _COLUMNS
        ]

    def vertex(before: Array, after: Array) -> Array:
        return np.clip((after - before) / np.maximum(4 * at(0, 0) - 2 * (before + after), 1e-6), -0.5, 0.5)

    return rows + vertex(at(-1, 0), at(1, 0)), columns + vertex(at(0, -1), at(0, 1))


def _on_rim(circle: ImageCircle, side: int, shares: Array, columns: Array) -> Points:
    """Seen from behind, the rim runs the other way round."""
    angles = columns * 2 * np.pi / _COLUMNS
    radii = circle.radius * shares
    return np.stack([circle.x + (-1) ** side * radii * np.cos(angles), circle.y + radii * np.sin(angles)], -1)


def _rims(images: WorkingImages, circle: ImageCircle, mask: Mask | None, side: int) -> Array:
    """(instants, rows, columns) of local contrast, from the edge inwards. Zero where nothing is seen."""
    shares = LIT_SHARE - _ROW_STEP * np.arange(_ROWS)[:, None]
    source = _on_rim(circle, side, shares, np.arange(_COLUMNS)).astype(np.float32)
    hidden = mask.hidden(images.size) if mask else np.zeros(images.size[::-1], bool)
    is_seen = cv2.remap((~hidden).astype(np.float32), source, None, cv2.INTER_NEAREST)

    def local_mean(values: Array, sigmas: tuple[float, float]) -> Array:
        weighted, weights = (
            ndimage.gaussian_filter(own, sigmas, mode=("constant", "wrap"))
            for own in (values * is_seen, is_seen)
        )
        return weighted / (weights + 1e-6)

    rims = []
    for grey in map(as_grey, images.colours):
        rim = cv2.remap(cv2.GaussianBlur(grey, (0, 0), circle.radius / 400), source, None, cv2.INTER_LINEAR)
        # Only changes along the rim count. Those across it are mostly the lens's own shading.
        detail = rim - local_mean(rim.astype(np.float32), (0, 4))
        rims.append(is_seen * detail / np.sqrt(local_mean(detail**2, (3, 5)) + 9))
    return np.array(rims)


def _correlate(first: Array, second: Array) -> tuple[Array, Array]:
    """By (segment of the first, shared rows, shift): the evidence for a match, and the correlation.

    The rims face each other, so the rows convolve while the columns correlate.
    """
    count, shape = min(len(first), len(second)), (2 * _ROWS, _COLUMNS)
    in_segment = np.arange(_COLUMNS) * _SEGMENTS // _COLUMNS == np.arange(_SEGMENTS)[:, None, None]

    def summed(ones: Array, others: Array) -> Array:
        spectrum = sum(
            scipy.fft.rfft2((one * in_segment)[..., -np.arange(_COLUMNS)], shape)
            * scipy.fft.rfft2(other, shape)
            for one, other in zip(ones.astype(np.float32), others.astype(np.float32), strict=True)
        )
        return scipy.fft.irfft2(spectrum, shape)[:, _MIN_SHARED_ROWS - 1 : _ROWS]

    products = summed(first[:count], second[:count])
    energies = [np.square(rims[:count]).sum(axis=0, keepdims=True) for rims in (first, second)]
    everywhere = np.ones_like(energies[0])
    energy = np.sqrt(np.abs(summed(energies[0], everywhere) * summed(everywhere, energies[1]))) + 5
    return products / np.sqrt(energy), products / energy
