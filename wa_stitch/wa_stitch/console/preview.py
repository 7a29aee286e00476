"""One live preview."""

import math
import time
from collections import deque
from collections.abc import Callable
from statistics import median
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from wa_rectify.arrays import Image
from wa_rectify.io.files.image_file import to_jpeg
from wa_rectify.io.sources.capture import Capture

_WINDOW_S = 2.0
# Stamps that are further off than this are on another clock.
_MAX_DELAY_MS = 30_000


Box: TypeAlias = tuple[int, int, int, int]
"""Left, top, right and bottom."""


class Picture(NamedTuple):
    jpeg: bytes
    size: tuple[int, int]
    """Of the whole frame."""
    box: Box


class Preview:
    """Copies a frame only when the page has asked for one since the last."""

    def __init__(self, name: str, clock_ns: Callable[[], int]) -> None:
        self.name, self._clock_ns = name, clock_ns
        self._arrivals: deque[tuple[float, float]] = deque(maxlen=200)
        self._is_asked, self._taken_s = False, -math.inf
        self._snapshot: tuple[Image, float] | None = None

    def offer(self, capture: Capture) -> None:
        self._arrivals.append((time.monotonic(), (self._clock_ns() - capture.stamp_ns) / 1e6))
        if self._is_asked:
            self._is_asked = False
            self._snapshot = capture.image().copy(), time.monotonic()

    def is_watched(self) -> bool:
        return time.monotonic() - self._taken_s < _WINDOW_S

    def take(self, box: Box, width: int) -> Picture | None:
        """The part of the newest frame in `box`, scaled down to `width` pixels if it is wider."""
        self._taken_s = time.monotonic()
        snapshot, self._is_asked = self._snapshot, True
        if snapshot is None or time.monotonic() - snapshot[1] > _WINDOW_S:
            return None
        size = snapshot[0].shape[1], snapshot[0].shape[0]
        (left, right), (top, bottom) = np.clip([box[::2], box[1::2]], 0, [[size[0]], [size[1]]]).tolist()
        if right <= left or bottom <= top:
            left, top, (right, bottom) = 0, 0, size
        image, scale = snapshot[0][top:bottom, left:right], width / (right - left)
        if scale < 1:
            image = cv2.resize(
                image, (width, max(1, round(scale * len(image)))), interpolation=cv2.INTER_AREA
            )
        return Picture(to_jpeg(image, 85), size, (left, top, right, bottom))

    def figures(self) -> dict[str, float | None]:
        now_s = time.monotonic()
        recent = [(at_s, delay_ms) for at_s, delay_ms in self._arrivals.copy() if now_s - at_s < _WINDOW_S]
        if len(recent) < 2:
            return {"rate_hz": 0, "delay_ms": None}
        span_s, delay_ms = recent[-1][0] - recent[0][0], median(delay for _, delay in recent)
        return {
            "rate_hz": (len(recent) - 1) / max(span_s, now_s - recent[1][0]),
            "delay_ms": delay_ms if 0 <= delay_ms < _MAX_DELAY_MS else None,
        }
