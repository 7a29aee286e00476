"""Whether the overlaps have been still for so long that a new blend would be the old one."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from wa_rectify.arrays import Array

# Gains and seams take this long to settle.
_SETTLE_S = 1.5
# What is too faint to count as a change is followed at this period.
_MAX_REST_S = 0.5
_CHANGED_LEVELS, _MAX_CHANGED_VALUES, _MAX_MEAN_CHANGE = 10, 6, 0.5


class Stillness:
    def __init__(self) -> None:
        self._images: Sequence[Array] = ()
        """As they were at the last update, so that a slow change adds up."""
        self._updated_s = self._changed_s = -math.inf

    def needs_update(self, images: Sequence[Array], now_s: float) -> bool:
        """If so, the caller must make one from these images."""
        is_same = len(images) == len(self._images) and all(map(_is_same, images, self._images))
        if not is_same or now_s < self._updated_s:
            self._changed_s = now_s
        if now_s - self._changed_s > _SETTLE_S and now_s - self._updated_s < _MAX_REST_S:
            return False
        self._images, self._updated_s = images, now_s
        return True


def _is_same(new: Array, old: Array) -> bool:
    return bool(
        new.shape == old.shape
        and np.count_nonzero(cv2.absdiff(new, old) > _CHANGED_LEVELS) <= _MAX_CHANGED_VALUES
        and np.abs(np.subtract(cv2.mean(new), cv2.mean(old))).max() < _MAX_MEAN_CHANGE
    )
