"""The CPU kernel from YUV frames to a YUV 4:2:0 picture. Colour is worked out once for each 2×2 block.

A vector of blocks is two rows of eight, and a cell has four such groups. The gains of blue, green and red
become a gain and an offset of luma, so the picture is that of `kernel`, except that luma does not clip when
only one of the three colours would.
"""

from typing import Any

from numba import float32, njit, uint16, uint32

from wa_rectify.arrays import Array
from wa_rectify.io.frames.yuv import ENCODER_YUV_FROM_BGR
from wa_rectify.remap import sampling, simd
from wa_rectify.remap.sampling import LUMA, NARROW, PART, SUMS, WIDE, U, V, inline, paired
from wa_rectify.remap.simd import convert, maximum, minimum, multiply_high, reinterpret
from wa_rectify.remap.table import BLENDED, CELL

_GROUPS = 4
_TO_Y, _TO_U, _TO_V = ENCODER_YUV_FROM_BGR
_BLACK, _WHITE, _NEUTRAL = 16, 235, 128
_LUMA_RANGE = (_WHITE - _BLACK) / 255
# Added to luma, so that a negative offset fits an unsigned lane. It leaves the low byte as it is.
_BIAS = 1024
# Passed through the scratch, since LLVM multiplies by a known broadcast with far more instructions.
_WHITE_SLOPE = sampling.PIXELS
_LUMA_WEIGHTS, _LUMA_SUMS, _CHROMA_SUMS = range(SUMS, SUMS + 3 * PART, PART)
_CHROMA_WEIGHTS, _U_SUMS, _V_SUMS = range(_CHROMA_SUMS, _CHROMA_SUMS + 3 * _GROUPS * WIDE, _GROUPS * WIDE)


@njit(nogil=True, cache=True, _nrt=False)
def draw(
    nodes: Array,
    weights: Array,
    cells: Array,
    gains: Array,
    planes: Array,
    matrices: Array,
    out: Array,
    next_row: Array,
    memory: Array,
) -> None:
    """Like `kernel.draw`."""
    scratch, xs, block_xs = sampling.aligned_scratch(memory), simd.lane_numbers(), _block_centres(0)[0]
    while True:
        row = simd.fetch_and_increment(next_row.ctypes.data)
        if row >= len(cells):
            return
        for column in range(cells.shape[1]):
            cell = cells[row, column]
            is_blended = cell & BLENDED != 0
            if is_blended:
                sampling.clear_sums(3, scratch)
            for camera in range(len(planes)) if is_blended else range(cell, cell + 1):
                if is_blended and not cell >> camera & 1:
                    continue
                source = sampling.source_curves(nodes[camera], row, column, xs)
                block_source = sampling.source_curves(nodes[camera], row, column, block_xs)
                _read(planes[camera], source, block_source, scratch)
                _apply_gains(matrices[camera], gains[camera], row, column, scratch)
                if is_blended:
                    blend = sampling.blend_curves(nodes[camera], weights[camera], row, column, xs)
                    _add_luma(planes[camera, 0], source, blend, scratch)
                    blend = sampling.blend_curves(nodes[camera], weights[camera], row, column, block_xs)
                    _add_chroma(planes[camera, 0], block_source, blend, scratch)
            if is_blended:
                _normalise_sums(scratch)
            sampling.write_planes(out, row, column, scratch)


@inline
def _block_centres(group: int) -> Any:
    lanes = convert(simd.lane_numbers(), uint32)
    xs, ys = convert((lanes & 7) << 1, float32), convert((lanes >> 3) << 1, float32)
    return xs + 0.5, ys + (4 * group + 0.5)


@inline
def _read(planes: Array, source: Any, block_source: Any, scratch: int) -> None:
    luma, chroma = planes[0], planes[1]
    layout, fixed_point = sampling.layout(luma), sampling.in_fixed_point(source, luma, luma)
    ys = simd.broadcast(float32(0))
    for line in range(CELL):
        sampling.locate_in_plane(layout, fixed_point, ys, paired(line), scratch)
        ys = ys + 1
    sampling.read_plane(luma, CELL, LUMA, scratch)
    layout, fixed_point = sampling.layout(chroma), sampling.in_fixed_point(block_source, chroma, luma)
    for group in range(_GROUPS):
        sampling.locate_in_plane(layout, fixed_point, _block_centres(group)[1], group, scratch)
    sampling.read_chroma(planes, _GROUPS, scratch)


@inline
def _apply_gains(matrix: Array, corners: Array, row: int, column: int, scratch: int) -> None:
    """Turns the frame's 8.8 fixed-point levels into the picture's. Saturated white stays white."""
    xs, ys = _block_centres(0)
    blue_ramp = sampling.gain_ramp(corners, row, column, 0, xs)
    green_ramp = sampling.gain_ramp(corners, row, column, 1, xs)
    red_ramp = sampling.gain_ramp(corners, row, column, 2, xs)
    luma_scale = matrix[0, 0]
    to_blue, to_green, to_red = _tint_factors(matrix[0]), _tint_factors(matrix[1]), _tint_factors(matrix[2])
    simd.store(scratch + _WHITE_SLOPE, _twice(simd.broadcast(luma_scale * float32(4 * _LUMA_RANGE * 4096))))
    for group in range(_GROUPS):
        at, luma_at = scratch + group * NARROW, scratch + LUMA + group * 2 * WIDE
        gain = _on_ramp(blue_ramp, ys), _on_ramp(green_ramp, ys), _on_ramp(red_ramp, ys)
        # Each colour is the scaled luma plus its tint. Blue has no V in it, and red no U.
        u, v = sampling.levels(at + U), sampling.levels(at + V)
        tint = (
            u * to_blue[0] + to_blue[2],
            u * to_green[0] + (v * to_green[1] + to_green[2]),
            v * to_red[1] + to_red[2],
        )
        white_tint = minimum(minimum(tint[0], tint[1]), tint[2]) * 4 - 765
        tint = tint[0] * gain[0], tint[1] * gain[1], tint[2] * gain[2]

        upper, lower = simd.load(luma_at, uint32), simd.load(luma_at + WIDE, uint32)
        total = (upper & 0xFFFF) + (upper >> 16) + (lower & 0xFFFF) + (lower >> 16)
        grey = convert(total, float32) * (luma_scale / 1024)
        white = maximum(grey * 4 + white_tint, 1e-9)
        colour = (
            minimum(maximum(grey * gain[0] + tint[0], white), 255),
            minimum(maximum(grey * gain[1] + tint[1], white), 255),
            minimum(maximum(grey * gain[2] + tint[2], white), 255),
        )
        simd.store(at + U, _rounded(_mixed(_TO_U, colour), _NEUTRAL))
        simd.store(at + V, _rounded(_mixed(_TO_V, colour), _NEUTRAL))

        slope = _twice(minimum(_mixed(_TO_Y, gain) * (luma_scale * 4096) + 0.5, 65535))
        offset, white_offset = _biased(_mixed(_TO_Y, tint), 1), _biased(white_tint, _LUMA_RANGE)
        white_slope = reinterpret(simd.load(scratch + _WHITE_SLOPE, uint32), uint16)
        for lines_at in (luma_at, luma_at + WIDE):
            simd.store(lines_at, _luma(simd.load(lines_at, uint32), slope, offset, white_slope, white_offset))
        ys = ys + 4


@inline
def _on_ramp(ramp: Any, ys: Any) -> Any:
    return ramp[1] * ys + ramp[0]


@inline
def _tint_factors(row: Array) -> Any:
    return row[1] * float32(1 / 256), row[2] * float32(1 / 256), row[3]


@inline
def _mixed(factors: Any, colour: Any) -> Any:
    return colour[0] * factors[0] + colour[1] * factors[1] + colour[2] * factors[2]


@inline
def _twice(values: Any) -> Any:
    """Each block's value for its left and its right pixel, in 16-bit lanes."""
    whole = convert(values, uint32)
    return reinterpret(whole | (whole << 16), uint16)


@inline
def _biased(offset: Any, scale: float) -> Any:
    """In 12.4 fixed point, with black and half a level for rounding."""
    return _twice(sampling.clamp(offset * (16 * scale) + (16 * (_BIAS + _BLACK) + 9), 32 * _BIAS))


@inline
def _luma(pixels: Any, slope: Any, offset: Any, white_slope: Any, white_offset: Any) -> Any:
    level = reinterpret(pixels, uint16)
    gained = minimum(multiply_high(level, slope), 32 * _BIAS - 1) + offset
    white = multiply_high(level, white_slope) + white_offset
    return minimum(maximum(maximum(gained, white) >> 4, _BIAS + _BLACK), _BIAS + _WHITE)


@inline
def _rounded(level: Any, zero: int) -> Any:
    return convert(convert(level + (zero + 0.5), uint32), uint16)


@inline
def _add_luma(plane: Array, source: Any, blend: Any, scratch: int) -> None:
    """The sums count from black, which is what remains where no camera has weight."""
    for line in range(CELL):
        base, weight = scratch + line * WIDE, sampling.weight_at(plane, source, blend, float32(paired(line)))
        level = sampling.levels(scratch + LUMA + line * NARROW) - (_BIAS + _BLACK)
        sampling.add(base + _LUMA_WEIGHTS, weight)
        sampling.add(base + _LUMA_SUMS, weight * level)


@inline
def _add_chroma(plane: Array, source: Any, blend: Any, scratch: int) -> None:
    for group in range(_GROUPS):
        base, at = scratch + group * WIDE, scratch + group * NARROW
        weight = sampling.weight_at(plane, source, blend, _block_centres(group)[1])
        sampling.add(base + _CHROMA_WEIGHTS, weight)
        sampling.add(base + _U_SUMS, weight * (sampling.levels(at + U) - _NEUTRAL))
        sampling.add(base + _V_SUMS, weight * (sampling.levels(at + V) - _NEUTRAL))


@inline
def _normalise_sums(scratch: int) -> None:
    for line in range(CELL):
        base = scratch + line * WIDE
        level = simd.load(base + _LUMA_SUMS, float32) * sampling.inverse_weight(base + _LUMA_WEIGHTS)
        simd.store(scratch + LUMA + line * NARROW, _rounded(level, _BLACK))
    for group in range(_GROUPS):
        base, at = scratch + group * WIDE, scratch + group * NARROW
        scale = sampling.inverse_weight(base + _CHROMA_WEIGHTS)
        simd.store(at + U, _rounded(simd.load(base + _U_SUMS, float32) * scale, _NEUTRAL))
        simd.store(at + V, _rounded(simd.load(base + _V_SUMS, float32) * scale, _NEUTRAL))
