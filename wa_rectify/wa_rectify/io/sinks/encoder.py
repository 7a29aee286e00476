"""The encoder process of a `StreamSender`. It replies to each frame with None or an error message."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

import av

from wa_rectify.arrays import Array
from wa_rectify.errors import InputError
from wa_rectify.io.address import Url
from wa_rectify.io.codecs import gstreamer
from wa_rectify.io.codecs.muxer import Muxer, Sound
from wa_rectify.io.codecs.selection import Encode, open_encoder
from wa_rectify.io.connection import PATIENCE_S, retry_after_s
from wa_rectify.io.files.sound import SOUND_RATE_HZ
from wa_rectify.io.frames.colour import to_video_frame
from wa_rectify.io.sinks.network_sink import NetworkSink
from wa_rectify.io.sinks.pacer import WAIT_FOR_SOUND_S
from wa_rectify.io.sinks.segments import SegmentSink
from wa_rectify.options.video import EncoderOptions
from wa_rectify.runtime.shared_array import SharedArray

_DISK_TIMEOUT_S = 60


class OpenOutput(NamedTuple):
    """One connection or one segment file. Its timestamps start at 0."""

    encode: Encode
    size: tuple[int, int]
    muxer: Muxer
    first_slot: int
    first_sample: int

    def write(self, slot: int, planes: Array, sound: Sound | None) -> None:
        self.muxer.add_sound(sound and Sound(sound.start - self.first_sample, sound.samples))
        frame = to_video_frame(planes).reformat(*self.size, interpolation="AREA")
        frame.pts = slot - self.first_slot
        self.encode(frame)


class StreamEncoder:
    """Opens a new output after a failure, for a rotation or a new frame size, and when sound begins."""

    def __init__(self, sink: NetworkSink | SegmentSink, options: EncoderOptions) -> None:
        self._sink, self._options = sink, options
        self._stack = ExitStack()
        self._output: OpenOutput | None = None
        self._retry_at_s = 0.0
        self.fault: InputError | None = None

    def write(self, slot: int, planes: Array, sound: Sound | None) -> None:
        if time.monotonic() < self._retry_at_s:
            return
        size, sink = self._options.size_for(planes.shape[1], 2 * len(planes) // 3), self._sink
        try:
            output = self._output
            if (
                not output
                or output.size != size
                or (sound and output.muxer.is_without_sound)
                or sink.should_rotate()
            ):
                self.close()
                output = self._output = self._open(slot, size)
            output.write(slot, planes, sound)
            self.fault = sink.after_write()
        except (av.FFmpegError, OSError, InputError) as error:
            self.fault = error if isinstance(error, InputError) else sink.explain_error(error)
            self._retry_at_s = time.monotonic() + retry_after_s(self.fault)
            self.close()

    def close(self) -> None:
        self._output = None
        with suppress(av.FFmpegError, OSError):
            self._stack.close()

    def _open(self, slot: int, size: tuple[int, int]) -> OpenOutput:
        enter, rate_hz = self._stack.enter_context, self._options.stream_rate_hz
        wait_frames = round(WAIT_FOR_SOUND_S * rate_hz) - slot
        container, earliest = enter(self._sink.open()), -self._sink.early_sound_s * SOUND_RATE_HZ
        muxer = enter(closing(Muxer(container, wait_frames, earliest)))
        encode = enter(open_encoder(container, self._options, size, muxer.mux))
        return OpenOutput(encode, size, muxer, slot, round(slot * SOUND_RATE_HZ / rate_hz))


def serve(connection: Connection) -> None:
    target, options, memory = connection.recv()
    encoder = StreamEncoder(NetworkSink(target) if isinstance(target, Url) else SegmentSink(target), options)
    if options.encoder != "ffmpeg":
        # Loading can be slow, so do it before the watchdog runs. The first frame reports any failure.
        with suppress(InputError):
            gstreamer.load_library()
    for slot, planes, sound in _receive_frames(connection, SharedArray(memory)):
        # A watchdog: the unhandled SIGALRM ends this process, and the `StreamSender` starts another.
        signal.alarm(PATIENCE_S if isinstance(target, Url) else _DISK_TIMEOUT_S)
        encoder.write(slot, planes, sound)
        signal.alarm(0)
        with suppress(ConnectionError):
            connection.send(encoder.fault and str(encoder.fault))
    signal.alarm(PATIENCE_S)
    encoder.close()


def _receive_frames(connection: Connection, shared: SharedArray) -> Iterator[tuple[int, Array, Sound | None]]:
    """A picture is valid until the reply to it."""
    with suppress(EOFError, OSError):
        while True:
            slot, shape, sound = connection.recv()
            yield slot, shared.shaped(shape), sound


def main() -> None:
    with suppress(EOFError):
        serve(Connection(int(sys.argv[-1])))
