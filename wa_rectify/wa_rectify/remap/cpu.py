"""Runs the kernel on the CPU's cores."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from wa_rectify.io.frames.yuv import Frame
from wa_rectify.remap import kernel, yuv_kernel
from wa_rectify.remap.arguments import KernelArguments
from wa_rectify.remap.sampling import SCRATCH_BYTES
from wa_rectify.remap.table import RemapTable
from wa_rectify.runtime.threads import pool

# Waking a thread costs about as much as drawing this many pixels. Over 8 threads, memory is the limit.
_PIXELS_PER_THREAD = 100_000
MAX_THREADS = min(cv2.getNumberOfCPUs(), 8)


def remap(
    table: RemapTable, frames: Sequence[Frame | None], gains: ArrayLike, out: Frame | None = None
) -> Any:
    """Draws `frames` through `table`. `KernelArguments.build` describes the arguments."""
    arguments, next_row = KernelArguments.build(table, frames, gains, out), np.zeros(1, np.int64)
    chosen = yuv_kernel if arguments.stays_in_yuv else kernel

    def draw() -> None:
        chosen.draw(*arguments.arrays, next_row, np.empty(SCRATCH_BYTES, np.uint8))

    threads = min(MAX_THREADS, table.size[0] * table.size[1] // _PIXELS_PER_THREAD)
    futures = [pool("remap", MAX_THREADS - 1).submit(draw) for _ in range(threads - 1)]
    draw()
    for future in futures:
        if not future.cancel():
            future.result()
    return arguments.out
