"""A stretch of a video as small grey pictures, which is decoded only as far as it is needed."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from wa_rectify.arrays import Array, grid_points
from wa_rectify.errors import InputError
from wa_rectify.io.files.video import Video
from wa_rectify.io.sources.line_up.correlation import MIN_TICKS

_PIXELS = 160 * 120
_DETAIL_SCALE = 3
_GRID = 8, 6
_WINDOW = 15, 15
_MAX_DRIFT_PX = 0.1
_MAX_GAP_S = 5.0


class Thumbnails:
    """They are as stored, and not turned upright."""

    def __init__(self, video: Video, start_s: float, rate_hz: float) -> None:
        self.rate_hz = rate_hz
        self.times_s: list[float] = []
        self.pictures: list[Array] = []
        self.flows: list[Array] = []
        """How `points` move from each picture to the next. NaN where there is no texture."""
        self.points: Array = np.zeros(0)
        self.detail: Array = np.zeros(0)
        """The first picture, large enough to find features in."""
        self._pictures = self._decode(video, start_s)

    def read_until(self, length_s: float) -> "Thumbnails":
        while not self.times_s or self.times_s[-1] < length_s:
            if (timed := self._next()) is None:
                break
            if timed[0] > length_s + _MAX_GAP_S:
                self._pictures = iter(())
                break
            if self.pictures:
                self.flows.append(self._flow(self.pictures[-1], timed[1]))
            self.times_s.append(timed[0])
            self.pictures.append(timed[1])
        return self

    @property
    def ticks_s(self) -> Array:
        """Even times, at the rate that all cameras share."""
        return np.arange(0, self.times_s[-1] + 0.25 / self.rate_hz if self.times_s else 0, 1 / self.rate_hz)

    @property
    def is_long_enough(self) -> bool:
        return min(len(self.ticks_s), len(self.flows)) > MIN_TICKS + 1

    @property
    def is_still(self) -> bool:
        """Whether the camera is fixed. Things may move in front of it."""
        if not self.is_long_enough:
            return False
        speeds_px = np.linalg.norm(self.flows, axis=2)
        return bool(np.count_nonzero(speeds_px > _MAX_DRIFT_PX) <= np.isfinite(speeds_px).sum() / 2)

    def at_ticks(self) -> Array:
        """The nearest picture to each tick."""
        nearest = np.interp(self.ticks_s, self.times_s, np.arange(len(self.times_s))).round().astype(int)
        return np.array(self.pictures)[nearest]

    def _next(self) -> tuple[float, Array] | None:
        try:
            return next(self._pictures, None)
        except InputError:  # Damage is reported by whatever needs that part of the video.
            return None

    def _decode(self, video: Video, start_s: float) -> Iterator[tuple[float, Array]]:
        scaler, size, next_s = VideoReformatter(), None, start_s - 0.5 / float(video.rate)
        for seconds, frame in video.timed_frames(start_s):
            if seconds < next_s:
                continue
            next_s = seconds + 0.6 / self.rate_hz
            if size is None:
                scale = math.sqrt(_PIXELS / (frame.width * frame.height))
                size = max(round(scale * frame.width), 32), max(round(scale * frame.height), 32)
                large = _DETAIL_SCALE * size[0], _DETAIL_SCALE * size[1]
                self.detail = frame.reformat(*large, "gray", interpolation="AREA").to_ndarray()
                self.points = grid_points(
                    *(np.linspace(10, side - 11, n) for side, n in zip(size, _GRID, strict=True))
                )
            yield (
                seconds - start_s,
                scaler.reformat(frame, *size, "gray", interpolation="AREA").to_ndarray().copy(),
            )

    def _flow(self, earlier: Array, later: Array) -> Array:
        points = self.points.astype(np.float32)
        # Optical flow would take a change of exposure for motion.
        later = cv2.convertScaleAbs(later, alpha=cv2.mean(earlier)[0] / max(cv2.mean(later)[0], 1))
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            earlier, later, points, points.copy(), winSize=_WINDOW, maxLevel=2
        )
        return np.where(found, moved - points, np.nan)
