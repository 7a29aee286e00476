"""Runs the kernel on an NVIDIA GPU, through CuPy 12 or later."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import wait
from functools import cache
from typing import Any

import cupy
import numpy as np
from numpy.typing import ArrayLike

from wa_rectify.arrays import Array
from wa_rectify.io.frames.yuv import Frame
from wa_rectify.remap.arguments import KernelArguments
from wa_rectify.remap.cpu import MAX_THREADS
from wa_rectify.remap.cuda_memory import CHUNK_BYTES, PinnedBuffer, Region, offset_of, pack_regions
from wa_rectify.remap.cuda_source import OPTIONS, SOURCE
from wa_rectify.remap.sampling import ADDRESS, STEP
from wa_rectify.remap.table import CELL, RemapTable
from wa_rectify.runtime.threads import pool

_BLOCK = CELL // 2, CELL // 2


def gpu_name() -> str:
    properties = cupy.cuda.runtime.getDeviceProperties(0)
    return f"{properties['name'].decode()} (sm_{properties['major']}{properties['minor']})"


@cache
def _kernel() -> cupy.RawKernel:
    return cupy.RawKernel(SOURCE.read_text(), "draw", OPTIONS)


class CudaRemap:
    """Like the CPU's `remap`. It caches the last table and gains on the GPU, so do not change them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Two streams, so that one draws a band of the picture while the other downloads the previous band.
        with cupy.cuda.Device(0):
            self._streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
        self._frames, self._output = PinnedBuffer(), PinnedBuffer()
        self._cached: dict[int, tuple[PinnedBuffer, Array]] = {}

    def __call__(
        self, table: RemapTable, frames: Sequence[Frame | None], gains: ArrayLike, out: Frame | None = None
    ) -> Any:
        args = KernelArguments.build(table, frames, gains, out)
        # Our streams and memory are on GPU 0. The caller may have selected another GPU.
        with self._lock, cupy.cuda.Device(0):
            try:
                self._draw(args)
            except BaseException:
                # Wait for pending copies, because the buffers will be reused or freed.
                cupy.cuda.runtime.deviceSynchronize()
                raise
        return args.out

    def _draw(self, args: KernelArguments) -> None:
        table, inputs, outputs = args.table, _regions(args.planes), _regions(args.out_planes)
        self._frames.upload(inputs, self._streams[0])
        self._output.reserve(size := outputs[-1].offset + outputs[-1].size)
        sources = _on_device(args.planes, inputs, self._frames)
        planes = np.concatenate([sources, _on_device(args.out_planes, outputs, self._output)])
        arrays = table.nodes, table.weights, table.cells, args.gains, planes, args.matrices
        addresses = [np.uint64(self._upload_cached(index, array)) for index, array in enumerate(arrays)]
        self._streams[1].wait_event(self._streams[0].record())

        rows, columns = table.cells.shape
        counts = [np.int32(count) for count in (len(args.planes), rows, *args.gains.shape[1:3])]
        band_rows, copies = max(1, rows * CHUNK_BYTES // size), []
        try:
            for band, first in enumerate(range(0, rows, band_rows)):
                count = min(band_rows, rows - first)
                with self._streams[band % 2] as stream:
                    _kernel()((columns, count), _BLOCK, (*addresses, *counts, np.int32(first)))
                regions = _band_regions(args.out_planes, outputs, first * CELL, (first + count) * CELL)
                downloaded = self._output.download(regions, stream)
                copies.append(pool("copy", MAX_THREADS).submit(self._output.copy_out, regions, downloaded))
        finally:
            wait(copies)
        for copy in copies:
            copy.result()

    def _upload_cached(self, index: int, array: Array) -> int:
        buffer, uploaded = self._cached.pop(index, None) or (PinnedBuffer(), None)
        if array is not uploaded:
            packed = np.ascontiguousarray(array)
            buffer.upload([Region(packed.ctypes.data, packed.nbytes, 0)], self._streams[0])
        self._cached[index] = buffer, array
        return buffer.address


def _used_planes(planes: Array) -> list[list[int]]:
    return [plane for plane in planes.reshape(-1, 5).tolist() if plane[ADDRESS]]


def _regions(planes: Array) -> list[Region]:
    """The memory that the planes cover. A step of 3 means BGR; other planes have one byte per pixel."""
    return pack_regions(
        (address, address + (height - 1) * stride + (width - 1) * step + (3 if step == 3 else 1))
        for address, stride, step, width, height in _used_planes(planes)
    )


def _on_device(planes: Array, regions: Sequence[Region], buffer: PinnedBuffer) -> Array:
    """The same planes, at their addresses on the GPU."""
    rows = planes.reshape(-1, 5).copy()
    starts = rows[:, ADDRESS].tolist()
    rows[:, ADDRESS] = [start and buffer.address + offset_of(start, regions) for start in starts]
    return rows


def _band_regions(planes: Array, regions: Sequence[Region], top: int, bottom: int) -> list[Region]:
    """The memory of the output rows from `top` to `bottom`. Output planes are contiguous."""
    band, used = [], _used_planes(planes)
    # NV12's rows of U hold V too.
    for address, stride, _, _, height in used[:2] if used[-1][STEP] == 2 else used:
        first, last = (min(row * height // used[0][-1], height) for row in (top, bottom))
        start = address + first * stride
        band.append(Region(start, (last - first) * stride, offset_of(start, regions)))
    return band
