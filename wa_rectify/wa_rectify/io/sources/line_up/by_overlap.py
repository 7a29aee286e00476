"""The lag between two fixed cameras, by the things that move where both of them look.

Matched features of the background say where that is. A car that passes one camera and then the other is at
different places, so it gives no lag.
"""

from typing import NamedTuple

import cv2
import numpy as np
import scipy

from wa_rectify.arrays import Array
from wa_rectify.io.sources.line_up.correlation import Lag, clear_lag, correlate
from wa_rectify.io.sources.line_up.thumbnails import Thumbnails

_MAX_TICKS = 300
_NOISE = 4
_MIN_MATCHES = 15
_MARGIN_PX = 12
# Parallax shifts a near object, which could be taken for a lag. So search over image shifts too.
_PARALLAX_PX = 32
# One walker near the cameras crosses their overlap in up to 25 frames, and gives a false lag of up to 0.6 s.
# So a short lag, or one from little traffic, needs the support of the files' lengths.
_MIN_LIVELY_TICKS, _SURE_LIVELY_TICKS, _SURE_LIVELY_S, _SURE_LAG_S = 30, 60, 4.0, 1.0
# Steady motion makes a broad peak. Limbs, and things of different speeds, make a sharp one.
_MIN_CORRELATION, _MIN_RATIO, _PEAK_S = 0.3, 2.0, 0.1


class Activity(NamedTuple):
    points: Array
    descriptors: Array
    changes: Array
    """From each tick to the next, with noise and changes of exposure taken out."""


def activity(thumbnails: Thumbnails) -> Activity | None:
    """None if the camera moves, or nothing else does."""
    if not thumbnails.is_still:
        return None
    changes: Array = np.diff(thumbnails.at_ticks()[:_MAX_TICKS].astype(np.float32), axis=0)
    changes -= np.median(changes[:, ::8, ::8], axis=(1, 2), keepdims=True)
    changes = np.sign(changes) * np.sqrt((np.abs(changes) - _NOISE).clip(0))
    if _lively_ticks(changes) < _MIN_LIVELY_TICKS:
        return None
    keypoints, descriptors = cv2.SIFT.create(1000, contrastThreshold=0.02).detectAndCompute(
        thumbnails.detail, None
    )
    if len(keypoints) < _MIN_MATCHES:
        return None
    scale = changes.shape[2] / thumbnails.detail.shape[1]
    return Activity(scale * np.array([keypoint.pt for keypoint in keypoints]), descriptors, changes)


def overlap_lag(first: Activity, second: Activity, rate_hz: float) -> Lag | None:
    if (shared := _shared_changes(first, second)) is None:
        return None
    lively, width = min(map(_lively_ticks, shared)), max(2, round(_PEAK_S * rate_hz))
    if lively < _MIN_LIVELY_TICKS:
        return None
    lag = clear_lag(_scores(shared), len(second.changes), rate_hz, _MIN_CORRELATION, _MIN_RATIO, width)
    is_busy = lively >= max(_SURE_LIVELY_TICKS, _SURE_LIVELY_S * rate_hz)
    if lag is None or (is_busy and abs(lag.seconds) >= _SURE_LAG_S):
        return lag
    return lag._replace(doubt_s=1.5 / rate_hz)


def _scores(shared: list[Array]) -> Array:
    """The correlation at each lag, as `correlate` orders them."""
    own, other = shared
    count, reach = len(own) + len(other) - 1, _PARALLAX_PX // 2
    shape = [
        scipy.fft.next_fast_len(side, True) for side in (count, own.shape[1] + reach, own.shape[2] + reach)
    ]
    products = scipy.fft.irfftn(scipy.fft.rfftn(own, shape) * scipy.fft.rfftn(other, shape).conj(), shape)
    shifts = np.arange(-reach, reach + 1)
    best = products[np.ix_(np.arange(1 - len(other), len(own)), shifts, shifts)].max(axis=(1, 2))
    own_energy, other_energy = (np.square(changes).sum(axis=(1, 2), dtype=float) for changes in shared)
    # Only what lies in the common stretch counts, but a short stretch must not win by chance.
    own_sum = np.maximum(correlate(own_energy, np.ones(len(other))), own_energy.sum() / 2)
    other_sum = np.maximum(correlate(np.ones(len(own)), other_energy), other_energy.sum() / 2)
    return np.asarray(best / np.sqrt(own_sum * other_sum))


def _shared_changes(first: Activity, second: Activity) -> list[Array] | None:
    """Both cameras' changes around the matched features, in the first one's view at half the size."""
    pairs = cv2.BFMatcher().knnMatch(first.descriptors, second.descriptors, 2)
    matches = {best.trainIdx: best.queryIdx for best, rival in pairs if best.distance < 0.8 * rival.distance}
    if len(matches) < _MIN_MATCHES:
        return None
    own, other = first.points[list(matches.values())], second.points[list(matches)]
    first_from_second, inliers = cv2.findHomography(other, own, cv2.RANSAC, 2.0)
    if first_from_second is None or inliers.sum() < _MIN_MATCHES:
        return None
    own, size = own[inliers.ravel() > 0], first.changes.shape[:0:-1]
    low, high = (own.min(axis=0) - _MARGIN_PX).clip(0), np.minimum(own.max(axis=0) + _MARGIN_PX, size)
    width, height = ((high - low) / 2).astype(int).tolist()
    crop = np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, 1]])
    return [
        np.array(
            [
                cv2.pyrDown(cv2.warpPerspective(change, warp, (2 * width, 2 * height)))
                for change in camera.changes
            ]
        )
        for camera, warp in ((first, crop), (second, crop @ first_from_second))
    ]


def _lively_ticks(changes: Array) -> float:
    """About how many ticks share the change."""
    energy = np.square(changes).sum(axis=(1, 2), dtype=float)
    return float(energy.sum() ** 2 / (np.square(energy).sum() + 100 * len(energy)))
