"""Conversions between PyAV's video frames and ours.

We convert the common formats ourselves. FFmpeg's fast conversions come out two levels too dark, and its exact
ones take longer than decoding.
"""

from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import av
import av.filter
import cv2
import numpy as np

from wa_rectify.arrays import Array, Image
from wa_rectify.io.frames.yuv import BT601, BT709, Frame, Yuv, as_bgr

# FFmpeg's numbers, which are those of ITU-T H.273.
_BT709, _UNSPECIFIED, _BT470, _BT601 = 1, 2, 5, 6
_LIMITED_RANGE, _FULL_RANGE = 1, 2
# An untagged video is taken for BT.601, as FFmpeg and OpenCV take it.
_STANDARDS = {_BT709: BT709} | dict.fromkeys([_UNSPECIFIED, _BT470, _BT601], BT601)
_PLANAR = "yuv420p", "yuvj420p", "yuv422p", "yuvj422p"


class ColourSpace(NamedTuple):
    """What a frame's Y, U and V values mean."""

    standard: tuple[float, float]
    is_full_range: bool

    @classmethod
    def from_tags(cls, tags: av.VideoFrame | av.VideoCodecContext) -> "ColourSpace":
        return cls(_STANDARDS.get(tags.colorspace, BT709), tags.color_range == _FULL_RANGE)

    def __str__(self) -> str:
        matrix = "BT.709" if self.standard == BT709 else "BT.601"
        return f"{'full' if self.is_full_range else 'limited'}-range {matrix}"

    def tag(self, encoder: av.VideoCodecContext) -> None:
        encoder.colorspace = _BT709 if self.standard == BT709 else _BT601
        encoder.color_range = _FULL_RANGE if self.is_full_range else _LIMITED_RANGE
        encoder.color_primaries = encoder.color_trc = _BT709

    def frame(self, luma: Array, u: Array, v: Array) -> Yuv:
        return Yuv(luma, (u, v), self.standard, self.is_full_range)


def from_video_frame(frame: av.VideoFrame) -> Frame:
    """Follows the frame's own range and matrix. The usual formats are neither converted nor copied."""
    if frame.format.name not in _PLANAR or frame.colorspace not in _STANDARDS:
        return _converted_by_ffmpeg(frame)
    luma, u, v = (
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes
    )
    return ColourSpace.from_tags(frame).frame(luma, u, v)


def to_planes(frame: Frame) -> Array:
    """As yuv420p, which needs even sides: an odd one repeats its last row or column."""
    if isinstance(frame, Yuv) and frame.packed is not None:
        return frame.packed
    height, width = frame.shape[:2]
    if (
        isinstance(frame, Yuv)
        and frame.has_encoder_colours
        and frame.planes[-1].shape == (height / 2, width / 2)
    ):
        planar = Yuv.for_encoder(width, height)
        for source, target in zip(frame.planes, planar.planes, strict=True):
            target[:] = source
        return to_planes(planar)
    image = as_bgr(frame)
    if height % 2 or width % 2:
        image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)


def planes_size(planes: Array) -> tuple[int, int]:
    return planes.shape[1], 2 * len(planes) // 3


def resized_planes(planes: Array, size: tuple[int, int]) -> Array:
    if planes_size(planes) == size:
        return planes
    return to_video_frame(planes).reformat(*size, interpolation="AREA").to_ndarray()


def to_video_frame(planes: Array) -> av.VideoFrame:
    """Shares the memory. It copies only if old PyAV would round the height down to a multiple of four."""
    make = av.VideoFrame.from_ndarray if len(planes) % 6 else av.VideoFrame.from_numpy_buffer
    return make(planes, format="yuv420p")


@lru_cache(maxsize=2)
def black_planes(shape: tuple[int, ...]) -> Array:
    """Returns the same array each time, so that a `LiveEncoder` copies it only once."""
    return to_planes(np.zeros((2 * shape[0] // 3, shape[1], 3), np.uint8))


def prepare_for_planes(encoder: av.VideoCodecContext, rate: Fraction | int) -> None:
    """For frames from `to_planes`. Readers that ignore the colour tags, as OpenCV may, assume BT.601 too."""
    encoder.pix_fmt, encoder.time_base = "yuv420p", 1 / Fraction(rate)
    ColourSpace(BT601, is_full_range=False).tag(encoder)


def _converted_by_ffmpeg(frame: av.VideoFrame) -> Image:
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
        ),
        graph.add("scale", "flags=bilinear+accurate_rnd+full_chroma_int"),
        graph.add("format", "bgr24"),
        graph.add("buffersink"),
    ).configure()
    graph.vpush(frame)
    return graph.vpull().to_ndarray()
