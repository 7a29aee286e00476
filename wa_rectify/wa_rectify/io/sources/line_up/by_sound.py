"""The lag between two recordings of one sound, by generalized cross-correlation."""

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.files.sound import SOUND_RATE_HZ
from wa_rectify.io.files.video import Video
from wa_rectify.io.sources.line_up.correlation import Lag, clear_lag, correlate, whitened

_RATE_HZ = 4000
_BANDS = 200
_MIN_S = 0.5
# Unrelated sound scores up to about 5.5 in five minutes. A beat or a beep has rival peaks.
_MIN_SCORE, _MIN_RATIO = 8.0, 1.5
# Early echoes, and sounds from other directions, make peaks this near to the true one.
_ECHO_S = 0.04


def sound_excerpt(video: Video, start_s: float, length_s: float) -> Array | None:
    """Mono and whitened, so that gain, wind, hum and the microphone's colour do not count."""
    length_s = min(length_s, video.duration_s - start_s)
    if not video.has_sound or length_s < _MIN_S:
        return None
    step, rest, parts = SOUND_RATE_HZ // _RATE_HZ, np.zeros(0, np.float32), []
    for block in video.sound_blocks(start_s, round(length_s * SOUND_RATE_HZ)):
        rest = np.concatenate([rest, block[0] + block[1]])
        whole = len(rest) // step * step
        parts.append(rest[:whole].reshape(-1, step).sum(axis=1))
        rest = rest[whole:]
    samples = np.concatenate(parts)
    return whitened(samples, _BANDS) if samples.std() > 1e-5 else None


def sound_lag(first: Array, second: Array) -> Lag | None:
    # Each sum of products is divided by its own standard deviation. Then two unrelated clicks score about 1.
    variances = correlate(np.square(first), np.square(second))
    scores = np.abs(correlate(first, second)) / np.sqrt(np.maximum(variances, 1e-4 * variances.max()))
    return clear_lag(scores, len(second), _RATE_HZ, _MIN_SCORE, _MIN_RATIO, round(_ECHO_S * _RATE_HZ))
