"""The thread that reads a camera or a set of recordings, and reconnects."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from wa_rectify.errors import InputError
from wa_rectify.io.connection import retry_after_s
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.packets import KEY_FRAME_PATIENCE_S, WaitCause, on_key_frame_wait
from wa_rectify.io.sources.source import Source
from wa_rectify.runtime.health import Status
from wa_rectify.runtime.runtime import Runtime

Connect: TypeAlias = Callable[[], Iterator[Sequence[Capture]]]
"""Opens one or several cameras, and gives a frame of each at a time, until it fails or ends."""

_SILENT_S = 2.0
_AWAITS_KEY_FRAME = "awaits_key_frame"
_WAITS: dict[WaitCause, str] = {
    "joined": "is connected, and is waiting for a key frame.",
    "silent": "is connected, and has sent no video yet. It may be waiting for a key frame.",
    "lag": "is waiting for a key frame, because decoding fell behind. Lower its resolution or its rate.",
}
_KEY_FRAME_ADVICE = 'set its key frame interval to a second or two, and turn off any "smart" codec.'


def awaits_key_frame(status: Status) -> bool:
    return _AWAITS_KEY_FRAME in status.values


class Reader:
    """A thread that feeds one `Source` for each of `names`, and connects again after a failure.

    One that `can_pause` waits while no frame is needed. With `once`, its end stops the `runtime`.
    """

    def __init__(
        self,
        runtime: Runtime,
        address: str,
        names: Sequence[str],
        connect: Connect,
        *,
        can_pause: bool = False,
        once: bool = False,
    ) -> None:
        self.sources: list[Source] = [_ReaderSource(name, address, self) for name in names]
        self._address, self._connect, self._can_pause, self._once = address, connect, can_pause, once
        self._stopping = runtime.stopping
        self._status, self._heard_s = Status("warn", f"Opening {address}."), 0.0
        runtime.start("reader", self._run)

    def status(self) -> Status:
        if self._status.level == "ok" and time.monotonic() - self._heard_s > _SILENT_S:
            return Status("error", f"No frames come from {self._address}.")
        return self._status

    def _run(self) -> None:
        on_key_frame_wait.set(self._note_waiting)
        while not self._stopping.is_set():
            pause_s = 0.0
            try:
                self._read()
            except InputError as error:
                self._status, pause_s = Status("error", str(error)), retry_after_s(error)
            except Exception as error:
                # The error's own text may hold the URL.
                where = "".join(traceback.format_tb(error.__traceback__))
                self._status = Status("error", f"A fault in this software:\n{where}{type(error).__name__}")
                pause_s = 1
            if self._once:
                self._stopping.set()
            self._stopping.wait(pause_s)

    def _read(self) -> None:
        self._wait_until_needed()
        for captures in self._connect():
            if self._stopping.is_set():
                return
            self._note_working()
            for source, capture in zip(self.sources, captures, strict=True):
                source.deliver(capture)
            self._wait_until_needed()

    def _wait_until_needed(self) -> None:
        while self._can_pause and not any(source.is_needed() for source in self.sources):
            self._note_working()
            if self._stopping.wait(0.1):
                return

    def _note_waiting(self, cause: WaitCause, waited_s: float) -> None:
        if self._stopping.is_set():
            raise InputError(f"{self._address} is no longer read.")
        if waited_s < KEY_FRAME_PATIENCE_S:
            message = f"{self._address} {_WAITS[cause]} To shorten the wait, {_KEY_FRAME_ADVICE}"
            self._status = Status("warn", message, {_AWAITS_KEY_FRAME: True})
        else:
            message = f"{self._address} is connected, but has sent no key frame for over a minute."
            self._status = Status("error", f"{message} On the camera, {_KEY_FRAME_ADVICE}")

    def _note_working(self) -> None:
        self._status, self._heard_s = Status("ok", f"Reading {self._address}."), time.monotonic()


class _ReaderSource(Source):
    def __init__(self, name: str, address: str, reader: Reader) -> None:
        super().__init__(name, address)
        self._reader = reader

    def status(self) -> Status:
        status = self._reader.status()
        return status._replace(message=f"{self.name}: {status.message}")
