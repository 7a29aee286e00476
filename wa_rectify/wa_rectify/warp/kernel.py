"""The CPU kernel: one pass of bilinear reads through a table, sixteen pixels at a time.

Each cell is first located, then read. Apart, the two loops are short enough for a core to overlap their rows.
"""

from typing import Any

import numpy as np
from numba import float32, njit, uint16, uint32

from wa_rectify.arrays import Array
from wa_rectify.warp import simd
from wa_rectify.warp.simd import LANES, at_least, at_most, convert, four_bytes, multiply_high, reinterpret
from wa_rectify.warp.table import BLENDED, CELL, NODE_STEP, REACH, WEIGHT, X, Y

# The columns of `frames`, which has a row for each camera.
ADDRESS, STRIDE, WIDTH, HEIGHT, GAIN_BLUE_RED, GAIN_GREEN = range(6)
UNIT_GAIN = 1 << 12

# Each thread's scratch has these vectors for each line of a cell. The sums are of blue, green and red.
_VECTOR = 4 * LANES
_OFFSETS, _RIGHT, _DOWN, _WEIGHT_SUM, _COLOUR_SUMS = range(0, 5 * _VECTOR, _VECTOR)
_LINE = 7 * _VECTOR
SCRATCH_BYTES = (CELL + 1) * _LINE

_EVEN_BYTES = 0x00FF00FF
# A cell touches more rows than a core follows by itself, so ask for the bytes of a few cells ahead.
_AHEAD = 192
# Without reference counts, which two threads would fight over at every call.
_inline = njit(forceinline=True, _nrt=False)


@njit(nogil=True, cache=True, _nrt=False)
def draw(nodes: Array, cells: Array, frames: Array, out: Array, next_strip: Array, memory: Array) -> None:
    """Draw strips of cells until none is left. Threads share `next_strip`, so a slow one just draws fewer."""
    height, width = out.shape[:2]
    stride = out.strides[0]
    scratch = (np.int64(memory.ctypes.data) + _VECTOR) & -_VECTOR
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
                _draw_blended(nodes, frames, cell, row, column, target, scratch)
            else:
                _draw_alone(nodes[cell], frames[cell], row, column, target, scratch)


@_inline
def _draw_alone(nodes: Array, frame: Array, row: int, column: int, target: Any, scratch: int) -> None:
    address, stride, lines, count = target
    source = _locate(frame, _curves(nodes, row, column, X), _curves(nodes, row, column, Y), scratch)
    for line in range(lines):
        simd.prefetch(address + line * stride + _AHEAD)
        simd.store_pixels(address + line * stride, _read(source, scratch + line * _LINE), count)


@_inline
def _draw_blended(
    nodes: Array, frames: Array, cell: int, row: int, column: int, target: Any, scratch: int
) -> None:
    address, stride, lines, count = target
    for at in range(scratch, scratch + lines * _LINE, _LINE):
        for total in range(_WEIGHT_SUM, _LINE, _VECTOR):
            simd.store(at + total, simd.repeat(float32(0)))
    for camera in range(len(frames)):
        if cell >> camera & 1:
            _add_layer(nodes[camera], frames[camera], row, column, lines, scratch)
    for line in range(lines):
        at = scratch + line * _LINE
        scale = 1 / at_least(simd.load(at + _WEIGHT_SUM, float32), 1e-20)
        pixels = simd.repeat(uint32(0))
        for channel in range(3):
            level = simd.load(at + _COLOUR_SUMS + channel * _VECTOR, float32) * scale + 0.5
            pixels = pixels | (convert(level, uint32) << 8 * channel)
        simd.store_pixels(address + line * stride, pixels, count)


@_inline
def _add_layer(nodes: Array, frame: Array, row: int, column: int, lines: int, scratch: int) -> None:
    xs, ys = _curves(nodes, row, column, X), _curves(nodes, row, column, Y)
    weights, reaches = _curves(nodes, row, column, WEIGHT), _curves(nodes, row, column, REACH)
    source = _locate(frame, xs, ys, scratch)
    right, bottom = frame[WIDTH] - 0.5, frame[HEIGHT] - 0.5
    for line in range(lines):
        at, x, y = scratch + line * _LINE, _at(xs, line), _at(ys, line)
        margin = at_most(at_most(x + 0.5, right - x), at_most(y + 0.5, bottom - y))
        # A camera with no share still fills in where no other sees.
        weight = simd.unless_negative(at_least(_at(weights, line), 1e-6), at_most(margin, _at(reaches, line)))
        pixels = _read(source, at)
        _add(at + _WEIGHT_SUM, weight)
        for channel in range(3):
            _add(
                at + _COLOUR_SUMS + channel * _VECTOR,
                weight * convert((pixels >> 8 * channel) & 255, float32),
            )


@_inline
def _add(address: int, vector: Any) -> None:
    simd.store(address, simd.load(address, float32) + vector)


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
def _locate(frame: Array, xs: Any, ys: Any, scratch: int) -> Any:
    """Note where each pixel of a cell is in the frame. Clamping keeps every read inside it, even for NaN."""
    stride = frame[STRIDE]
    last_x, last_y = float32((frame[WIDTH] - 1) * 256 - 1), float32((frame[HEIGHT] - 1) * 256 - 1)
    for line in range(CELL):
        x = convert(at_most(at_least(_at(xs, line) * 256 + 0.5, 0), last_x), uint32)
        y = convert(at_most(at_least(_at(ys, line) * 256 + 0.5, 0), last_y), uint32)
        simd.store(scratch + line * _LINE + _OFFSETS, (y >> 8) * stride + (x >> 8) * 3)
        simd.store(scratch + line * _LINE + _RIGHT, (x & 255) | ((x & 255) << 16))
        simd.store(scratch + line * _LINE + _DOWN, ((y & 255) << 8) | (y << 24))
    return frame[ADDRESS], stride, _pairs(frame[GAIN_BLUE_RED]), _pairs(frame[GAIN_GREEN])


@_inline
def _pairs(word: int) -> Any:
    return reinterpret(simd.repeat(uint32(word)), uint16)


@_inline
def _read(source: Any, at: int) -> Any:
    """One located line, with a pixel in each 32-bit lane."""
    address, stride, gain_blue_red, gain_green = source
    simd.prefetch(address + stride + _AHEAD + simd.first_lane(simd.load(at + _OFFSETS, uint32)))
    # Eight bytes hold two neighbours and two spare. Below, the spare come first, to stay inside the frame.
    upper, lower = simd.gather(address, at + _OFFSETS), simd.gather(address + stride - 2, at + _OFFSETS)
    corners = four_bytes(upper, 0), four_bytes(upper, 3), four_bytes(lower, 2), four_bytes(lower, 5)
    right, down = simd.load(at + _RIGHT, uint16), simd.load(at + _DOWN, uint16)
    return _mix(corners, 0, right, down, gain_blue_red) | (_mix(corners, 8, right, down, gain_green) << 8)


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
