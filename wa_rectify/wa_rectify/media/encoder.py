"""The process behind an `Outlet`. It answers each frame with None, or with what is wrong."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

import av
import numpy as np
from av.video.frame import PictureType

from wa_rectify.arrays import Array
from wa_rectify.errors import InputError
from wa_rectify.media.address import Url
from wa_rectify.media.link import PATIENCE_S, retry_after_s
from wa_rectify.media.segments import Segments
from wa_rectify.media.server import Server
from wa_rectify.media.settings import Encoding
from wa_rectify.media.video_writer import add_h264

_DISK_PATIENCE_S = 60


class Take:
    """One unbroken run of video into one container. Its time starts at 0."""

    def __init__(
        self, container: av.container.OutputContainer, encoding: Encoding, size: tuple[int, int]
    ) -> None:
        self.size, self._container = size, container
        self._slots_a_key = max(1, round(encoding.keyframe_s * encoding.stream_rate_hz))
        self._first_slot: int | None = None
        self._next_key = 0
        bits = encoding.bits_a_second(*size)
        # No frame waits for a later one, and none takes more than half a second's bits.
        options = {"preset": "ultrafast", "tune": "zerolatency", "forced-idr": "1", "deblock": "0:0"}
        options |= {"b": str(bits), "maxrate": str(bits), "bufsize": str(bits // 2), "g": "100000"}
        self._stream = add_h264(container, encoding.stream_rate_hz, options)
        self._stream.codec_context.width, self._stream.codec_context.height = size
        self._stream.codec_context.thread_type = "SLICE"

    def write(self, slot: int, planes: Array) -> None:
        self._first_slot = slot if self._first_slot is None else self._first_slot
        frame = av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")
        frame = frame.reformat(*self.size, interpolation="AREA")
        frame.pts = slot - self._first_slot
        if frame.pts >= self._next_key:
            frame.pict_type, self._next_key = PictureType.I, frame.pts + self._slots_a_key
        self._container.mux(self._stream.encode(frame))


class Encoder:
    """Begins a new take when the last one fails, is due to end, or is of another size."""

    def __init__(self, destination: Server | Segments, encoding: Encoding) -> None:
        self._destination, self._encoding = destination, encoding
        self._opened = ExitStack()
        self._take: Take | None = None
        self._retry_s = 0.0
        self.fault: InputError | None = None

    def write(self, slot: int, planes: Array) -> None:
        if time.monotonic() < self._retry_s:
            return
        size, destination = self._encoding.size_for(planes.shape[1], 2 * len(planes) // 3), self._destination
        try:
            if self._take is None or self._take.size != size or destination.is_due():
                self.close()
                self._take = Take(self._opened.enter_context(destination.opened()), self._encoding, size)
            self._take.write(slot, planes)
            self.fault = destination.written()
        except (av.FFmpegError, OSError, InputError) as error:
            self.fault = error if isinstance(error, InputError) else destination.explained(error)
            self._retry_s = time.monotonic() + retry_after_s(self.fault)
            self.close()

    def close(self) -> None:
        self._take = None
        with suppress(av.FFmpegError, OSError):
            self._opened.close()


def serve(connection: Connection) -> None:
    target, encoding = connection.recv()
    encoder = Encoder(Server(target) if isinstance(target, Url) else Segments(target), encoding)
    for slot, planes in _frames(connection):
        # Left unhandled, the alarm ends this process, and the outlet starts another.
        signal.alarm(PATIENCE_S if isinstance(target, Url) else _DISK_PATIENCE_S)
        encoder.write(slot, planes)
        signal.alarm(0)
        with suppress(ConnectionError):
            connection.send(encoder.fault and str(encoder.fault))
    signal.alarm(PATIENCE_S)
    encoder.close()


def _frames(connection: Connection) -> Iterator[tuple[int, Array]]:
    """No bytes stand for the same picture again."""
    with suppress(EOFError, OSError):
        while True:
            slot, shape = connection.recv()
            if data := connection.recv_bytes():
                planes = np.frombuffer(data, np.uint8).reshape(shape)
            yield slot, planes


def main() -> None:
    with suppress(EOFError):
        serve(Connection(int(sys.argv[1])))
