"""A frame from a running camera."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cache

from wa_rectify.arrays import Image
from wa_rectify.lens import Lens


class Capture:
    """Its image is made on first use, so a frame that is dropped costs little."""

    def __init__(self, image: Callable[[], Image], stamp_ns: int = 0, lens: Lens | None = None) -> None:
        self.image = cache(image)
        self.stamp_ns = stamp_ns or time.time_ns()
        self.lens = lens
