"""Measures the colour space that GStreamer's decoding elements give.

A Jetson's `nvvidconv` may convert to limited-range BT.601, and its caps do not say whether it did.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from io import BytesIO
from itertools import product
from typing import cast

import av
import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.codecs.gst_codecs import GstDecoder
from wa_rectify.io.frames.colour import ColourSpace, to_planes, to_video_frame
from wa_rectify.io.frames.yuv import BT601, BT709, Yuv, as_bgr

# One flat colour, so elements that scale, crop or flip do not matter. It is a green, in gamut in each space.
_PROBE_YUV = 160, 80, 64
_PROBE_SIZE = 640, 480
# In grey levels. Rounding gives up to 2, and the nearest wrong colour space 13.
_TOLERANCE = 6
_COLOUR_SPACES = [ColourSpace(*pair) for pair in product((BT601, BT709), (False, True))]
_ENCODERS = {
    "h264": ("libx264", {"preset": "ultrafast", "qp": "5"}),
    "hevc": ("libx265", {"preset": "ultrafast", "x265-params": "qp=5:pools=none:log-level=none"}),
}


@cache
def decoded_colour_space(codec: str, tagged: ColourSpace, elements: str) -> ColourSpace:
    """What `elements` give for a stream with this FFmpeg codec and these tags."""
    decoded = _decode(_encode(codec, tagged), codec, elements, tagged)
    yuv, expected = [np.median(plane) for plane in decoded.planes], _bgr(_PROBE_YUV, tagged)
    matches = (space for space in _COLOUR_SPACES if np.abs(_bgr(yuv, space) - expected).max() <= _TOLERANCE)
    # Any other change of colour is one that the user's elements are meant to make.
    return next(matches, tagged)


def _bgr(yuv: Sequence[float], space: ColourSpace) -> Array:
    return as_bgr(space.frame(*(np.full((1, 1), value, np.uint8) for value in yuv))).astype(int)


def _encode(codec: str, space: ColourSpace) -> BytesIO:
    frame, video = Yuv.for_encoder(*_PROBE_SIZE), BytesIO()
    for plane, value in zip(frame.planes, _PROBE_YUV, strict=True):
        plane[:] = value
    encoder, options = _ENCODERS[codec]
    with av.open(video, "w", codec) as container:
        stream = cast(av.VideoStream, container.add_stream(encoder, 30, options))
        stream.codec_context.width, stream.codec_context.height = _PROBE_SIZE
        space.tag(stream.codec_context)
        container.mux([*stream.encode(to_video_frame(to_planes(frame))), *stream.encode()])
    video.seek(0)
    return video


def _decode(video: BytesIO, codec: str, elements: str, tagged: ColourSpace) -> Yuv:
    """A decoder may hold frames back, so the key frame repeats. One that gives nothing raises in the end."""
    with av.open(video, "r", codec) as container:
        stream = container.streams.video[0]
        key_frame = bytes(next(container.demux(stream)))
        with closing(GstDecoder(stream, elements, tagged)) as decoder:
            while True:
                for capture in decoder.captures(av.Packet(key_frame), time.time_ns()):
                    return cast(Yuv, capture.frame())
