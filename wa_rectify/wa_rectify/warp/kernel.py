"""The CPU kernel: one pass of bilinear reads through a table, a row of a cell at a time."""

from typing import Any

import numpy as np
from numba import float32, njit, uint16, uint32

from wa_rectify.arrays import Array
from wa_rectify.warp import simd
from wa_rectify.warp.simd import LANES, at_least, at_most, convert, multiply_high, reinterpret
from wa_rectify.warp.table import BLENDED, CELL, NODE_STEP, REACH, WEIGHT, X, Y

# The columns of `frames`, which has a row for each camera.
ADDRESS, STRIDE, WIDTH, HEIGHT, GAIN_BLUE_RED, GAIN_GREEN = range(6)
UNIT_GAIN = 1 << 12
SUMS_SHAPE = (CELL, 4, LANES)
"""Each thread's float32 scratch: for each row of a cell, the weighted blue, green and red, and the weight."""

_VECTOR_BYTES = 4 * LANES
_EVEN_BYTES = 0x00FF00FF
# Without reference counts, which two threads would fight over at every call.
_inline = njit(forceinline=True, _nrt=False)


@njit(nogil=True, cache=True, _nrt=False)
def draw(nodes: Array, cells: Array, frames: Array, out: Array, next_strip: Array, sums: Array) -> None:
    """Draw strips of cells until none is left. Threads share `next_strip`, so a slow one just draws fewer."""
    height, width = out.shape[:2]
    stride = out.strides[0]
    while True:
        row = simd.take_next(next_strip.ctypes.data)
        if row >= len(cells):
            return
        lines = min(CELL, height - row * CELL)
        for column in range(cells.shape[1]):
            address = np.int64(out.ctypes.data) + row * CELL * stride + column * CELL * 3
            target = (address, stride, lines, min(CELL, width - column * CELL))
            cell = cells[row, column]
            if cell & BLENDED:
                _draw_blended(nodes, frames, cell, row, column, target, sums)
            else:
                _draw_alone(nodes[cell], frames[cell], row, column, target)


@_inline
def _draw_alone(nodes: Array, frame: Array, row: int, column: int, target: Any) -> None:
    address, stride, lines, count = target
    xs, ys = _curves(nodes, row, column, X), _curves(nodes, row, column, Y)
    source = _unpack(frame)
    for line in range(lines):
        simd.store_pixels(address + line * stride, _sample(source, _at(xs, line), _at(ys, line)), count)


@_inline
def _draw_blended(
    nodes: Array, frames: Array, cell: int, row: int, column: int, target: Any, sums: Array
) -> None:
    address, stride, lines, count = target
    sums[:] = 0
    for camera in range(len(frames)):
        if cell >> camera & 1:
            _add_layer(nodes[camera], frames[camera], row, column, lines, sums)
    for line in range(lines):
        at = np.int64(sums[line].ctypes.data)
        scale = 1 / at_least(simd.load(at + 3 * _VECTOR_BYTES), 1e-20)
        pixels = simd.repeat(uint32(0))
        for channel in range(3):
            level = convert(simd.load(at + channel * _VECTOR_BYTES) * scale + 0.5, uint32)
            pixels = pixels | (level << 8 * channel)
        simd.store_pixels(address + line * stride, pixels, count)


@_inline
def _add_layer(nodes: Array, frame: Array, row: int, column: int, lines: int, sums: Array) -> None:
    xs, ys = _curves(nodes, row, column, X), _curves(nodes, row, column, Y)
    weights, reaches = _curves(nodes, row, column, WEIGHT), _curves(nodes, row, column, REACH)
    source = _unpack(frame)
    right, bottom = frame[WIDTH] - 0.5, frame[HEIGHT] - 0.5
    for line in range(lines):
        x, y = _at(xs, line), _at(ys, line)
        margin = at_most(at_most(x + 0.5, right - x), at_most(y + 0.5, bottom - y))
        # A camera with no share still fills in where no other sees.
        weight = simd.unless_negative(at_least(_at(weights, line), 1e-6), at_most(margin, _at(reaches, line)))
        pixels = _sample(source, x, y)
        at = np.int64(sums[line].ctypes.data)
        for channel in range(3):
            _add(at + channel * _VECTOR_BYTES, weight * convert((pixels >> 8 * channel) & 255, float32))
        _add(at + 3 * _VECTOR_BYTES, weight)


@_inline
def _add(address: int, vector: Any) -> None:
    simd.store(address, simd.load(address) + vector)


@_inline
def _curves(nodes: Array, row: int, column: int, field: int) -> Any:
    """For each of a cell's pixel columns, the quadratic that one field follows down it."""
    top = _across(nodes[2 * row], column, field)
    middle = _across(nodes[2 * row + 1], column, field)
    return _quadratic(top, middle, _across(nodes[2 * row + 2], column, field))


@_inline
def _across(nodes: Array, column: int, field: int) -> Any:
    left = 2 * column
    curve = _quadratic(nodes[left, field], nodes[left + 1, field], nodes[left + 2, field])
    return _at(curve, simd.lane_numbers())


@_inline
def _quadratic(start: Any, middle: Any, end: Any) -> Any:
    bend = ((end - middle) - (middle - start)) * float32(0.5 / NODE_STEP**2)
    return start, (middle - start) * float32(1 / NODE_STEP) - bend * float32(NODE_STEP), bend


@_inline
def _at(curve: Any, position: Any) -> Any:
    return (curve[2] * position + curve[1]) * position + curve[0]


@_inline
def _unpack(frame: Array) -> Any:
    """What `_sample` needs of a frame, read once for a cell, since a write to the output could alias it."""
    last_x, last_y = float32((frame[WIDTH] - 1) * 256 - 1), float32((frame[HEIGHT] - 1) * 256 - 1)
    blue_red = reinterpret(simd.repeat(uint32(frame[GAIN_BLUE_RED])), uint16)
    return frame[ADDRESS], frame[STRIDE], last_x, last_y, blue_red, frame[GAIN_GREEN]


@_inline
def _sample(source: Any, x: Any, y: Any) -> Any:
    """Sixteen pixels, one in each 32-bit lane. Clamping keeps every read inside the frame, even for NaN."""
    address, stride, last_x, last_y, gain_blue_red, gain_green = source
    x = convert(at_most(at_least(x * 256 + 0.5, 0), last_x), uint32)
    y = convert(at_most(at_least(y * 256 + 0.5, 0), last_y), uint32)
    offsets = (y >> 8) * stride + (x >> 8) * 3
    # Eight bytes hold two neighbours and two bytes more. Below, those come first, to stay inside the last row.
    upper, lower = simd.gather(address, offsets), simd.gather(address + stride - 2, offsets)
    corners = (
        convert(upper, uint32),
        convert(upper >> 24, uint32),
        convert(lower >> 16, uint32),
        convert(lower >> 40, uint32),
    )
    right, down = _in_both_halves(x & 255), _in_both_halves(y & 255) << 8
    blue_red = _mix(corners, 0, right, down, gain_blue_red)
    return blue_red | (_mix(corners, 8, right, down, gain_green) << 8)


@_inline
def _in_both_halves(values: Any) -> Any:
    return reinterpret(values | (values << 16), uint16)


@_inline
def _mix(corners: Any, shift: int, right: Any, down: Any, gain: Any) -> Any:
    """Interpolate two channels of every pixel at once, in 16-bit fixed point, and apply their gains."""
    upper = _alternate(corners[0], shift) * (256 - right) + _alternate(corners[1], shift) * right
    lower = _alternate(corners[2], shift) * (256 - right) + _alternate(corners[3], shift) * right
    level = upper - multiply_high(upper, down) + multiply_high(lower, down)
    return reinterpret(at_most((multiply_high(level, gain) + 8) >> 4, 255), uint32)


@_inline
def _alternate(pixels: Any, shift: int) -> Any:
    return reinterpret((pixels >> shift) & _EVEN_BYTES, uint16)
