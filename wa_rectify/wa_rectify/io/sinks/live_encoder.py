"""Encodes one live picture once, for all the outputs that show it, and never blocks the caller."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from wa_rectify.arrays import Array
from wa_rectify.io.address import Url
from wa_rectify.io.files.video_writer import Footage
from wa_rectify.io.frames.colour import planes_size, to_planes
from wa_rectify.io.frames.yuv import Frame
from wa_rectify.io.sinks import encoder_process
from wa_rectify.io.sinks.microphone import Microphone
from wa_rectify.io.sinks.output_process import Delivery
from wa_rectify.io.sinks.pacer import Pacer
from wa_rectify.io.sinks.stream_sender import StreamSender
from wa_rectify.io.sinks.switching import pause_before_retry, wait_until_on
from wa_rectify.io.sources.source import Condition
from wa_rectify.options.video import EncoderOptions, RecordingOptions
from wa_rectify.runtime.health import Status
from wa_rectify.runtime.processes import NotWantedError, python_helper, reply_from
from wa_rectify.runtime.shared_array import SharedArray, shared_memory
from wa_rectify.runtime.threads import start_thread

# An output waits this long for a regular key frame. A server may drop a stream that is silent for 10 s.
_KEY_FRAME_PATIENCE_S = 5.0


class LiveEncoder:
    """It encodes in a helper process, because a hardware encoder can hang or crash."""

    def __init__(
        self, options: EncoderOptions, microphone: Callable[[Condition], Microphone] | None = None
    ) -> None:
        """`microphone` is given the condition on which its sound is needed."""
        self._senders: list[StreamSender] = []
        self._fault: str | None = None
        self._is_closing = False
        self._options, self._microphone = options, microphone(lambda: self.is_on) if microphone else None
        self._pacer = Pacer(options.stream_rate_hz, self._microphone, always_has_sound=True)
        self._changed = threading.Condition()
        self._thread = start_thread("encoder", self._run)

    @property
    def is_on(self) -> bool:
        return not self._is_closing and any(sender.is_on for sender in self._senders)

    def add_output(self, target: Url | RecordingOptions) -> StreamSender:
        """It is switched off at first."""
        self._senders.append(StreamSender(target, self._changed))
        return self._senders[-1]

    def status(self, sender: StreamSender) -> Status:
        return sender.status(self._fault, self._pacer.is_stale)

    def offer(self, image: Frame, filmed_s: float | None = None) -> None:
        """The caller may reuse a BGR image on return. A `Yuv.for_encoder` is not copied, so it must not."""
        if self.is_on:
            self._pacer.offer(to_planes(image), filmed_s)

    def close(self) -> None:
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        for sender in self._senders:
            sender.switch(False)
        for sender in self._senders:
            sender.close()
        self._thread.join()

    def _run(self) -> None:
        while wait_until_on(self._changed, lambda: self.is_on, lambda: self._is_closing):
            with suppress(NotWantedError):
                self._encode_while_on()
            self._fault = None

    def _encode_while_on(self) -> None:
        """The slots go on through a restart of the process, so that the outputs can too."""
        slots = self._pacer.slots(self._wait_for_an_output)
        while self.is_on:
            try:
                with shared_memory() as memory, python_helper(encoder_process.__name__, memory) as connection:
                    connection.send((self._options.encoder, memory))
                    self._encode(slots, connection, SharedArray(memory))
                return
            except (EOFError, OSError):
                self._fault = "The encoder has stalled. Check it with wa-stitch doctor."
                pause_before_retry(self._changed, lambda: self.is_on)

    def _encode(self, slots: Footage, connection: Connection, shared: SharedArray) -> None:
        sent: Array | None = None
        key_s = time.monotonic()
        for slot, planes, sound in slots:
            if planes is not sent:
                shared.shaped(planes.shape)[:] = sent = planes
            senders = [sender for sender in self._senders if sender.is_up]
            needs_key_frame = self._needs_key_frame(senders, time.monotonic() - key_s)
            encoding = self._options.encoding_for(*planes_size(planes))
            connection.send(encoder_process.Request(slot, planes.shape, encoding, needs_key_frame))
            reply = reply_from(connection, lambda: self.is_on)
            if isinstance(reply, str):
                self._fault = reply
                pause_before_retry(self._changed, lambda: self.is_on)
                continue
            if reply:
                self._fault = None
            if needs_key_frame or any(frame.is_key for frame in reply):
                key_s = time.monotonic()
            # A stream always has sound, if only silence. A file has none until its microphone has.
            has_sound = bool(self._microphone and self._microphone.has_sound)
            for sender in senders:
                sender.deliver(Delivery(encoding, reply, sound if has_sound or sender.is_stream else None))

    def _needs_key_frame(self, senders: list[StreamSender], since_s: float) -> bool:
        """Some GStreamer encoders give none by themselves, and then no segment would ever end."""
        is_wanted = any(sender.wants_key_frame for sender in senders)
        patience_s = _KEY_FRAME_PATIENCE_S + (0 if is_wanted else self._options.keyframe_s)
        return since_s > patience_s or any(sender.has_just_started for sender in senders)

    def _wait_for_an_output(self) -> bool:
        """The quickest output sets the pace. So with a slow link alone, the rate falls and nothing queues."""
        with self._changed:
            self._changed.wait_for(lambda: not self.is_on or any(own.is_ready for own in self._senders))
        return self.is_on
