"""The lag between two recordings of one sound, by generalized cross-correlation."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from wa_rectify.arrays import Array
from wa_rectify.io.files.sound import SOUND_RATE_HZ
from wa_rectify.io.files.video import Video
from wa_rectify.io.sources.line_up.correlation import (
    MIN_EVENTS,
    Lag,
    clear_lag,
    correlate,
    event_lag,
    whitened,
)

# Short recordings can afford the high notes, which a clap needs. Each rate divides `SOUND_RATE_HZ`.
_SHORT_S, _SHORT_RATE_HZ, _LONG_RATE_HZ = 60.0, 12000, 4000
_BAND_HZ = 10
_MIN_S = 0.5
_LEVEL_S, _LOUD = 0.01, 10
# Unrelated sound scores up to about 5.5. A beat has rival peaks.
_MIN_SCORE, _MIN_RATIO = 9.0, 1.5
# Two cameras' own beeps can score 10. So a weak match must still show without its best moment.
_SURE_SCORE, _MIN_REST_SCORE, _MOMENT_S = 14.0, 5.0, 0.6
# Early echoes, and sounds from other directions, make peaks this near to the true one.
_ECHO_S = 0.04
_ONSET_RATE_HZ, _ONSET_SLACK, _QUIET_STEPS = 200, 3, 20


def excerpt_rate_hz(length_s: float) -> int:
    return _SHORT_RATE_HZ if length_s <= _SHORT_S else _LONG_RATE_HZ


def sound_excerpt(video: Video, start_s: float, length_s: float, rate_hz: int) -> Array | None:
    """Mono and whitened, so that gain, wind, hum and the microphone's colour do not count."""
    length_s = min(length_s, video.duration_s - start_s)
    if not video.has_sound or length_s < _MIN_S:
        return None
    step, rest, parts = SOUND_RATE_HZ // rate_hz, np.zeros(0, np.float32), []
    for block in video.sound_blocks(start_s, round(length_s * SOUND_RATE_HZ)):
        rest = np.concatenate([rest, block[0] + block[1]])
        whole = len(rest) // step * step
        parts.append(rest[:whole].reshape(-1, step).sum(axis=1))
        rest = rest[whole:]
    samples = np.concatenate(parts)
    if samples.std() < 1e-5:
        return None
    samples = whitened(samples, rate_hz // 2 // _BAND_HZ)
    # Loud moments are turned down, so that one knock or beep does not outweigh the rest.
    power = uniform_filter1d(np.square(samples), round(_LEVEL_S * rate_hz)).clip(0)
    return np.asarray(samples / np.sqrt(power + _LOUD * np.median(power) + 1e-3 * power.mean()))


def sound_lag(first: Array, second: Array, rate_hz: int) -> Lag | None:
    """By the waveforms. Claps and clicks are too short for that, so then by the times at which they come."""
    if lag := _waveform_lag(first, second, rate_hz):
        return lag
    lag = event_lag(_onsets(first, rate_hz), _onsets(second, rate_hz), _ONSET_RATE_HZ, _ONSET_SLACK)
    if lag is None or lag.strength < MIN_EVENTS:
        return None
    # A codec smears an onset.
    return lag._replace(seconds=lag.seconds * (abs(lag.seconds) > _ECHO_S))


def _onsets(excerpt: Array, rate_hz: int) -> Array:
    """1 where it gets loud after a quiet spell. An excerpt's power is about 1 while it is loud."""
    step = rate_hz // _ONSET_RATE_HZ
    loud = np.flatnonzero(
        np.square(excerpt[: len(excerpt) // step * step]).reshape(-1, step).mean(axis=1) > 0.5
    )
    onsets = np.zeros(len(excerpt) // step)
    onsets[loud[np.diff(loud, prepend=0) > _QUIET_STEPS]] = 1
    return onsets


def _waveform_lag(first: Array, second: Array, rate_hz: int) -> Lag | None:
    # Each sum of products is divided by its own standard deviation. Then two unrelated clicks score about 1.
    variances = correlate(np.square(first), np.square(second))
    scores = np.abs(correlate(first, second)) / np.sqrt(np.maximum(variances, 1e-4 * variances.max()))
    lag = clear_lag(scores, len(second), rate_hz, _MIN_SCORE, _MIN_RATIO, round(_ECHO_S * rate_hz))
    if lag is None or lag.strength > _SURE_SCORE:
        return lag
    shift = int(scores.argmax()) + 1 - len(second)
    own, other = first[max(shift, 0) :], second[max(-shift, 0) :]
    products = own[: len(other)] * other[: len(own)]
    span = round(_MOMENT_S * rate_hz)
    best = int(np.abs(uniform_filter1d(products, span, mode="constant")).argmax())
    products[max(best - span // 2, 0) : best + span // 2] = 0
    return lag if abs(products.sum()) > _MIN_REST_SCORE * np.linalg.norm(products) else None
