"""The sound of one running camera, for one live output."""

import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import av
import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.files.sound import Resampler, stereo_block
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.source import Condition, Source
from wa_rectify.options.video import SoundOptions
from wa_rectify.runtime.health import Health

# After this long with no sound, another camera's is taken.
_SILENT_S = 3.0
# A stamp that is older, or in the future, is from another clock.
_MAX_AGE_S = 5.0
_MAX_CAPTURES = 256


class Cameras(NamedTuple):
    """Those that a picture is drawn from."""

    sources: Sequence[Source] = ()
    offsets_s: Sequence[float] = ()
    """Their time offsets, if they have any."""


NO_CAMERAS = Cameras()


class Heard(NamedTuple):
    end_s: float
    """When the picture that goes with its end was filmed, by the monotonic clock."""
    samples: Array


def filmed_s(capture: Capture) -> float:
    """Its stamp, by the monotonic clock."""
    age_s = (time.time_ns() - capture.stamp_ns) / 1e9
    return time.monotonic() - (age_s if 0 <= age_s <= _MAX_AGE_S else 0)


class Microphone:
    """The cameras' threads only hand frames over. The output's own thread converts them."""

    def __init__(
        self, health: Health, cameras: Cameras, options: SoundOptions, needed: Condition = lambda: True
    ) -> None:
        self._health, self._names = health, [source.name for source in cameras.sources]
        self._named = options.sound_camera
        self.has_sound = self._named in self._names
        """Whether a file should have a sound track: a camera was named for it, or has been heard."""
        self._frames: deque[tuple[float, Sequence[av.AudioFrame]]] = deque(maxlen=_MAX_CAPTURES)
        self._camera: int | None = None
        self._heard_s = self._asked_s = 0.0
        self._resample = Resampler()
        if self._named and not self._names:
            health.warn("sound", "There is no sound, since topics carry none. Start with composed:=true.")
        offsets_s = cameras.offsets_s or [0.0] * len(self._names)
        for camera in options.sound_cameras(self._names) if self._names else ():
            # A panorama has its oldest frame's stamp, which is that of the camera with the greatest offset.
            hear = partial(self._hear, camera, offsets_s[camera] - max(offsets_s))
            cameras.sources[camera].listen(hear, needed)

    def take(self) -> list[Heard]:
        """What has come since the last call."""
        heard = []
        while self._frames:
            end_s, frames = self._frames.popleft()
            if blocks := list(map(stereo_block, self._resample(frames))):
                heard.append(Heard(end_s, np.hstack(blocks)))
        self._report(bool(heard))
        return heard

    def _hear(self, camera: int, shift_s: float, capture: Capture) -> None:
        now_s = time.monotonic()
        if capture.sound and (self._camera is None or camera <= self._camera or self._is_silent(now_s)):
            self._camera, self._heard_s, self.has_sound = camera, now_s, True
            self._frames.append((filmed_s(capture) + shift_s, capture.sound))

    def _is_silent(self, now_s: float) -> bool:
        return now_s - max(self._heard_s, self._asked_s) > _SILENT_S

    def _report(self, is_heard: bool) -> None:
        self._asked_s = self._asked_s or time.monotonic()
        if is_heard and self._camera is not None:
            self._health.ok("sound", f"The sound is from {self._names[self._camera]}.")
        elif self.has_sound and self._is_silent(time.monotonic()):
            name = self._named if self._camera is None else self._names[self._camera]
            self._health.warn("sound", f"No sound comes from {name}. Check that it is set to send any.")
