"""Whether cameras have moved between two instants, judged quickly and with no lens."""

from collections.abc import Sequence

import cv2
import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.frames.yuv import Frame, as_grey

_SIZE = 128, 96
_MIN_DETAIL = 2.0
_SAME_CORRELATION = 0.7


def detail_of(frame: Frame) -> Array:
    small = cv2.resize(as_grey(frame), _SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    return small - cv2.GaussianBlur(small, (0, 0), 2)


def has_moved(before: Sequence[Array], after: Sequence[Array]) -> bool:
    """Each has a `detail_of` for each camera. Most cameras must have lost much of their texture."""
    return bool(np.median(list(map(_changed_share, before, after))) > 0.4)


def _changed_share(before: Array, after: Array) -> float:
    first, second, both = (cv2.blur(own, (7, 7)) for own in (before * before, after * after, before * after))
    has_detail = np.minimum(first, second) > _MIN_DETAIL**2
    is_changed = both < _SAME_CORRELATION * np.sqrt(np.abs(first * second))
    return float((is_changed & has_detail).sum() / max(has_detail.sum(), 1))
