"""Keeps a camera's sound in step with paced video, though it comes in bursts, drifts or stops."""

import math
from collections import deque
from collections.abc import Iterable
from statistics import median

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.codecs.muxer import Sound
from wa_rectify.io.files.sound import SOUND_RATE_HZ
from wa_rectify.io.sinks.microphone import Heard

# In samples. Each correction can be heard, so an error too small to see is left.
_TOLERANCE = SOUND_RATE_HZ * 30 // 1000
# Sound counts as stopped when it is this much overdue.
_PATIENCE = SOUND_RATE_HZ // 2
# Sound can arrive late, but never early. So it is behind only if all of it was, for this long.
_WINDOW = SOUND_RATE_HZ
# A picture goes out up to a frame from its slot's time, so the video's clock is a median of this many.
_PICTURES = 30


class SoundPacer:
    """Sound plays with no gap while it fits the picture. Otherwise it is trimmed, or padded with silence."""

    def __init__(self, rate_hz: float, lead: int = 0) -> None:
        """It gives up to `lead` samples from beyond each slot's end, if it has them or is silent."""
        self._rate_hz, self._lead = rate_hz, lead
        self._origins_s: deque[float] = deque(maxlen=_PICTURES)
        self._start, self._waiting = 0, _silence(0)
        self._lags: deque[tuple[int, int]] = deque()
        self._overdue_at = -math.inf

    def note_picture(self, slot: int, filmed_s: float) -> None:
        """For each new picture, before `take`."""
        self._origins_s.append(filmed_s - slot / self._rate_hz)

    def take(self, slot: int, heard: Iterable[Heard]) -> Sound:
        """Sound is given as soon as it comes, so it trails the video, whose pictures never wait for it."""
        slot_end = round((slot + 1) * SOUND_RATE_HZ / self._rate_hz)
        for end_s, samples in heard:
            end = round((end_s - median(self._origins_s)) * SOUND_RATE_HZ)
            self._place(end, samples)
        count = slot_end + self._lead - self._start
        if slot_end > self._overdue_at:
            self._lags.clear()
            self._waiting = np.hstack([self._waiting, _silence(count - self._waiting.shape[1])])
        sound = Sound(self._start, self._waiting[:, :count])
        self._start, self._waiting = self._start + sound.samples.shape[1], self._waiting[:, count:]
        return sound

    def _place(self, end: int, samples: Array) -> None:
        """`end` is where it would end, had it come with no delay."""
        length = samples.shape[1]
        lag = end - (self._start + self._waiting.shape[1] + length)
        # A slow camera brings its sound in long pieces, and is waited for that much longer.
        self._overdue_at = end + min(length, 4 * _PATIENCE) + _PATIENCE
        shift = lag if lag < 0 or not self._lags else self._steady_lag(end, lag)
        if abs(shift) > _TOLERANCE or not self._lags:
            self._lags = deque([(end, 0)])
        else:
            shift = 0
            if lag < 0:
                self._lags = deque([(end, lag)])
        # A cut is made in the oldest sound that waits, since that is as far out of step as the newest.
        self._waiting = np.hstack([self._waiting, _silence(shift), samples])[:, max(-shift, 0) :]

    def _steady_lag(self, end: int, lag: int) -> int:
        self._lags.append((end, lag))
        while self._lags[0][0] < end - _WINDOW:
            self._lags.popleft()
        return min(lag for _, lag in self._lags)


def _silence(count: int) -> Array:
    return np.zeros((2, max(count, 0)), np.float32)
