"""A live camera's packets, from their arrival to the decoder: the wait for a key frame, and lag."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from contextvars import ContextVar
from queue import Empty, SimpleQueue
from typing import Literal, NamedTuple, TypeAlias

import av

from wa_rectify.runtime.threads import start_thread

KEY_FRAME_PATIENCE_S = 65.0
"""Cameras that save bandwidth send a key frame as rarely as once a minute."""
LATE_NS = 200_000_000
_MAX_LAG_NS = 3_000_000_000
_CATCH_UP_NS = 1_000_000_000
_POLL_S = 0.25
# A shorter wait for a key frame is not worth a message.
_USUAL_WAIT_S = 1.0

WaitCause: TypeAlias = Literal["joined", "silent", "lag"]
on_key_frame_wait: ContextVar[Callable[[WaitCause, float], None]] = ContextVar("on_key_frame_wait")
"""Set by the thread that reads a camera. It is told why that camera gives no frame, and for how long."""


class ReceivedPacket(NamedTuple):
    packet: av.Packet
    arrival_ns: int


class Backlog:
    """The packets that wait for the decoder. None is kept whose key frame is missing."""

    def __init__(self) -> None:
        self.packets: deque[ReceivedPacket] = deque()
        self.wait_cause: WaitCause | None = "silent"
        self._newest_key: ReceivedPacket | None = None
        self._bad_lag: tuple[int, int] | None = None

    def add(self, received: ReceivedPacket) -> None:
        if received.packet.is_keyframe:
            self._newest_key, self.wait_cause = received, None
        if self.wait_cause is None:
            self.packets.append(received)
        elif self.wait_cause == "silent":
            self.wait_cause = "joined"

    def take(self, now_ns: int) -> ReceivedPacket | None:
        """If decoding lags, it skips to the newest key frame. If that does not help, it waits for one."""
        if not self.packets:
            return None
        if now_ns - self.packets[0].arrival_ns > LATE_NS:
            while self._newest_key and self.packets[0] is not self._newest_key:
                self.packets.popleft()
        received = self.packets.popleft()
        if received is self._newest_key:
            self._newest_key = None
        if self._is_hopeless(now_ns, now_ns - received.arrival_ns):
            self.packets.clear()
            self.wait_cause, self._bad_lag = "lag", None
            return None
        return received

    def _is_hopeless(self, now_ns: int, lag_ns: int) -> bool:
        """After a stall, the decoder may catch up much sooner than the next key frame comes."""
        if lag_ns <= _MAX_LAG_NS:
            self._bad_lag = None
            return False
        then_ns, earlier_lag_ns = self._bad_lag = self._bad_lag or (now_ns, lag_ns)
        if now_ns - then_ns < _CATCH_UP_NS:
            return False
        self._bad_lag = now_ns, lag_ns
        return lag_ns >= earlier_lag_ns


def receive_packets(
    packets: Iterator[av.Packet], close: Callable[[], None], timeout_s: float = math.inf
) -> Generator[tuple[ReceivedPacket, bool], None, None]:
    """Yields (packet, whether it is the newest). A thread reads them, so no delay builds up in the socket.

    `timeout_s` counts from the first packet, since some servers send nothing before a key frame.
    """
    queue: SimpleQueue[ReceivedPacket | Exception] = SimpleQueue()
    done = threading.Event()
    start_thread("packets", _read, packets, close, queue, done)
    item: ReceivedPacket | Exception | None
    backlog, failure = Backlog(), None
    heard_s = taken_s = time.monotonic()
    try:
        while True:
            with suppress(Empty):
                while not failure and (item := queue.get(not backlog.packets, _POLL_S)):
                    if isinstance(item, Exception):
                        failure = item
                    else:
                        heard_s = time.monotonic()
                        backlog.add(item)
                    if backlog.wait_cause:
                        break
            if received := backlog.take(time.time_ns()):
                yield received, not backlog.packets
                taken_s = time.monotonic()
            elif failure:
                raise failure
            elif queue.empty():
                patience_s = KEY_FRAME_PATIENCE_S if backlog.wait_cause == "silent" else 0
                if time.monotonic() - heard_s > max(timeout_s, patience_s):
                    raise TimeoutError
                report_wait(backlog.wait_cause, time.monotonic() - taken_s)
    finally:
        done.set()
        # The error's traceback holds this frame. That cycle would keep the decoder until a full collection.
        failure = item = None


def report_wait(cause: WaitCause | None, waited_s: float) -> None:
    if cause and waited_s > _USUAL_WAIT_S and (report := on_key_frame_wait.get(None)):
        report(cause, waited_s)


def _read(
    packets: Iterator[av.Packet],
    close: Callable[[], None],
    queue: SimpleQueue[ReceivedPacket | Exception],
    done: threading.Event,
) -> None:
    try:
        for packet in packets:
            if done.is_set():
                break
            if packet.size:
                queue.put(ReceivedPacket(packet, time.time_ns()))
        queue.put(EOFError())
    except Exception as error:
        queue.put(error.with_traceback(None))
    finally:
        # Closing a container frees its decoder, so wait until the consumer has finished with it.
        done.wait()
        close()
