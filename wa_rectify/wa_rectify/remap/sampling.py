"""What both CPU kernels do in a cell: follow the table, read the planes of a frame, and weigh the cameras.

Each stage is a short loop over the cell's lines, so the CPU can overlap its iterations. They pass their
results through a scratch area that fits the L1 cache.
"""

from typing import Any

import numpy as np
from numba import float32, njit, uint16, uint32, uint64

from wa_rectify.arrays import Array
from wa_rectify.remap import simd
from wa_rectify.remap.simd import LANES, convert, maximum, minimum, multiply_high
from wa_rectify.remap.table import CELL, NODE_STEP, REACH, X, Y

# The columns of `planes`, which has three rows for each camera: BGR alone, luma alone, or Y, U and V.
ADDRESS, STRIDE, STEP, WIDTH, HEIGHT = range(5)

# The bytes of a line of 32-bit and of 16-bit lanes. Each part of the scratch has room for a cell of either.
WIDE, NARROW = 4 * LANES, 2 * LANES
PART = CELL * WIDE
OFFSETS, RIGHT, DOWN, LUMA, U, V, PIXELS, SUMS = range(0, 8 * PART, PART)
SCRATCH_BYTES = SUMS + 4 * PART + WIDE

# A cell reads more rows than the hardware prefetcher tracks, so we prefetch a few cells ahead.
PREFETCH = 5 * CELL
# No reference counting (`_nrt`), because threads would contend for the counts at every call.
inline = njit(forceinline=True, _nrt=False)


@inline
def aligned_scratch(memory: Array) -> Any:
    return (np.int64(memory.ctypes.data) + WIDE) & -WIDE


@inline
def curves(field: Array, row: int, column: int, xs: Any) -> Any:
    """For each of a cell's pixel columns `xs`, the quadratic that interpolates `field` from top to bottom."""
    top, middle = _along_row(field[2 * row], column, xs), _along_row(field[2 * row + 1], column, xs)
    return _quadratic(top, middle, _along_row(field[2 * row + 2], column, xs))


@inline
def source_curves(nodes: Array, row: int, column: int, xs: Any) -> Any:
    return curves(nodes[..., X], row, column, xs), curves(nodes[..., Y], row, column, xs)


@inline
def _along_row(nodes: Array, column: int, xs: Any) -> Any:
    return evaluate(_quadratic(nodes[2 * column], nodes[2 * column + 1], nodes[2 * column + 2]), xs)


@inline
def _quadratic(start: Any, middle: Any, end: Any) -> Any:
    curvature = ((end - middle) - (middle - start)) * float32(0.5 / NODE_STEP**2)
    return start, (middle - start) * float32(1 / NODE_STEP) - curvature * float32(NODE_STEP), curvature


@inline
def evaluate(curve: Any, position: Any) -> Any:
    return (curve[2] * position + curve[1]) * position + curve[0]


@inline
def in_fixed_point(source: Any, plane: Array, luma: Array) -> Any:
    """Source curves in 256ths of a pixel of `plane`, which may have half the columns or rows of `luma`."""
    across = float32(256 if plane[WIDTH] == luma[WIDTH] else 128)
    down = float32(256 if plane[HEIGHT] == luma[HEIGHT] else 128)
    return _rescaled(source[0], across), _rescaled(source[1], down)


@inline
def _rescaled(curve: Any, factor: Any) -> Any:
    return curve[0] * factor + (factor * float32(0.5) - float32(127.5)), curve[1] * factor, curve[2] * factor


@inline
def layout(plane: Array) -> Any:
    """Read once for a cell, since the compiler must assume that any store could change `plane`."""
    last_x, last_y = float32((plane[WIDTH] - 1) * 256 - 1), float32((plane[HEIGHT] - 1) * 256 - 1)
    return last_x, last_y, plane[STRIDE], plane[STEP]


@inline
def clamp(values: Any, highest: Any) -> Any:
    """For values that are then rounded down. With a bound of exactly zero, x86 would get two instructions."""
    return minimum(maximum(values, 0.5), highest)


@inline
def locate(layout: Any, fixed_point: Any, position: Any, line: int, scratch: int) -> Any:
    """Stores a line's offsets, and gives its bilinear fractions. Clamping keeps even NaN inside."""
    x = convert(clamp(evaluate(fixed_point[0], position), layout[0]), uint32)
    y = convert(clamp(evaluate(fixed_point[1], position), layout[1]), uint32)
    simd.store(scratch + OFFSETS + line * WIDE, (y >> 8) * layout[2] + (x >> 8) * layout[3])
    return x & 255, y & 255


@inline
def locate_in_plane(layout: Any, fixed_point: Any, position: Any, line: int, scratch: int) -> None:
    right, down = locate(layout, fixed_point, position, line, scratch)
    simd.store(scratch + RIGHT + line * NARROW, convert(right, uint16))
    simd.store(scratch + DOWN + line * NARROW, convert(down, uint16) << 8)


@inline
def prefetch_along(address: int, offsets: int) -> None:
    """Follows each half of a line, which may run through the frame in any direction, a few cells on."""
    for half in (offsets, offsets + WIDE // 2):
        first, last = _offset(half), _offset(half + WIDE // 2 - 4)
        simd.prefetch(address + first + 8 * (last - first))


@inline
def _offset(address: int) -> Any:
    return np.int64(simd.first_lane(simd.load_half(address, uint32)))


@inline
def read_plane(plane: Array, lines: int, target: int, scratch: int) -> None:
    """Stores the levels of the located lines, in 8.8 fixed point."""
    address, stride, step = plane[ADDRESS], plane[STRIDE], plane[STEP]
    for line in range(lines):
        offsets, at = scratch + OFFSETS + line * WIDE, scratch + line * NARROW
        prefetch_along(address + stride, offsets)
        if step == 1:
            upper, lower = (
                simd.gather(address, offsets, uint16),
                simd.gather(address + stride, offsets, uint16),
            )
            corners = upper & 255, upper >> 8, lower & 255, lower >> 8
        else:
            # The lower read starts early, to stay inside the frame.
            above = simd.gather(address, offsets, uint64)
            below = simd.gather(address + stride + step - 7, offsets, uint64)
            corners = _byte(above, 0), _byte(above, step), _byte(below, 7 - step), _byte(below, 7)
        right, down = simd.load(at + RIGHT, uint16), simd.load(at + DOWN, uint16)
        simd.store(at + target, bilinear(corners, right, down))


@inline
def read_chroma(planes: Array, lines: int, scratch: int) -> None:
    address, stride = planes[1, ADDRESS], planes[1, STRIDE]
    if not address:
        for at in range(scratch, scratch + lines * NARROW, NARROW):
            simd.store(at + U, simd.broadcast(uint16(128 << 8)))
            simd.store(at + V, simd.broadcast(uint16(128 << 8)))
    elif planes[1, STEP] == 2 and planes[2, ADDRESS] == address + 1:
        # NV12: one read holds U and V of two pixels.
        for line in range(lines):
            offsets, at = scratch + OFFSETS + line * WIDE, scratch + line * NARROW
            prefetch_along(address + stride, offsets)
            upper, lower = (
                simd.gather(address, offsets, uint32),
                simd.gather(address + stride, offsets, uint32),
            )
            pairs = _halves(upper) + _halves(lower)
            right, down = simd.load(at + RIGHT, uint16), simd.load(at + DOWN, uint16)
            us = pairs[0] & 255, pairs[1] & 255, pairs[2] & 255, pairs[3] & 255
            vs = pairs[0] >> 8, pairs[1] >> 8, pairs[2] >> 8, pairs[3] >> 8
            simd.store(at + U, bilinear(us, right, down))
            simd.store(at + V, bilinear(vs, right, down))
    else:
        read_plane(planes[1], lines, U, scratch)
        read_plane(planes[2], lines, V, scratch)


@inline
def _halves(words: Any) -> Any:
    return convert(words & 0xFFFF, uint16), convert(words >> 16, uint16)


@inline
def _byte(words: Any, index: int) -> Any:
    return convert((words >> 8 * index) & 255, uint16)


@inline
def bilinear(corners: Any, right: Any, down: Any) -> Any:
    """In 16-bit lanes, from bytes to 8.8 fixed point. `right` is in 256ths, and `down` in 65536ths."""
    upper = (corners[0] << 8) + (corners[1] - corners[0]) * right
    lower = (corners[2] << 8) + (corners[3] - corners[2]) * right
    return upper - multiply_high(upper, down) + multiply_high(lower, down)


@inline
def levels(address: int) -> Any:
    """A line of 16-bit lanes, as floats."""
    return convert(simd.load(address, uint16), float32)


@inline
def gain_ramp(corners: Array, row: int, column: int, channel: int, xs: Any) -> Any:
    """The gain at the top of the pixel columns `xs`, and its step per line.

    The grid's last row and column repeat to the edge, so a 1×1 grid is a uniform gain.
    """
    last_row, last_column = len(corners) - 1, corners.shape[1] - 1
    above, below = corners[min(row, last_row)], corners[min(row + 1, last_row)]
    left, right = min(column, last_column), min(column + 1, last_column)
    fraction = xs * (1 / CELL)
    top = fraction * (above[right, channel] - above[left, channel]) + above[left, channel]
    bottom = fraction * (below[right, channel] - below[left, channel]) + below[left, channel]
    return top, (bottom - top) * (1 / CELL)


@inline
def blend_curves(nodes: Array, weights: Array, row: int, column: int, xs: Any) -> Any:
    return curves(weights, row, column, xs), curves(nodes[..., REACH], row, column, xs)


@inline
def weight_at(plane: Array, source: Any, blend: Any, position: Any) -> Any:
    """Zero outside the frame and never inside, so that a camera fills pixels that no other camera sees."""
    x, y = evaluate(source[0], position) + 0.5, evaluate(source[1], position) + 0.5
    margin = minimum(minimum(x, plane[WIDTH] - x), minimum(y, plane[HEIGHT] - y))
    margin = minimum(margin, evaluate(blend[1], position))
    return simd.unless_negative(maximum(evaluate(blend[0], position), 1e-6), margin)


@inline
def clear_sums(parts: int, scratch: int) -> None:
    for address in range(scratch + SUMS, scratch + SUMS + parts * PART, WIDE):
        simd.store(address, simd.broadcast(float32(0)))


@inline
def add(address: int, vector: Any) -> None:
    simd.store(address, simd.load(address, float32) + vector)


@inline
def inverse_weight(address: int) -> Any:
    return 1 / maximum(simd.load(address, float32), 1e-20)


@inline
def paired(line: int) -> int:
    """Where a line of luma lies in the scratch, and the reverse. In the order 0, 2, 1, 3, two lines read as
    32-bit lanes hold the upper or the lower halves of sixteen 2×2 blocks."""
    return (line & -4) | (line & 1) << 1 | (line >> 1) & 1


@inline
def write_planes(out: Array, row: int, column: int, scratch: int) -> None:
    """Writes a cell of planar or NV12 4:2:0 from the low bytes of LUMA, U and V."""
    count, lines = min(CELL, out[0, WIDTH] - column * CELL), min(CELL, out[0, HEIGHT] - row * CELL)
    stride = out[0, STRIDE]
    address = out[0, ADDRESS] + row * CELL * stride + column * CELL
    for line in range(lines):
        simd.prefetch(address + line * stride + PREFETCH)
        luma = simd.load(scratch + LUMA + paired(line) * NARROW, uint16)
        simd.store_bytes(address + line * stride, luma, count, 1, 2)
    stride, step, us, vs = out[1, STRIDE], out[1, STEP], out[1, ADDRESS], out[2, ADDRESS]
    for line in range(lines // 2):
        at, offset = (
            scratch + line * NARROW // 2,
            (row * CELL // 2 + line) * stride + column * CELL // 2 * step,
        )
        u, v = simd.load_half(at + U, uint16), simd.load_half(at + V, uint16)
        simd.prefetch(us + offset + PREFETCH)
        if step == 1:
            simd.prefetch(vs + offset + PREFETCH)
            simd.store_bytes(us + offset, u, count // 2, 1, 2)
            simd.store_bytes(vs + offset, v, count // 2, 1, 2)
        else:
            simd.store_bytes(us + offset, u | (v << 8), count // 2, 2, 2)
