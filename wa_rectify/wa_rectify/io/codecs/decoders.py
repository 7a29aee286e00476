"""The decoders of live video: FFmpeg's, or the GStreamer elements that the settings name."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import av

from wa_rectify.arrays import check_size
from wa_rectify.io.codecs.colour_probe import decoded_colour_space
from wa_rectify.io.codecs.gst_codecs import GST_CODEC_NAMES, GstDecoder
from wa_rectify.io.frames.colour import ColourSpace, from_video_frame
from wa_rectify.io.sources.capture import Capture

Decode = Callable[[av.Packet, int], Iterator[Capture]]
"""Takes a packet and its arrival time in nanoseconds."""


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
