"""Decoding and encoding by GStreamer elements, such as a Jetson's. FFmpeg still does the networking."""

import re
import time
from collections.abc import Iterator

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from wa_rectify.arrays import Array, check_size
from wa_rectify.errors import InputError
from wa_rectify.io.codecs.encoding import CodedFrame, Encoding
from wa_rectify.io.codecs.gstreamer import APP_SINK, APP_SOURCE, GstPipeline, GstSample
from wa_rectify.io.frames.colour import ColourSpace, from_video_frame, to_video_frame
from wa_rectify.io.sources.capture import Capture

JETSON_DECODER = "nvv4l2decoder disable-dpb=true enable-max-performance=true ! nvvidconv"
JETSON_ENCODER = (
    "nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! nvv4l2h264enc bitrate={bps} control-rate=1 "
    "iframeinterval={keyframes} idrinterval={keyframes} insert-sps-pps=true insert-vui=true "
    "maxperf-enable=true poc-type=2"
)
GST_CODEC_NAMES = {"h264": "h264", "hevc": "h265"}
"""GStreamer's names for the FFmpeg codecs that it decodes here."""
_SEQUENCE_HEADER = re.compile(rb"\x00\x00\x01[\x27\x47\x67]")
_ANNEX_B = "stream-format=byte-stream,alignment=au"
# Hardware codecs are asynchronous. Waiting this long for their output avoids one frame of latency.
_OUTPUT_WAIT_S = 0.02
_STALL_TIMEOUT_S = 4.0


class _Codec:
    def __init__(self, setting: str, caps: str, elements: str) -> None:
        self._advice = f"Check the {setting} with wa-stitch doctor, or set {setting} to ffmpeg."
        self._pipeline = GstPipeline(f'{APP_SOURCE} caps="{caps}" ! {elements} ! {APP_SINK}', self._advice)
        self._waiting_since_s: float | None = None

    def close(self) -> None:
        self._pipeline.close()

    def _process(self, data: Array, pts_ns: int) -> list[GstSample]:
        """Pushes data and returns the output. It blocks until the input is taken, so no queue builds up."""
        self._pipeline.push(data, pts_ns)
        since_s = self._waiting_since_s = self._waiting_since_s or time.monotonic()
        samples: list[GstSample] = []
        while True:
            wait_s = 0 if samples and not self._pipeline.has_queued_input else _OUTPUT_WAIT_S
            if sample := self._pipeline.pull(wait_s):
                samples.append(sample)
                since_s, self._waiting_since_s = time.monotonic(), None
            elif time.monotonic() - since_s > _STALL_TIMEOUT_S:
                raise InputError(f"GStreamer takes video, but gives none. {self._advice}")
            elif not self._pipeline.has_queued_input:
                return samples


class GstDecoder(_Codec):
    def __init__(self, stream: av.VideoStream, elements: str, output: ColourSpace) -> None:
        self._output, ffmpeg_codec = output, stream.codec_context.name
        codec = GST_CODEC_NAMES[ffmpeg_codec]
        # Convert to Annex B with in-band headers: RTMP uses length prefixes, and RTSP may send headers once.
        self._to_annex_b = BitStreamFilterContext(f"{ffmpeg_codec}_mp4toannexb,dump_extra", stream)
        self._start_ns = time.time_ns() - 60 * 10**9
        elements = JETSON_DECODER if elements == "jetson" else elements
        decode = f"{codec}parse ! {elements} ! video/x-raw,format=I420"
        super().__init__("decoder", f"video/x-{codec},{_ANNEX_B}", decode)

    def captures(self, packet: av.Packet, arrival_ns: int) -> Iterator[Capture]:
        for access_unit in self._to_annex_b.filter(packet):
            data = np.frombuffer(bytes(access_unit), np.uint8)
            for sample in self._process(data, max(0, arrival_ns - self._start_ns)):
                check_size(*sample.size, "The decoder's frame")
                frame = self._output.frame(*_i420_planes(sample.data, *sample.size))
                yield Capture(lambda frame=frame: frame, min(self._start_ns + sample.pts_ns, arrival_ns))  # type: ignore[misc]


class GstEncoder(_Codec):
    def __init__(self, encoding: Encoding) -> None:
        self._rate_hz, self._size, bits = encoding.rate_hz, encoding.size, encoding.bits_a_second
        self._padded = np.zeros(sum(rows * stride for rows, stride, _ in _i420_layout(*self._size)), np.uint8)
        self._first_ns: int | None = None
        self._first_slot: int | None = None
        elements = JETSON_ENCODER if encoding.encoder == "jetson" else encoding.encoder
        for name, value in {"bps": bits, "kbps": bits // 1000, "keyframes": encoding.frames_a_key}.items():
            elements = elements.replace(f"{{{name}}}", str(value))
        raw = "video/x-raw,format=I420,colorimetry=bt601,width={},height={}".format(*self._size)
        coded = f"h264parse config-interval=-1 ! video/x-h264,{_ANNEX_B}"
        super().__init__("encoder", f"{raw},framerate={self._rate_hz}/1", f"{elements} ! {coded}")

    def encode(self, planes: Array, slot: int) -> list[CodedFrame]:
        """Takes yuv420p of the encoding's size. It may give earlier frames, or none."""
        if planes.size != self._padded.size:
            packed = from_video_frame(to_video_frame(planes)).planes  # type: ignore[union-attr]
            for target, plane in zip(_i420_planes(self._padded, *self._size), packed, strict=True):
                target[:] = plane
            planes = self._padded
        first_slot = self._first_slot = slot if self._first_slot is None else self._first_slot
        frames = []
        for sample in self._process(planes, (slot - first_slot) * 10**9 // self._rate_hz):
            # Some encoders shift all stamps.
            self._first_ns = sample.pts_ns if self._first_ns is None else self._first_ns
            own_slot = first_slot + round((sample.pts_ns - self._first_ns) * self._rate_hz / 1e9)
            data = sample.data.tobytes()
            # An output can begin only where there are headers, which an I-frame may lack.
            frames.append(
                CodedFrame(own_slot, data, sample.is_keyframe and bool(_SEQUENCE_HEADER.search(data)))
            )
        return frames


def _i420_layout(width: int, height: int) -> list[tuple[int, int, int]]:
    """The rows, stride and width of each plane of GStreamer's I420."""
    columns, rows = -(-width // 2), -(-height // 2)
    return [(2 * rows, width + -width % 4, width), *[(rows, columns + -columns % 4, columns)] * 2]


def _i420_planes(data: Array, width: int, height: int) -> list[Array]:
    planes, start = [], 0
    for rows, stride, columns in _i420_layout(width, height):
        planes.append(data[start : start + rows * stride].reshape(rows, stride)[:height, :columns])
        start += rows * stride
    return planes
