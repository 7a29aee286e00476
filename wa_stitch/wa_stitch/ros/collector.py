"""Raw frames for a calibration, gathered over a few seconds."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from sensor_msgs.msg import Image as ImageMessage

from wa_rectify import InputError
from wa_rectify.fit.pictures import MAX_FRAMES
from wa_rectify.media.clip import Clip
from wa_rectify.media.messages import stamp_ns, to_frame
from wa_rectify.ros.camera_feed import CameraFeed
from wa_stitch.ros.frame_sets import FrameSets
from wa_stitch.ros.settings import StitchSettings

_WAIT_FOR_FRAMES_S = 4.0
# A driver's camera_info may be discovered a little after its images.
_DISCOVERY_S = 0.3
_MAX_HELD_BYTES = 200e6


class Collector:
    def __init__(self, raw: Mapping[str, CameraFeed], settings: StitchSettings) -> None:
        self.is_collecting = False
        self._raw, self._pool_s = raw, settings.pool_s
        self._sets = FrameSets(list(raw.values()), settings, lambda: self.is_collecting)
        self.clips: list[Clip] = []
        """Of the time that `collect` last took."""
        self._offsets_s = settings.for_cameras(len(raw))
        for camera, feed in enumerate(raw.values()):
            feed.infos.want_while(lambda: self.is_collecting)
            feed.images.listen(partial(self._film, camera))

    def collect(self, should_stop: Callable[[], bool]) -> dict[str, list[ImageMessage]]:
        """Each camera's frames at the same moments. If some camera has none, it alone has an empty list.

        The drivers' calibrations are waited for too, and stay on the feeds until `is_collecting` is cleared.
        """
        self.clips = [Clip() for _ in self._raw]
        self.is_collecting = True
        moments: list[list[ImageMessage]] = []
        heard: list[ImageMessage | None] = [None] * len(self._raw)
        deadline_s, due_s, end_s = time.monotonic() + _WAIT_FOR_FRAMES_S, 0.0, math.inf
        while (now_s := time.monotonic()) < deadline_s and not should_stop():
            if (newest := self._sets.take()) and any(newest):
                heard = newest
                if all(newest) and now_s >= due_s and _fits(moments, whole := list(filter(None, newest))):
                    moments.append(whole)
                    due_s = now_s + self._pool_s / MAX_FRAMES if self._pool_s else math.inf
                    end_s = min(end_s, now_s + max(self._pool_s, _DISCOVERY_S))
                    deadline_s = max(deadline_s, end_s + _DISCOVERY_S)
            infos = [feed.infos for feed in self._raw.values() if feed.infos.is_published]
            if now_s > end_s and all(info.newest for info in infos):
                break
            time.sleep(0.05)
        frames = zip(*moments, strict=True) if moments else ([each] if each else [] for each in heard)
        return dict(zip(self._raw, map(list, frames), strict=True))

    def _film(self, camera: int, message: ImageMessage) -> None:
        # The calibration itself reports a frame that cannot be used.
        with suppress(InputError):
            if self.is_collecting:
                self.clips[camera].add(stamp_ns(message) / 1e9 + self._offsets_s[camera], to_frame(message))


def _fits(moments: list[list[ImageMessage]], new: list[ImageMessage]) -> bool:
    if not moments:
        return True
    is_same_size = all(
        (a.width, a.height) == (b.width, b.height) for a, b in zip(moments[0], new, strict=True)
    )
    held_bytes = (len(moments) + 1) * sum(3 * each.width * each.height for each in new)
    return is_same_size and len(moments) < MAX_FRAMES and held_bytes <= _MAX_HELD_BYTES
