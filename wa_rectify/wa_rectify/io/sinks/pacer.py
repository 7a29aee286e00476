"""Turns pictures that arrive irregularly into a constant frame rate."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wa_rectify.arrays import Array
from wa_rectify.io.codecs.muxer import Sound
from wa_rectify.io.frames.colour import black_planes
from wa_rectify.io.sinks.microphone import Microphone
from wa_rectify.io.sinks.sound_pacer import SoundPacer

# After this long, black is sent, because a frozen picture would look like a quiet scene.
_STALE_S = 2.5
# FFmpeg holds a picture back until a later packet comes. So silence runs ahead, by more than AAC's own delay.
_STREAM_LEAD = 4096


class _Picture(NamedTuple):
    planes: Array
    arrived_s: float
    filmed_s: float


class Pacer:
    """Takes yuv420p pictures. A slot is a frame number at the output rate."""

    def __init__(
        self, rate_hz: float, microphone: Microphone | None = None, always_has_sound: bool = False
    ) -> None:
        """Unless it `always_has_sound`, if only silence, it has none until the microphone has."""
        self._rate_hz, self._microphone, self._always_has_sound = rate_hz, microphone, always_has_sound
        self._newest: _Picture | None = None
        self._arrived = threading.Event()

    @property
    def is_stale(self) -> bool:
        return self._newest is None or time.monotonic() - self._newest.arrived_s > _STALE_S

    def offer(self, picture: Array, filmed_s: float | None = None) -> None:
        now_s = time.monotonic()
        self._newest = _Picture(picture, now_s, filmed_s or now_s)
        self._arrived.set()

    def slots(self, goes_on: Callable[[], bool]) -> Iterator[tuple[int, Array, Sound | None]]:
        """Yields increasing slots that follow the clock, each with the newest picture, once there is one.

        A picture goes out as soon as it arrives, if that is near its slot. Otherwise the last one repeats.
        Slots are skipped only when the consumer cannot keep up.
        """
        while goes_on() and self._newest is None:
            self._arrived.wait(0.1)
        start_s, slot, shown = time.monotonic(), 0, None
        sound_pacer = SoundPacer(self._rate_hz, _STREAM_LEAD if self._always_has_sound else 0)
        while goes_on() and self._newest:
            time.sleep(max(0, start_s + (slot - 1) / self._rate_hz - time.monotonic()))
            self._arrived.wait(start_s + (slot + 1) / self._rate_hz - time.monotonic())
            self._arrived.clear()
            slot = max(slot, int((time.monotonic() - start_s) * self._rate_hz) - 2)
            picture, is_stale, microphone = self._newest, self.is_stale, self._microphone
            if picture is not shown:
                # The first one may be left from before a pause.
                waited_s = 0 if shown else time.monotonic() - picture.arrived_s
                sound_pacer.note_picture(slot, picture.filmed_s + waited_s)
            sound, shown = sound_pacer.take(slot, microphone.take() if microphone else ()), picture
            has_sound = self._always_has_sound or (microphone and microphone.has_sound)
            planes = black_planes(picture.planes.shape) if is_stale else picture.planes
            yield slot, planes, sound if has_sound else None
            slot += 1
