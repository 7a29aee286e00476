"""Publishes live video to an RTMP, RTSP or SRT server."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import av
from av.container import OutputContainer

from wa_rectify.errors import InputError
from wa_rectify.io.address import Url
from wa_rectify.io.codecs.gstreamer import GstPipeline
from wa_rectify.io.connection import PATIENCE_S, explained, secure_options

_FLV = "flv", {"flush_packets": "1", "flvflags": "no_duration_filesize", "tcp_nodelay": "1"}
_MUXERS = {
    "rtmp": _FLV,
    "rtmps": _FLV,
    "rtsp": ("rtsp", {"rtsp_transport": "tcp"}),
    "srt": ("mpegts", {"flush_packets": "1"}),
}
# A picture goes out at the next packet, and does not wait for the sound of its time.
_NO_WAIT_FOR_SOUND = {"max_interleave_delta": "1"}
# A server may accept a few seconds of video before it refuses the stream key.
_PROBATION_S = 5.0


class NetworkSink:
    early_sound_s = 0
    """How far before the first picture sound may begin."""
    timeout_s = PATIENCE_S
    """A write that takes longer counts as hung."""
    max_lag_s = 0.5
    """How much video may wait to be written."""

    def __init__(self, url: Url) -> None:
        self._url = url
        self._pipeline: GstPipeline | None = None
        self._probation_end_s = 0.0
        self._has_written = False
        self._last_refusal: InputError | None = None

    @contextmanager
    def open(self) -> Iterator[OutputContainer]:
        self._has_written, self._probation_end_s, url = False, time.monotonic() + _PROBATION_S, self._url
        with ExitStack() as stack:
            target = self._open_srt_pipe(stack) if url.scheme == "srt" else url.secret
            muxer, options = _MUXERS[url.scheme]
            options = options | _NO_WAIT_FOR_SOUND | secure_options(url)
            yield stack.enter_context(av.open(target, "w", muxer, container_options=options))

    def should_rotate(self) -> bool:
        return False

    def after_write(self) -> InputError | None:
        """Returns the previous connection's refusal, until this one has lasted `_PROBATION_S`."""
        self._has_written = True
        # srtsink only warns of a lost or refused connection. `auto-reconnect=false` needs GStreamer 1.22.
        if self._pipeline and self._pipeline.has_complained():
            raise ConnectionAbortedError
        if time.monotonic() > self._probation_end_s:
            self._last_refusal = None
        return self._last_refusal

    def explain_error(self, error: av.FFmpegError | OSError) -> InputError:
        was_up = self._has_written and time.monotonic() > self._probation_end_s
        fault = explained(error, self._url, was_up=was_up)
        self._last_refusal = fault if self._has_written and not was_up else None
        return fault

    def _open_srt_pipe(self, stack: ExitStack) -> str:
        """PyAV's wheels have no SRT."""
        writer, reader = map(stack.enter_context, socket.socketpair())
        uri = self._url.secret.replace("#", "%23").replace("\\", "%5C").replace('"', "%22")
        # The queue's 10 MB take the video while SRT connects, so that a dead server does not block us.
        sink = f'queue max-size-buffers=0 max-size-time=0 ! srtsink uri="{uri}" sync=false'
        try:
            pipeline = GstPipeline(f"fdsrc fd={reader.fileno()} ! {sink}")
        except InputError:
            raise InputError(
                "SRT needs GStreamer's plugin. Run: sudo apt install gstreamer1.0-plugins-bad"
            ) from None
        self._pipeline = stack.enter_context(closing(pipeline))
        return f"pipe:{writer.fileno()}"
