"""Sends live video to a server or a disk, and never blocks the caller."""

import sys
import threading
import time
from multiprocessing.connection import Connection

from wa_rectify.arrays import Array
from wa_rectify.io.address import Url
from wa_rectify.io.frames.colour import to_planes
from wa_rectify.io.frames.yuv import Frame
from wa_rectify.io.sinks.microphone import Microphone
from wa_rectify.io.sinks.pacer import Pacer
from wa_rectify.options.video import EncoderOptions, RecordingOptions
from wa_rectify.runtime.health import Status
from wa_rectify.runtime.processes import helper_process
from wa_rectify.runtime.shared_array import SharedArray, shared_memory
from wa_rectify.runtime.threads import start_thread

_RETRY_S = 0.5
# The helper gets our import path, so that it imports nothing from the current folder.
_HELPER_CODE = (
    "import sys; sys.path[:] = sys.argv[1:-1]; from wa_rectify.io.sinks.encoder import main; main()"
)


class StreamSender:
    """Encodes and sends in a helper process, because FFmpeg can hang forever on a connection."""

    def __init__(
        self, target: Url | RecordingOptions, encoding: EncoderOptions, microphone: Microphone | None = None
    ) -> None:
        self._target, self._encoding = target, encoding
        action = f"Streaming to {target}" if isinstance(target, Url) else f"Recording into {target.record}"
        self._action, self._off_status = action, Status("ok", f"Not {action[0].lower()}{action[1:]}.")
        self._pacer = Pacer(encoding.stream_rate_hz, microphone, isinstance(target, Url))
        self._fault: str | None = None
        self._is_sending = self._is_closing = False
        self._on = threading.Event()
        self._thread = start_thread("stream sender", self._run)

    @property
    def is_on(self) -> bool:
        return self._on.is_set() and not self._is_closing

    @property
    def status(self) -> Status:
        if not self.is_on:
            return self._off_status
        if self._fault:
            return Status("error", self._fault)
        if self._pacer.is_stale:
            state = "in black" if self._is_sending else "waits"
            return Status("warn", f"{self._action} {state}: no pictures come.")
        return Status("ok", f"{self._action}." if self._is_sending else f"{self._action} begins.")

    def switch(self, on: bool) -> None:
        if on:
            self._on.set()
        else:
            self._on.clear()

    def offer(self, image: Frame, filmed_s: float | None = None) -> None:
        """The caller may reuse a BGR image on return. A `Yuv.for_encoder` is not copied, so it must not."""
        if self.is_on:
            self._pacer.offer(to_planes(image), filmed_s)

    def close(self) -> None:
        self._is_closing = True
        self._on.set()
        self._thread.join()

    def _run(self) -> None:
        while self._on.wait() and not self._is_closing:
            try:
                command = [sys.executable, "-c", _HELPER_CODE, *sys.path]
                with shared_memory() as memory, helper_process(command, memory) as connection:
                    connection.send((self._target, self._encoding, memory))
                    self._send(connection, SharedArray(memory))
                self._fault = None
            except (EOFError, OSError):
                remedy = "Check the network or the disk, or lower the bitrate."
                self._fault = f"{self._action} has stalled. {remedy}"
                time.sleep(_RETRY_S)
            self._is_sending = False

    def _send(self, connection: Connection, shared: SharedArray) -> None:
        sent: Array | None = None
        for slot, planes, sound in self._pacer.slots(lambda: self.is_on):
            if planes is not sent:
                shared.shaped(planes.shape)[:] = sent = planes
            connection.send((slot, planes.shape, sound))
            while not connection.poll(0.1):
                if not self.is_on:
                    return
            self._fault = connection.recv()
            self._is_sending = self._fault is None
