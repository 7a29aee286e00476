"""A frame from a running camera, with its time."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from wa_rectify.arrays import Image
from wa_rectify.io.frames.yuv import Frame, as_bgr

if TYPE_CHECKING:
    import av


class Capture:
    """The frame is made on first use, so one that is dropped costs little."""

    def __init__(self, frame: Callable[[], Frame], stamp_ns: int | None = None) -> None:
        """With no stamp it takes the present. A stamp of 0 says that the time is unknown."""
        self.frame = cache(frame)
        self.stamp_ns = time.time_ns() if stamp_ns is None else stamp_ns
        self.pixel_aspect: float | None = None
        """From the stream's tag, if it says that the pixels are not square."""
        self.sound: Sequence[av.AudioFrame] = ()
        """What the camera has heard since its previous capture."""

    @classmethod
    def of(cls, frame: Frame, stamp_ns: int | None = None) -> Capture:
        return cls(lambda: frame, stamp_ns)

    @property
    def size(self) -> tuple[int, int]:
        height, width = self.frame().shape[:2]
        return width, height

    def image(self) -> Image:
        return as_bgr(self.frame())
