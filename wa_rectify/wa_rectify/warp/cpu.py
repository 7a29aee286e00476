"""Runs the kernel on this machine's cores."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from wa_rectify.arrays import Image, check_image
from wa_rectify.errors import InputError
from wa_rectify.warp import kernel
from wa_rectify.warp.table import Table

# Waking a thread costs about as much as drawing this many pixels. Past eight, memory sets the pace.
_PIXELS_PER_THREAD = 100_000
_MAX_THREADS = min(cv2.getNumberOfCPUs(), 8)


def warp(table: Table, frames: Sequence[Image | None], gains: ArrayLike, out: Image | None = None) -> Image:
    """Draw `frames` through `table`, with a blue, green and red gain for each. A missing frame is black."""
    width, height = table.size
    if out is None:
        out = np.empty((height, width, 3), np.uint8)
    else:
        _check_output(out, table, frames)
    readable = [
        _black(size) if frame is None else _readable(frame, size)
        for frame, size in zip(frames, table.frame_sizes, strict=True)
    ]
    levels = np.clip(np.rint(np.multiply(gains, kernel.UNIT_GAIN)), 0, 0xFFFF).astype(int).tolist()
    rows = [
        (frame.ctypes.data, frame.strides[0], frame.shape[1], frame.shape[0], red << 16 | blue, green)
        for frame, (blue, green, red) in zip(readable, levels, strict=True)
    ]
    job = (table.nodes, table.cells, np.array(rows, np.int64), out, np.zeros(1, np.int64))

    def draw(_keep_alive: object) -> None:
        kernel.draw(*job, np.empty(kernel.SCRATCH_BYTES, np.uint8))

    threads = min(_MAX_THREADS, width * height // _PIXELS_PER_THREAD)
    helpers = [_pool(os.getpid()).submit(draw, readable) for _ in range(threads - 1)]
    draw(readable)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return out


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One for each process, because a fork inherits a pool without its threads."""
    return ThreadPoolExecutor(_MAX_THREADS - 1, thread_name_prefix="warp")


@lru_cache(maxsize=16)
def _black(size: tuple[int, int]) -> Image:
    return np.zeros((size[1], size[0], 3), np.uint8)


def _readable(frame: Image, size: tuple[int, int]) -> Image:
    """The frame itself if the kernel can address it, padded rows included, or else a packed copy."""
    check_image(frame, "The frame")
    height, width = frame.shape[:2]
    if (width, height) != size:
        raise InputError(f"The frame is {width}×{height}, but its lens is for {size[0]}×{size[1]}.")
    if frame.strides[1:] == (3, 1) and 3 * width <= frame.strides[0] < 2**31 / height:
        return frame
    return np.ascontiguousarray(frame)


def _check_output(out: Image, table: Table, frames: Sequence[Image | None]) -> None:
    check_image(out, "out")
    width, height = table.size
    if out.shape[:2] != (height, width) or not (out.flags.c_contiguous and out.flags.writeable):
        raise InputError(f"out must be a writable, contiguous array of shape ({height}, {width}, 3).")
    if any(frame is not None and np.may_share_memory(out, frame) for frame in frames):
        raise InputError("out shares memory with a frame. Draw into a separate array.")
