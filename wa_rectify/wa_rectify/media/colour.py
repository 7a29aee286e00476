"""Between video frames and BGR images.

OpenCV does the usual cases. FFmpeg's quick conversions come out two levels too dark, and its exact
ones take longer than decoding.
"""

from __future__ import annotations

import av
import av.filter
import cv2
import numpy as np

from wa_rectify.arrays import Array, Image

# FFmpeg's numbers, which are those of ITU-T H.273.
_BT709, _UNSPECIFIED, _BT470, _BT601 = 1, 2, 5, 6
_LIMITED_RANGE, _FULL_RANGE = 1, 2
# The shares of red and blue in luma. An untagged video is taken for BT.601, as FFmpeg and OpenCV take it.
_LUMA = {_BT709: (0.2126, 0.0722)} | dict.fromkeys([_UNSPECIFIED, _BT470, _BT601], (0.299, 0.114))


def to_image(frame: av.VideoFrame) -> Image:
    """Follows the frame's own range and matrix."""
    if frame.format.name not in ("yuv420p", "yuvj420p") or frame.colorspace not in _LUMA:
        return _converted_by_ffmpeg(frame)
    luma, *chroma = (
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]  # type: ignore[call-overload]
        for plane in frame.planes
    )
    chroma = [cv2.resize(plane, None, fx=2, fy=2)[: frame.height, : frame.width] for plane in chroma]
    matrix = _bgr_from_yuv(*_LUMA[frame.colorspace], frame.color_range == _FULL_RANGE)
    return cv2.transform(cv2.merge([luma, *chroma]), matrix)


def to_planes(image: Image) -> Array:
    """As yuv420p, which needs even sides: an odd one repeats its last row or column."""
    height, width = image.shape[:2]
    if height % 2 or width % 2:
        image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)


def black_planes(like: Array) -> Array:
    return to_planes(np.zeros((2 * len(like) // 3, like.shape[1], 3), np.uint8))


def tag_colours(encoder: av.VideoCodecContext) -> None:
    """Declares what `to_planes` makes. BT.601 is also right in readers that ignore tags, as OpenCV's can."""
    encoder.colorspace, encoder.color_range = _BT601, _LIMITED_RANGE
    encoder.color_primaries = encoder.color_trc = _BT709


def _bgr_from_yuv(red: float, blue: float, full_range: bool) -> Array:
    luma = np.array([blue, 1 - red - blue, red])
    yuv_from_bgr = np.array([luma, ([1, 0, 0] - luma) / (2 - 2 * blue), ([0, 0, 1] - luma) / (2 - 2 * red)])
    spans, black = ([255, 255, 255], 0) if full_range else ([219, 224, 224], 16)
    matrix = np.linalg.inv(yuv_from_bgr) * 255 / spans
    return np.column_stack([matrix, -matrix @ [black, 128, 128]])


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
