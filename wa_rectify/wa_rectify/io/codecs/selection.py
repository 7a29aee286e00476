"""The codecs of live video: FFmpeg's, or the GStreamer elements that the settings name."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import av
from av.container import OutputContainer
from av.video.frame import PictureType

from wa_rectify.arrays import check_size
from wa_rectify.io.codecs.colour_probe import decoded_colour_space
from wa_rectify.io.codecs.gst_codecs import GST_CODEC_NAMES, GstDecoder, GstEncoder
from wa_rectify.io.codecs.muxer import Mux
from wa_rectify.io.files.video_writer import add_h264
from wa_rectify.io.frames.colour import ColourSpace, from_video_frame
from wa_rectify.io.sources.capture import Capture
from wa_rectify.options.video import EncoderOptions

Decode = Callable[[av.Packet, int], Iterator[Capture]]
"""Takes a packet and its arrival time in nanoseconds."""
Encode = Callable[[av.VideoFrame], None]
"""Takes a yuv420p frame whose `pts` counts frames at the stream's rate."""


@contextmanager
def open_decoder(stream: av.VideoStream, name: str, decoder: str) -> Iterator[Decode]:
    def decode_with_ffmpeg(packet: av.Packet, arrival_ns: int) -> Iterator[Capture]:
        for frame in stream.codec_context.decode(packet):
            check_size(frame.width, frame.height, name)
            yield Capture(partial(from_video_frame, frame), arrival_ns)

    if decoder == "ffmpeg" or stream.codec_context.name not in GST_CODEC_NAMES:
        yield decode_with_ffmpeg
    else:
        tagged = ColourSpace.from_tags(stream.codec_context)
        output = decoded_colour_space(stream.codec_context.name, tagged, decoder)
        with closing(GstDecoder(stream, decoder, output)) as codec:
            yield codec.captures


@contextmanager
def open_encoder(
    container: OutputContainer, options: EncoderOptions, size: tuple[int, int], mux: Mux | None = None
) -> Iterator[Encode]:
    """It adds its stream to `container`. Packets go there too, or to `mux` if that is given."""
    mux = mux or container.mux
    if options.encoder == "ffmpeg":
        yield _X264Encoder(container, options, size, mux).write
    else:
        with closing(GstEncoder(container, options, size, mux)) as codec:
            yield codec.write


class _X264Encoder:
    def __init__(
        self, container: OutputContainer, options: EncoderOptions, size: tuple[int, int], mux: Mux
    ) -> None:
        self._mux, self._keyframe_interval, self._next_keyframe = mux, options.frames_a_key, 0
        bits = options.bits_a_second(*size)
        # Low latency: no look-ahead or B-frames, and a rate-control buffer of half a second.
        x264 = {"preset": "ultrafast", "tune": "zerolatency", "forced-idr": "1", "deblock": "0:0"}
        x264 |= {"b": str(bits), "maxrate": str(bits), "bufsize": str(bits // 2), "g": "100000"}
        self._stream = add_h264(container, options.stream_rate_hz, x264)
        self._stream.codec_context.width, self._stream.codec_context.height = size
        self._stream.codec_context.thread_type = "SLICE"

    def write(self, frame: av.VideoFrame) -> None:
        if (pts := frame.pts or 0) >= self._next_keyframe:
            frame.pict_type, self._next_keyframe = PictureType.I, pts + self._keyframe_interval
        self._mux(self._stream.encode(frame))
