"""The helper process of a `StreamSender`. It replies to each `Delivery` with None or an error message."""

import signal
import time
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import av

from wa_rectify.errors import InputError
from wa_rectify.io.codecs.encoding import CodedFrame, Encoding
from wa_rectify.io.codecs.h264_track import H264Track
from wa_rectify.io.codecs.muxer import Muxer, Sound
from wa_rectify.io.connection import PATIENCE_S, retry_after_s
from wa_rectify.io.files.sound import SOUND_RATE_HZ, WAIT_FOR_SOUND_S
from wa_rectify.runtime.processes import answer_requests

if TYPE_CHECKING:
    from wa_rectify.io.sinks.network_sink import NetworkSink
    from wa_rectify.io.sinks.segments import SegmentSink

Sink: TypeAlias = "NetworkSink | SegmentSink"

_MAX_GAP_S = 30


class Delivery(NamedTuple):
    """What one slot gave. A hardware encoder may give its frames some slots late."""

    encoding: Encoding
    frames: list[CodedFrame]
    sound: Sound | None


class _OpenOutput(NamedTuple):
    """One connection or one segment file. Its timestamps start at 0."""

    encoding: Encoding
    track: H264Track
    muxer: Muxer
    first_sample: int


class OutputWriter:
    """Opens a new output at a key frame: after a failure or a gap, to rotate, or for a new size or sound."""

    def __init__(self, sink: Sink) -> None:
        self._sink, self._stack = sink, ExitStack()
        self._output: _OpenOutput | None = None
        self._retry_at_s, self._last_slot = 0.0, 0
        self._fault: InputError | None = None

    def write(self, delivery: Delivery) -> str | None:
        """Returns the present fault."""
        try:
            if time.monotonic() >= self._retry_at_s:
                self._write(*delivery)
        except (av.FFmpegError, OSError, InputError) as error:
            self._fault = error if isinstance(error, InputError) else self._sink.explain_error(error)
            self._retry_at_s = time.monotonic() + retry_after_s(self._fault)
            self.close()
        return str(self._fault) if self._fault else None

    def close(self) -> None:
        self._output = None
        with suppress(av.FFmpegError, OSError):
            self._stack.close()

    def _write(self, encoding: Encoding, frames: list[CodedFrame], sound: Sound | None) -> None:
        # Sound is written only with video, and would pile up while an encoder gives none.
        if sound and sound.start / SOUND_RATE_HZ > self._last_slot / encoding.rate_hz + _MAX_GAP_S:
            self.close()
        for frame in frames:
            if frame.is_key and self._is_due(encoding, frame.slot, sound):
                self.close()
                self._output = self._open(encoding, frame)
            if output := self._output:
                self._add_sound(sound)
                output.muxer.mux([output.track.packet(frame)])
                sound, self._last_slot, self._fault = None, frame.slot, self._sink.after_write()
        self._add_sound(sound)

    def _add_sound(self, sound: Sound | None) -> None:
        if sound and (output := self._output):
            output.muxer.add_sound(Sound(sound.start - output.first_sample, sound.samples))

    def _is_due(self, encoding: Encoding, slot: int, sound: Sound | None) -> bool:
        output = self._output
        follows = 0 < slot - self._last_slot <= _MAX_GAP_S * encoding.rate_hz
        if output is None or output.encoding != encoding or not follows:
            return True
        return bool(sound and output.muxer.is_without_sound) or self._sink.should_rotate()

    def _open(self, encoding: Encoding, first: CodedFrame) -> _OpenOutput:
        enter, rate_hz = self._stack.enter_context, encoding.rate_hz
        wait_frames = round(WAIT_FOR_SOUND_S * rate_hz) - first.slot
        container, earliest = enter(self._sink.open()), -self._sink.early_sound_s * SOUND_RATE_HZ
        muxer = enter(closing(Muxer(container, wait_frames, earliest)))
        track = H264Track(container, first, rate_hz)
        return _OpenOutput(encoding, track, muxer, round(first.slot * SOUND_RATE_HZ / rate_hz))


def serve(connection: Connection) -> None:
    sink = connection.recv()
    writer = OutputWriter(sink)
    connection.send(None)  # It is ready.
    answer_requests(connection, writer.write, sink.timeout_s)
    signal.alarm(PATIENCE_S)
    writer.close()
