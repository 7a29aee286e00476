"""Cross-correlation, and the rule for when its peak can be trusted."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import ndimage, special

from wa_rectify.arrays import Array

MIN_TICKS = 16
# Unrelated signals of three components pass this score about once in ten million lags.
_MIN_CHI_SQUARE = 50.0
# Two events may be a camera's own, such as a lost frame. Three evenly spaced ones have a rival of two.
MIN_EVENTS, _MIN_MATCHED, _EVENT_RATIO = 3, 0.7, 1.7


class Lag(NamedTuple):
    seconds: float
    """How long after the first excerpt the second one begins."""
    strength: float
    doubt_s: float = 0.0
    """If not 0, the lag is only believed where the files' lengths give the same, to within this."""


def correlate(first: Array, second: Array) -> Array:
    """The sums of first[t + lag] * second[t] along axis 0, for each lag from 1 - len(second) upwards."""
    count = len(first) + len(second) - 1
    size = scipy.fft.next_fast_len(count, True)
    spectrum = scipy.fft.rfft(first, size, axis=0) * scipy.fft.rfft(second[::-1], size, axis=0)
    return np.asarray(scipy.fft.irfft(spectrum, size, axis=0)[:count])


def whitened(signal: Array, bands: int) -> Array:
    """With a flat spectrum along axis 0, and no shift in time."""
    spectrum = scipy.fft.dct(signal, axis=0)
    power = np.square(spectrum, dtype=float)
    power = ndimage.uniform_filter1d(power, max(len(signal) // bands, 7), axis=0).clip(0)
    flat = spectrum / np.sqrt(power + 1e-9 * power.mean(axis=0) + 1e-20)
    return np.asarray(scipy.fft.idct(flat.astype(np.float32), axis=0))


def clear_lag(
    scores: Array, second_count: int, rate_hz: float, minimum: float, ratio: float, width: int
) -> Lag | None:
    """The peak of scores in `correlate`'s order, if no rival over `width` steps away is within `ratio`."""
    best = int(scores.argmax())
    rival = max(scores[: max(best - width, 0)].max(initial=0), scores[best + width + 1 :].max(initial=0))
    if not 0 < best < len(scores) - 1 or scores[best] < max(minimum, ratio * rival):
        return None
    before, peak, after = scores[best - 1 : best + 2].tolist()
    fraction = (after - before) / (2 * (2 * peak - before - after) + 1e-9)
    # Noise must not turn a whole number of frames into a fraction.
    return Lag((best + 1 - second_count + fraction * (abs(fraction) > 0.2)) / rate_hz, peak)


def event_lag(first: Array, second: Array, rate_hz: float, slack: int) -> Lag | None:
    """Events are 1 or -1 among zeros. Most must match, to `slack` steps. The strength is how many do."""
    weights = 1 - 0.05 * np.linspace(-1, 1, 2 * slack + 1) ** 2
    matches = ndimage.convolve1d(correlate(first, second).round(), weights, mode="constant")
    own, other = correlate(first**2, np.ones(len(second))), correlate(np.ones(len(first)), second**2)
    lag = clear_lag(matches, len(second), rate_hz, 0.9, _EVENT_RATIO, 2 * slack)
    if lag is None or lag.strength < _MIN_MATCHED * np.maximum(own, other)[matches.argmax()]:
        return None
    return lag._replace(strength=round(lag.strength))


def normal_scores(signal: Array) -> Array:
    """Whitened, and then replaced by its ranks, so that no single event counts for much."""
    ranks = whitened(signal, 8).argsort(axis=0).argsort(axis=0)
    return np.asarray(special.ndtri((ranks + 0.5) / len(ranks)))


def canonical_correlations(first: Array, second: Array) -> tuple[Array, Array]:
    """At each lag: how many rows overlap, and how well mixes of the two signals' columns agree, squared."""
    own, other = (np.column_stack([np.ones(len(rows)), rows]) for rows in (first, second))

    def covariance(left: Array, right: Array) -> Array:
        sums = correlate(left, right)
        return np.asarray(sums[:, 1:, 1:] - sums[:, 1:, :1] * sums[:, :1, 1:] / sums[:, :1, :1])

    own_ones, other_ones = own[:, :1, None], other[:, :1, None]
    counts = correlate(own_ones, other_ones).round()
    own_ridge, other_ridge = (0.01 * counts * np.diag(rows.var(axis=0) + 1e-12) for rows in (first, second))
    own_own = covariance(own[:, :, None] * own[:, None], other_ones) + own_ridge
    other_other = covariance(own_ones, other[:, :, None] * other[:, None]) + other_ridge
    cross = covariance(own[:, :, None], other[:, None])
    explained = np.linalg.solve(own_own, cross) @ np.linalg.solve(other_other, cross.transpose(0, 2, 1))
    return counts.ravel(), np.linalg.eigvals(explained).real.clip(0, 0.9999)


def canonical_lag(first: Array, second: Array, rate_hz: float) -> Lag | None:
    """By Bartlett's test of two signals' `normal_scores`."""
    counts, squares = canonical_correlations(first, second)
    scores = -(counts - 4.5) * np.log1p(-squares).sum(axis=1) * (counts >= MIN_TICKS)
    return clear_lag(scores, len(second), rate_hz, _MIN_CHI_SQUARE, 2.0, 2)
