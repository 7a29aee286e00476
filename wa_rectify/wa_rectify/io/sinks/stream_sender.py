"""Sends encoded video to a server or a disk, and never blocks the encoder."""

import threading
from collections import deque
from contextlib import suppress
from itertools import dropwhile
from multiprocessing.connection import Connection

from wa_rectify.io.address import Url
from wa_rectify.io.sinks import output_process
from wa_rectify.io.sinks.network_sink import NetworkSink
from wa_rectify.io.sinks.output_process import Delivery
from wa_rectify.io.sinks.segments import SegmentSink
from wa_rectify.io.sinks.switching import pause_before_retry, wait_until_on
from wa_rectify.options.video import RecordingOptions
from wa_rectify.runtime.health import Status
from wa_rectify.runtime.processes import NotWantedError, python_helper, reply_from
from wa_rectify.runtime.threads import start_thread

_REMEDY = "Check the network or the disk, or lower the bitrate."


class StreamSender:
    """It sends from a helper process, because FFmpeg can hang forever on a connection."""

    def __init__(self, target: Url | RecordingOptions, changed: threading.Condition) -> None:
        """`changed` is notified of each change of `is_on` and `is_ready`."""
        self._sink = NetworkSink(target) if isinstance(target, Url) else SegmentSink(target)
        self._action = (
            f"Streaming to {target}" if isinstance(target, Url) else f"Recording into {target.record}"
        )
        self.is_stream, self._changed = isinstance(target, Url), changed
        self._queue: deque[Delivery] = deque()
        self._fault: str | None = None
        self.is_on = self._is_closing = self._has_process = self._is_sending = False
        self._awaits_key_frame = True
        self.has_just_started = True
        """Whether it was switched on, and is waiting for its first video."""
        self._thread = start_thread("stream sender", self._run)

    @property
    def is_up(self) -> bool:
        """Whether it takes deliveries."""
        return self.is_on and self._has_process

    @property
    def is_ready(self) -> bool:
        return self.is_up and not self._queue

    @property
    def wants_key_frame(self) -> bool:
        """Whether it could go on, or connect again, at the next one."""
        return not self._queue and (self._awaits_key_frame or self._fault is not None)

    def status(self, encoder_fault: str | None, is_stale: bool) -> Status:
        action = self._action
        if not self.is_on:
            return Status("ok", f"Not {action[0].lower()}{action[1:]}.")
        if fault := encoder_fault or self._fault:
            return Status("error", fault)
        if is_stale:
            return Status(
                "warn", f"{action} {'in black' if self._is_sending else 'waits'}: no pictures come."
            )
        if self._is_sending and self._awaits_key_frame:
            return Status("warn", f"{action} cannot keep up, and skips pictures. {_REMEDY}")
        return Status("ok", f"{action}." if self._is_sending else f"{action} begins.")

    def switch(self, on: bool) -> None:
        with self._changed:
            if on and not self.is_on:
                self.has_just_started, self._fault = True, None
            self.is_on = on
            self._changed.notify_all()

    def deliver(self, delivery: Delivery) -> None:
        """If too much waits, pictures are dropped up to the next key frame. Sound is kept."""
        with self._changed:
            if not self._has_process:
                return
            max_frames = self._sink.max_lag_s * delivery.encoding.rate_hz
            if sum(len(waiting.frames) for waiting in self._queue) > max_frames:
                self._queue = deque(waiting._replace(frames=[]) for waiting in self._queue)
                self._awaits_key_frame = True
            frames = list(
                dropwhile(lambda frame: self._awaits_key_frame and not frame.is_key, delivery.frames)
            )
            self.has_just_started, self._awaits_key_frame = False, self._awaits_key_frame and not frames
            self._queue.append(delivery._replace(frames=frames))
            self._changed.notify_all()

    def close(self) -> None:
        self._is_closing = True
        self.switch(False)
        self._thread.join()

    def _run(self) -> None:
        while wait_until_on(self._changed, lambda: self.is_on, lambda: self._is_closing):
            try:
                with suppress(NotWantedError), python_helper(output_process.__name__) as connection:
                    self._send(connection)
                self._fault = None
            except (EOFError, OSError):
                self._fault = f"{self._action} has stalled. {_REMEDY}"
                pause_before_retry(self._changed, lambda: self.is_on)

    def _send(self, connection: Connection) -> None:
        try:
            connection.send(self._sink)
            reply_from(connection, lambda: self.is_on)
            with self._changed:
                self._has_process = True
                self._changed.notify_all()
            while delivery := self._next_delivery():
                connection.send(delivery)
                fault = reply_from(connection, self._is_reply_wanted)
                if delivery.frames:
                    self._fault, self._is_sending = fault, not fault
        finally:
            with self._changed:
                self._has_process, self._is_sending, self._awaits_key_frame = False, False, True
                self._queue.clear()

    def _is_reply_wanted(self) -> bool:
        """A recording that is switched off still writes what waits."""
        return self.is_on if self.is_stream else not self._is_closing

    def _next_delivery(self) -> Delivery | None:
        """None once it is switched off and all is sent."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or not self.is_on)
            self._changed.notify_all()
            return self._queue.popleft() if self._queue else None
