"""The CPU kernel for frames or pictures in BGR: one pass of bilinear reads, sixteen pixels at a time."""

from typing import Any

from numba import float32, njit, uint16, uint32, uint64

from wa_rectify.arrays import Array
from wa_rectify.io.frames.yuv import ENCODER_YUV_FROM_BGR
from wa_rectify.remap import sampling, simd
from wa_rectify.remap.sampling import (
    ADDRESS,
    DOWN,
    HEIGHT,
    LUMA,
    NARROW,
    OFFSETS,
    PART,
    PIXELS,
    PREFETCH,
    RIGHT,
    STEP,
    STRIDE,
    SUMS,
    WIDE,
    WIDTH,
    U,
    V,
    inline,
)
from wa_rectify.remap.simd import convert, four_bytes, maximum, minimum, multiply_high, reinterpret
from wa_rectify.remap.table import BLENDED, CELL

_UNIT_GAIN = 1 << 12
MAX_GAIN = 15.9
_EVEN_BYTES = 0x00FF00FF
_TO_Y, _TO_U, _TO_V = (tuple(round(factor * 65536) for factor in row) for row in ENCODER_YUV_FROM_BGR)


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
    """Draws rows of cells until none is left. Threads share `next_row`, so a slow one draws fewer.

    `out` describes the result as `planes` does a camera: BGR, or YUV 4:2:0.
    """
    scratch, xs = sampling.aligned_scratch(memory), simd.lane_numbers()
    while True:
        row = simd.fetch_and_increment(next_row.ctypes.data)
        if row >= len(cells):
            return
        for column in range(cells.shape[1]):
            cell = cells[row, column]
            is_blended = cell & BLENDED != 0
            if is_blended:
                sampling.clear_sums(4, scratch)
            for camera in range(len(planes)) if is_blended else range(cell, cell + 1):
                if is_blended and not cell >> camera & 1:
                    continue
                source = sampling.source_curves(nodes[camera], row, column, xs)
                gain = _cell_gains(gains[camera], row, column)
                if planes[camera, 0, STEP] == 3:
                    _read_bgr(planes[camera, 0], source, gain, scratch)
                else:
                    _read_yuv(planes[camera], matrices[camera], source, gain, scratch)
                if is_blended:
                    blend = sampling.blend_curves(nodes[camera], weights[camera], row, column, xs)
                    _add_layer(planes[camera, 0], source, blend, scratch)
            if is_blended:
                _normalise_sums(scratch)
            if out[0, STEP] == 3:
                _write_bgr(out[0], row, column, scratch)
            else:
                _write_yuv(out, row, column, scratch)


@inline
def _cell_gains(corners: Array, row: int, column: int) -> Any:
    """A cell's gains in 16-bit lanes, as (value at the top, step per line): for blue and red, then green."""
    blue, green = _gain_ramp(corners, row, column, 0), _gain_ramp(corners, row, column, 1)
    red = _gain_ramp(corners, row, column, 2)
    blue_red = reinterpret(blue[0] | (red[0] << 16), uint16), reinterpret(blue[1] | (red[1] << 16), uint16)
    return blue_red, (reinterpret(green[0], uint16), reinterpret(green[1], uint16))


@inline
def _gain_ramp(corners: Array, row: int, column: int, channel: int) -> Any:
    top, step = sampling.gain_ramp(corners, row, column, channel, simd.lane_numbers())
    # A negative step is stored modulo 2¹⁶.
    return convert(top * _UNIT_GAIN + 0.5, uint32), convert(step * _UNIT_GAIN + 65536.5, uint32) & 0xFFFF


@inline
def _apply_gains(blue_red: Any, green: Any, gain: Any, line: int) -> Any:
    """Turns 8.8 fixed-point levels into packed pixels. Saturated white stays white, so it gets no tint."""
    darkest = minimum(minimum(blue_red, reinterpret(reinterpret(blue_red, uint32) >> 16, uint16)), green)
    white = reinterpret(maximum(darkest >> 6, 765) - 765, uint32)
    packed = _apply_gain(blue_red, gain[0], line, white | (white << 16))
    return packed | (_apply_gain(green, gain[1], line, white) << 8)


@inline
def _apply_gain(level: Any, gain: Any, line: int, floor: Any) -> Any:
    scaled = (multiply_high(level, gain[0] + gain[1] * line) + 8) >> 4
    return reinterpret(minimum(maximum(scaled, reinterpret(floor, uint16)), 255), uint32)


@inline
def _read_bgr(plane: Array, source: Any, gain: Any, scratch: int) -> None:
    layout, fixed_point = sampling.layout(plane), sampling.in_fixed_point(source, plane, plane)
    for line in range(CELL):
        right, down = sampling.locate(layout, fixed_point, float32(line), line, scratch)
        simd.store(scratch + RIGHT + line * WIDE, right | (right << 16))
        simd.store(scratch + DOWN + line * WIDE, (down << 8) | (down << 24))
    address, stride = plane[ADDRESS], plane[STRIDE]
    for line in range(CELL):
        base = scratch + line * WIDE
        sampling.prefetch_along(address + stride, base + OFFSETS)
        # Each 8-byte read holds two pixels. The lower one starts 2 bytes early, to stay inside the frame.
        upper = simd.gather(address, base + OFFSETS, uint64)
        lower = simd.gather(address + stride - 2, base + OFFSETS, uint64)
        corners = four_bytes(upper, 0), four_bytes(upper, 3), four_bytes(lower, 2), four_bytes(lower, 5)
        blue_red, green = _bilinear(corners, 0, base), _bilinear(corners, 8, base)
        simd.store(base + PIXELS, _apply_gains(blue_red, green, gain, line))


@inline
def _bilinear(corners: Any, shift: int, base: int) -> Any:
    """Interpolates every second byte of each pixel at once."""
    right = reinterpret(simd.load(base + RIGHT, uint32), uint16)
    down = reinterpret(simd.load(base + DOWN, uint32), uint16)
    upper = _even_bytes(corners[0], shift), _even_bytes(corners[1], shift)
    lower = _even_bytes(corners[2], shift), _even_bytes(corners[3], shift)
    return sampling.bilinear(upper + lower, right, down)


@inline
def _even_bytes(pixels: Any, shift: int) -> Any:
    return reinterpret((pixels >> shift) & _EVEN_BYTES, uint16)


@inline
def _read_yuv(planes: Array, matrix: Array, source: Any, gain: Any, scratch: int) -> None:
    """Chroma is read once for each two lines."""
    layout, fixed_point = sampling.layout(planes[0]), sampling.in_fixed_point(source, planes[0], planes[0])
    for line in range(CELL):
        sampling.locate_in_plane(layout, fixed_point, float32(line), line, scratch)
    sampling.read_plane(planes[0], CELL, LUMA, scratch)
    layout, fixed_point = sampling.layout(planes[1]), sampling.in_fixed_point(source, planes[1], planes[0])
    for pair in range(CELL // 2):
        sampling.locate_in_plane(layout, fixed_point, float32(2 * pair + 0.5), pair, scratch)
    sampling.read_chroma(planes, CELL // 2, scratch)
    for line in range(CELL):
        luma, at = sampling.levels(scratch + LUMA + line * NARROW), scratch + line // 2 * NARROW
        yuv = luma, sampling.levels(at + U), sampling.levels(at + V)
        blue, red = _yuv_to_channel(matrix[0], yuv), _yuv_to_channel(matrix[2], yuv)
        blue_red = reinterpret(blue | (red << 16), uint16)
        green = reinterpret(_yuv_to_channel(matrix[1], yuv), uint16)
        simd.store(scratch + PIXELS + line * WIDE, _apply_gains(blue_red, green, gain, line))


@inline
def _yuv_to_channel(row: Array, yuv: Any) -> Any:
    level = yuv[0] * row[0] + (yuv[1] * row[1] + (yuv[2] * row[2] + row[3] * float32(256)))
    return convert(minimum(maximum(level, 0), 255 << 8), uint32)


@inline
def _add_layer(plane: Array, source: Any, blend: Any, scratch: int) -> None:
    """The sums are of the weights, and then of blue, green and red."""
    for line in range(CELL):
        base, weight = scratch + line * WIDE, sampling.weight_at(plane, source, blend, float32(line))
        pixels = simd.load(base + PIXELS, uint32)
        sampling.add(base + SUMS, weight)
        for channel in range(3):
            level = convert((pixels >> 8 * channel) & 255, float32)
            sampling.add(base + SUMS + (1 + channel) * PART, weight * level)


@inline
def _normalise_sums(scratch: int) -> None:
    for base in range(scratch, scratch + PART, WIDE):
        scale, pixels = sampling.inverse_weight(base + SUMS), simd.broadcast(uint32(0))
        for channel in range(3):
            level = simd.load(base + SUMS + (1 + channel) * PART, float32) * scale + 0.5
            pixels = pixels | (convert(level, uint32) << 8 * channel)
        simd.store(base + PIXELS, pixels)


@inline
def _write_bgr(out: Array, row: int, column: int, scratch: int) -> None:
    stride, count = out[STRIDE], min(CELL, out[WIDTH] - column * CELL)
    address = out[ADDRESS] + row * CELL * stride + column * CELL * 3
    for line in range(min(CELL, out[HEIGHT] - row * CELL)):
        simd.prefetch(address + line * stride + 3 * PREFETCH)
        pixels = simd.load(scratch + PIXELS + line * WIDE, uint32)
        simd.store_bytes(address + line * stride, pixels, count, 3, 4)


@inline
def _write_yuv(out: Array, row: int, column: int, scratch: int) -> None:
    """Each chroma sample is the mean of four pixels."""
    for pair in range(CELL // 2):
        blue_red = green = simd.broadcast(uint32(0))
        for line in range(2 * pair, 2 * pair + 2):
            pixels = simd.load(scratch + PIXELS + line * WIDE, uint32)
            luma = _mixed(_TO_Y, pixels & 255, (pixels >> 8) & 255, pixels >> 16) + 0x108000
            simd.store(scratch + LUMA + sampling.paired(line) * NARROW, convert(luma >> 16, uint16))
            blue_red, green = blue_red + (pixels & _EVEN_BYTES), green + ((pixels >> 8) & 255)
        blue_red, green, at = _pair_sums(blue_red), _pair_sums(green), scratch + pair * NARROW // 2
        blue, red = blue_red & 0xFFFF, blue_red >> 16
        simd.store(at + U, convert((_mixed(_TO_U, blue, green, red) + 0x2020000) >> 18, uint16))
        simd.store(at + V, convert((_mixed(_TO_V, blue, green, red) + 0x2020000) >> 18, uint16))
    sampling.write_planes(out, row, column, scratch)


@inline
def _mixed(factors: Any, blue: Any, green: Any, red: Any) -> Any:
    return blue * factors[0] + green * factors[1] + red * factors[2]


@inline
def _pair_sums(values: Any) -> Any:
    """Half as many lanes: each even one plus the next."""
    pairs = reinterpret(values, uint64)
    return convert(pairs + (pairs >> 32), uint32)
