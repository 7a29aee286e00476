"""Frames as cameras and decoders give them. The kernel reads them as they are."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, check_image, check_size
from wa_rectify.errors import InputError

# The luma coefficients of red and blue, Kr and Kb.
BT601, BT709 = (0.299, 0.114), (0.2126, 0.0722)


@dataclass(frozen=True, eq=False)
class Yuv:
    """Each plane is a 2-D uint8 array, which may be a strided view. With no chroma, the frame is grey."""

    luma: Array
    chroma: tuple[Array, Array] | tuple[()] = ()
    """U and V, in 4:2:2 or 4:2:0."""
    standard: tuple[float, float] = BT601
    is_full_range: bool = False
    packed: Array | None = None
    """All planes in one array, if they are contiguous yuv420p as an encoder takes it."""

    @classmethod
    def for_encoder(cls, width: int, height: int) -> Yuv:
        """Uninitialised yuv420p. An odd side is made one pixel longer."""
        width, height = width + width % 2, height + height % 2
        packed = np.empty((height * 3 // 2, width), np.uint8)
        u, v = packed[height:].reshape(2, height // 2, -1)
        return cls(packed[:height], (u, v), packed=packed)

    @classmethod
    def of_nv12(cls, rows: Array) -> Yuv:
        """A view of NV12's rows of bytes: the luma, and below it half as many of U and V in turn."""
        luma, chroma = np.split(rows, [2 * len(rows) // 3])
        return cls(luma, (chroma[:, ::2], chroma[:, 1::2]))

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.luma.shape, 3

    @property
    def planes(self) -> tuple[Array, ...]:
        return self.luma, *self.chroma

    @property
    def bgr_from_yuv(self) -> Array:
        return _conversion_matrix(*self.standard, self.is_full_range)

    @property
    def has_encoder_colours(self) -> bool:
        return self.standard == BT601 and not self.is_full_range

    @property
    def chroma_step_y(self) -> int:
        return 1 if not self.chroma or len(self.chroma[0]) == len(self.luma) else 2


Frame: TypeAlias = Image | Yuv


def check_frame(frame: object, what: str) -> None:
    if not isinstance(frame, Yuv):
        check_image(frame, what)
        return
    if any(plane.dtype != np.uint8 or plane.ndim != 2 for plane in frame.planes):
        raise InputError(f"{what} has a plane that is not a uint8 array of rows. Convert it to one.")
    height, width = frame.luma.shape
    check_size(width, height, what)
    halves = {(rows, -(-width // 2)) for rows in (height, -(-height // 2))}
    shapes = {plane.shape for plane in frame.chroma}
    if len(shapes) > 1 or not shapes <= halves:
        raise InputError(f"{what} has chroma that is not 4:2:0 or 4:2:2. Convert it to BGR.")


def as_bgr(frame: Frame) -> Image:
    if not isinstance(frame, Yuv):
        return frame
    height, width = frame.luma.shape
    step_y = frame.chroma_step_y
    chroma = [cv2.resize(plane, None, fx=2, fy=step_y)[:height, :width] for plane in frame.chroma]
    planes = [frame.luma, *(chroma or [np.full_like(frame.luma, 128)] * 2)]
    return cv2.transform(cv2.merge(planes), frame.bgr_from_yuv)


def as_yuv(image: Image) -> Yuv:
    luma, v, u = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
    size = -(-image.shape[1] // 2), -(-image.shape[0] // 2)
    u, v = (cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in (u, v))
    return Yuv(luma, (u, v), is_full_range=True)


def _yuv_from_bgr(red: float, blue: float, is_full_range: bool) -> Array:
    luma = np.array([blue, 1 - red - blue, red])
    matrix = np.array([luma, ([1, 0, 0] - luma) / (2 - 2 * blue), ([0, 0, 1] - luma) / (2 - 2 * red)])
    return matrix if is_full_range else matrix * np.array([[219], [224], [224]]) / 255


ENCODER_YUV_FROM_BGR = tuple(map(tuple, _yuv_from_bgr(*BT601, is_full_range=False).tolist()))
"""Pictures for an encoder are limited-range BT.601."""


@cache
def _conversion_matrix(red: float, blue: float, is_full_range: bool) -> Array:
    matrix = np.linalg.inv(_yuv_from_bgr(red, blue, is_full_range))
    return np.column_stack([matrix, -matrix @ [0 if is_full_range else 16, 128, 128]])


def as_grey(frame: Frame) -> Array:
    return frame.luma if isinstance(frame, Yuv) else cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
