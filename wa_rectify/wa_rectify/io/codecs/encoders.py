"""The encoders of live video: x264, or the GStreamer elements that the settings name."""

from fractions import Fraction

import av
from av.video.frame import PictureType

from wa_rectify.arrays import Array
from wa_rectify.io.codecs.encoding import CodedFrame, Encoding
from wa_rectify.io.codecs.gst_codecs import GstEncoder
from wa_rectify.io.frames.colour import prepare_for_planes, to_video_frame


class X264Encoder:
    def __init__(self, encoding: Encoding) -> None:
        self._frames_a_key, self._next_key, bits = encoding.frames_a_key, 0, encoding.bits_a_second
        self._codec = codec = av.CodecContext.create("libx264", "w")
        # Low latency: no look-ahead or B-frames, and a rate-control buffer of half a second.
        options = {"preset": "ultrafast", "tune": "zerolatency", "forced-idr": "1", "deblock": "0:0"}
        options |= {"b": str(bits), "maxrate": str(bits), "bufsize": str(bits // 2), "g": "100000"}
        codec.options, codec.thread_type, codec.framerate = {**options}, "SLICE", Fraction(encoding.rate_hz)
        codec.width, codec.height = encoding.size
        prepare_for_planes(codec, encoding.rate_hz)

    def encode(self, planes: Array, slot: int) -> list[CodedFrame]:
        """Takes yuv420p of the encoding's size."""
        frame = to_video_frame(planes)
        frame.pts = slot
        if slot >= self._next_key:
            frame.pict_type, self._next_key = PictureType.I, slot + self._frames_a_key
        return [CodedFrame(own.pts or 0, bytes(own), own.is_keyframe) for own in self._codec.encode(frame)]

    def close(self) -> None:
        del self._codec


def open_encoder(encoding: Encoding) -> X264Encoder | GstEncoder:
    return X264Encoder(encoding) if encoding.encoder == "ffmpeg" else GstEncoder(encoding)
