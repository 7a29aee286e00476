"""One second of synthetic video, for testing a codec."""

import time
from contextlib import closing
from io import BytesIO

import av
import cv2
import numpy as np

from wa_rectify import InputError
from wa_rectify.arrays import Image
from wa_rectify.io.codecs.decoders import open_decoder
from wa_rectify.io.codecs.encoders import open_encoder
from wa_rectify.io.files.video_writer import add_h264
from wa_rectify.io.frames.colour import ColourSpace, to_planes, to_video_frame
from wa_rectify.io.frames.yuv import BT709
from wa_rectify.io.sources.capture import Capture
from wa_rectify.network.inference import synthetic_image
from wa_rectify.options.video import EncoderOptions

FRAMES = 30
CAMERA_COLOUR_SPACE = ColourSpace(BT709, is_full_range=True)
"""Many cameras send this, and a hardware decoder may convert it silently."""


def sample_image(size: tuple[int, int], index: int) -> Image:
    return np.roll(cv2.resize(synthetic_image(), size), 2 * index, axis=1)


def _frame(size: tuple[int, int], index: int) -> av.VideoFrame:
    frame = to_video_frame(to_planes(sample_image(size, index)))
    frame.pts = index
    return frame


def time_encoding(size: tuple[int, int], encoder: str) -> tuple[bytes, float]:
    video, times_s = b"", []
    with closing(
        open_encoder(EncoderOptions(encoder=encoder, stream_size=size).encoding_for(*size))
    ) as codec:
        for index in range(FRAMES):
            planes, start_s = to_planes(sample_image(size, index)), time.perf_counter()
            video += b"".join(frame.data for frame in codec.encode(planes, index))
            times_s.append(time.perf_counter() - start_s)
    if not video:
        raise InputError(f"{encoder} gives no video. Set encoder to ffmpeg.")
    return video, 1000 * float(np.median(times_s))


def camera_video(size: tuple[int, int]) -> bytes:
    video = BytesIO()
    with av.open(video, "w", "mpegts") as container:
        stream = add_h264(container, FRAMES, {"preset": "ultrafast"})
        CAMERA_COLOUR_SPACE.tag(stream.codec_context)
        stream.codec_context.width, stream.codec_context.height = size
        for index in range(FRAMES):
            container.mux(stream.encode(_frame(size, index)))
        container.mux(stream.encode())
    return video.getvalue()


def time_decoding(video: bytes, decoder: str) -> tuple[list[Capture], float]:
    captures: list[Capture] = []
    times_s = []
    with (
        av.open(BytesIO(video), "r") as container,
        open_decoder(container.streams.video[0], "The test video", decoder) as decode,
    ):
        for packet in (packet for packet in container.demux() if packet.size):
            start_s = time.perf_counter()
            captures += decode(packet, time.time_ns())
            times_s.append(time.perf_counter() - start_s)
    return captures, 1000 * float(np.median(times_s))


def check_first_frame(captures: list[Capture], expected: Image, tolerance: float) -> None:
    if not captures or cv2.absdiff(captures[0].image(), expected).mean() > tolerance:
        raise InputError("The test video does not come back as it went in. Set this codec to ffmpeg.")
