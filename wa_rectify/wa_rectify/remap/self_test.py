"""Small pictures that use every feature of the kernels, to check one kernel against the other."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from wa_rectify.io.frames.yuv import BT709, Frame, Yuv
from wa_rectify.remap.cpu import remap
from wa_rectify.remap.table import Layer, RemapTable, node_points

_SIZE, _FRAME_SIZE = (203, 117), (96, 80)


def mismatch_fraction(other: Callable[..., Any], seed: int = 0) -> float:
    """The fraction of bytes in which `other` differs from the CPU's `remap` by more than one level."""
    random = np.random.default_rng(seed)
    bgr = cv2.GaussianBlur(random.integers(0, 256, (*_FRAME_SIZE[::-1], 3), np.uint8), (0, 0), 0.7)
    bgr[:20, :20] = 255
    chroma = bgr[::2, ::2, 1].copy(), bgr[::2, ::2, 2].copy()
    yuv = Yuv(bgr[..., 0].copy(), chroma, BT709)
    frames: list[Frame] = [bgr, yuv]
    table = RemapTable.build(_SIZE, [_layer(left, random) for left in (10, 90)])
    gains = random.uniform(0.6, 1.4, (2, *np.add(table.cells.shape, 1), 3))

    def draw_with(function: Callable[..., Any]) -> Any:
        planes = [
            function(table, given, gains, Yuv.for_encoder(*_SIZE)).packed for given in (frames, [yuv] * 2)
        ]
        return np.concatenate([picture.ravel() for picture in (function(table, frames, gains), *planes)])

    return float(np.mean(cv2.absdiff(draw_with(other), draw_with(remap)) > 1))


def _layer(left: float, random: np.random.Generator) -> Layer:
    points = node_points(*_SIZE)
    source = (points - [left, 8]) * 0.85 + 3 * np.sin(points[..., ::-1] / random.uniform(20, 40, 2))
    reach = 58 - np.hypot(*(source - np.divide(_FRAME_SIZE, 2)).transpose(2, 0, 1))
    return Layer(_FRAME_SIZE, source, np.clip(reach / 30, 0, 1), reach)
