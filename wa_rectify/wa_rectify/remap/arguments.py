"""The arguments for drawing one picture: checked, and in the form that both kernels read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from wa_rectify.arrays import Array, check_image
from wa_rectify.errors import InputError
from wa_rectify.io.frames.yuv import Frame, Yuv, as_bgr, check_frame
from wa_rectify.remap.table import RemapTable

_NO_PLANE = (0, 0, 0, 0, 0)
# The CPU kernel reads eight bytes at a time, which a narrower plane may not have.
_MIN_PLANE_SIDE = 8


@dataclass(frozen=True)
class KernelArguments:
    table: RemapTable
    gains: Array
    """float32 (cameras, rows, columns, 3), at cell corners. The last row and column repeat to the edge."""
    planes: Array
    """int64 (cameras, 3, 5): the address, row stride, pixel step, width and height of each plane."""
    matrices: Array
    """float32 (cameras, 3, 4): BGR from YUV."""
    out_planes: Array
    out: Frame
    frames: Sequence[Frame]
    """Keeps alive the memory that `planes` points to."""

    @classmethod
    def build(
        cls, table: RemapTable, frames: Sequence[Frame | None], gains: ArrayLike, out: Frame | None
    ) -> KernelArguments:
        """`out` is an image, a `Yuv.for_encoder` or `Yuv.of_nv12`, or None for a new image.

        A missing frame is black. `gains` are blue, green and red: for each camera, or for each camera at the
        corners of the cells.
        """
        width, height = table.size
        if out is None:
            out = np.empty((height, width, 3), np.uint8)
        else:
            _check_output(out, width, height, frames)
        readable = [
            _black(size) if frame is None else _addressable(frame, size)
            for frame, size in zip(frames, table.frame_sizes, strict=True)
        ]
        matrices = np.zeros((len(readable), 3, 4), np.float32)
        for matrix, frame in zip(matrices, readable, strict=True):
            if isinstance(frame, Yuv):
                matrix[:] = frame.bgr_from_yuv
        corners = np.ascontiguousarray(gains, np.float32)
        corners = corners if corners.ndim == 4 else corners.reshape(len(readable), 1, 1, 3)
        planes = np.array(list(map(_describe_planes, readable)), np.int64)
        return cls(table, corners, planes, matrices, np.array(_describe_planes(out), np.int64), out, readable)

    @property
    def stays_in_yuv(self) -> bool:
        return all(isinstance(frame, Yuv) for frame in (self.out, *self.frames))

    @property
    def arrays(self) -> tuple[Array, ...]:
        """In the order of the CPU kernel's parameters."""
        table = self.table.nodes, self.table.weights, self.table.cells
        return *table, self.gains, self.planes, self.matrices, self.out_planes


@lru_cache(maxsize=16)
def _black(size: tuple[int, int]) -> Frame:
    return _addressable(Yuv(np.zeros(size[::-1], np.uint8), is_full_range=True), size)


def _planes(frame: Frame) -> tuple[Array, ...]:
    return frame.planes if isinstance(frame, Yuv) else (frame,)


def _describe_planes(frame: Frame) -> list[tuple[int, ...]]:
    rows = [(plane.ctypes.data, *plane.strides[:2], *plane.shape[1::-1]) for plane in _planes(frame)]
    return rows + [_NO_PLANE] * (3 - len(rows))


def _addressable(frame: Frame, size: tuple[int, int]) -> Frame:
    """The frame itself if the kernel can address it, padded rows included, or else a packed copy."""
    check_frame(frame, "The frame")
    height, width = frame.shape[:2]
    if (width, height) != size:
        raise InputError(f"The frame is {width}×{height}, but its lens is for {size[0]}×{size[1]}.")
    if isinstance(frame, Yuv):
        is_usable = len({plane.strides for plane in frame.chroma}) < 2 and all(
            plane.strides[1] in (1, 2, 4) and min(plane.shape) >= _MIN_PLANE_SIDE for plane in _planes(frame)
        )
    else:
        is_usable = frame.strides[1:] == (3, 1)
    if is_usable and all(p.strides[1] * p.shape[1] <= p.strides[0] < 2**31 / height for p in _planes(frame)):
        return frame
    return np.ascontiguousarray(as_bgr(frame))


def _is_drawable(out: Yuv) -> bool:
    if out.packed is not None:
        return True
    check_frame(out, "out")
    width = out.shape[1]
    return (
        [plane.strides for plane in out.planes] == [(width, 1), (width, 2), (width, 2)]
        and out.chroma_step_y == 2
        and out.planes[2].ctypes.data == out.planes[1].ctypes.data + 1
        and all(plane.flags.writeable for plane in out.planes)
        and out.has_encoder_colours
    )


def _check_output(out: Frame, width: int, height: int, frames: Sequence[Frame | None]) -> None:
    if isinstance(out, Yuv):
        if out.shape[:2] != (height + height % 2, width + width % 2) or not _is_drawable(out):
            raise InputError(
                f"out must be made by Yuv.for_encoder({width}, {height}), or be NV12 of that size."
            )
    else:
        check_image(out, "out")
        if out.shape[:2] != (height, width) or not (out.flags.c_contiguous and out.flags.writeable):
            raise InputError(f"out must be a writable, contiguous array of shape ({height}, {width}, 3).")
    if any(frame is not None and np.may_share_memory(_planes(out)[0], _planes(frame)[0]) for frame in frames):
        raise InputError("out shares memory with a frame. Draw into a separate array.")
