"""Gain compensation: each camera's gains, by least squares on the exposure ratios of the overlaps."""

from collections.abc import Sequence

import cv2
import numpy as np

from wa_rectify.arrays import Array

MAX_GAIN = 4.0
# Darker levels are noisy, and brighter ones are clipped. A ratio needs this many usable pixels.
DARK, BRIGHT, MIN_PIXELS = 12, 245, 30
_PRIOR_WEIGHT = 1e-2
_MAX_LOG_RATIO, _BIN = 4.0, 1 / 1024
_GREY_CHROMA, _COLOUR_CHROMA = 1.5, 4.0


def median_ratio(ratios: Array, levels: Array) -> Array:
    """Of (N, 3) log ratios, by channel. Flare and noise spoil dark `levels`, so those weigh less."""
    # A histogram is several times faster than sorting.
    bins = (np.clip(ratios.T, -_MAX_LOG_RATIO, _MAX_LOG_RATIO) / _BIN + (_MAX_LOG_RATIO / _BIN + 0.5)).astype(
        int
    )
    totals = [
        np.bincount(*channel).cumsum() for channel in zip(bins, np.square(levels.T, dtype=float), strict=True)
    ]
    return _BIN * np.array([np.searchsorted(total, total[-1] / 2) for total in totals]) - _MAX_LOG_RATIO


def mean_chroma(image: Array, mask: Array | None = None) -> float:
    blue, green, red = cv2.split(image)
    return cv2.mean(cv2.max(cv2.absdiff(blue, green), cv2.absdiff(red, green)), mask)[0]


def find_grey_side(chromas: Sequence[float], before: int | None = None) -> int | None:
    """0 or 1 if only that camera of a pair has no colour, as in an infrared night mode."""
    if min(chromas) > _GREY_CHROMA * (1 if before is None else 2):
        return None
    return int(np.argmin(chromas)) if max(chromas) > _COLOUR_CHROMA else before


def log_gains(
    pairs: Sequence[tuple[int, int]], ratios: Sequence[Array], prior: Array, free: Sequence[int] = ()
) -> Array:
    """All values are logarithms of blue, green and red. A ratio is the second camera's over the first's.

    Ratios leave the overall level open. A weak prior keeps the mean at that of `prior`, and almost ignores
    the `free` cameras.
    """
    eye, weights = np.eye(len(prior)), np.full(len(prior), _PRIOR_WEIGHT)
    weights[list(free)] = _PRIOR_WEIGHT**2
    rows = np.array([*(eye[first] - eye[second] for first, second in pairs), *(weights * eye)])
    targets = np.array([*ratios, *(weights[:, None] * prior)])
    return np.clip(np.linalg.solve(rows.T @ rows, rows.T @ targets), -np.log(MAX_GAIN), np.log(MAX_GAIN))
