"""Collects the frames for a calibration from running cameras."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from wa_rectify.arrays import Image
from wa_rectify.errors import InputError
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.packets import KEY_FRAME_PATIENCE_S
from wa_rectify.io.sources.readers import awaits_key_frame
from wa_rectify.io.sources.samples import FOOTAGE_HZ, MOMENTS, Clip, Moment, Samples, clock_skews_s
from wa_rectify.io.sources.source import Source, camera_subject
from wa_rectify.io.sources.synchronizer import Synchronizer
from wa_rectify.options.video import TimingOptions
from wa_rectify.runtime.runtime import Runtime

# Long enough for a connection. The wait for a key frame does not count.
_WAIT_FOR_FRAMES_S = 15.0
_WAIT_AFTER_FAULT_S = 4.0
# A driver's camera_info may be discovered a little after its images.
_DISCOVERY_S = 0.3
_MAX_HELD_BYTES = 200e6


class NoFramesError(InputError):
    """A camera sent nothing in time."""


class FrameCollector:
    def __init__(self, runtime: Runtime, sources: Sequence[Source], timing: TimingOptions) -> None:
        self.sources, self.names = sources, [source.name for source in sources]
        self.is_collecting = self._is_filming = False
        self._stopping, self._pool_s = runtime.stopping, timing.pool_s
        self._health = runtime.health
        self._offsets_s = timing.offsets_s(len(sources))
        self._synchronizer = Synchronizer(self._offsets_s, timing.timeout_s)
        self._synchronizer.listen_to(sources, lambda: self.is_reading)
        self._clips: list[Clip] = []
        for camera, source in enumerate(sources):
            source.need_lens_while(lambda: self.is_collecting)
            source.listen(partial(self._add_to_clip, camera), lambda: self.is_collecting)

    @property
    def is_reading(self) -> bool:
        return self.is_collecting or self._is_filming

    def first(self) -> list[Image]:
        return [images[0] for images in self.samples(pool_s=0).images]

    def samples(self, pool_s: float | None = None) -> Samples:
        """A few moments from now on. Raises InputError, with the cause, if a camera gives no usable frame."""
        self._clips = [Clip() for _ in self.sources]
        self.is_collecting = True
        try:
            moments = self._moments(self._pool_s if pool_s is None else pool_s)
            lenses = [source.lens() for source in self.sources]
        finally:
            self.is_collecting = False
        by_camera = list(zip(*moments, strict=True))
        images = [[capture.image() for capture in captures] for captures in by_camera]
        times_s = [[self._time_s(camera, capture) for capture in own] for camera, own in enumerate(by_camera)]
        aspects = [capture.pixel_aspect for capture in moments[0]]
        epoch_s = times_s[0][0]
        footage = partial(self._footage, _sizes(moments[0]), epoch_s)
        return Samples(
            self.names,
            images,
            times_s,
            lenses,
            lambda: self._clips,
            self._offsets_s,
            aspects,
            footage,
            epoch_s,
            is_live=True,
        )

    def _footage(self, sizes: list[tuple[int, int]], epoch_s: float) -> Iterator[Moment]:
        """It ends if the clock stops or steps back, as when a bag is played in a loop."""
        self._is_filming, heard_s, latest_s, skews_s = True, time.monotonic(), -math.inf, None
        silent: list[Source] = []
        try:
            while not self._stopping.wait(-time.monotonic() % (1 / FOOTAGE_HZ)):
                now_s = time.monotonic()
                if captures := self._synchronizer.take(now_s):
                    cameras = zip(self.sources, captures, sizes, strict=True)
                    silent = [source for source, own, size in cameras if not own or own.size != size]
                if now_s - heard_s > _WAIT_AFTER_FAULT_S:
                    if silent:
                        break
                    return
                if silent or not (moment := list(filter(None, captures or ()))):
                    continue
                times_s = np.array(
                    [
                        self._time_s(camera, own) if own.stamp_ns else now_s
                        for camera, own in enumerate(moment)
                    ]
                )
                if times_s[0] > latest_s:
                    skews_s = clock_skews_s(times_s[None]) if skews_s is None else skews_s
                    yield list(
                        zip(
                            (times_s - skews_s - epoch_s).tolist(),
                            (own.frame() for own in moment),
                            strict=True,
                        )
                    )
                    heard_s, latest_s = time.monotonic(), times_s[0]
                elif times_s[0] < latest_s:
                    return
        finally:
            self._is_filming = False
        names = " or ".join(source.name for source in silent or self.sources)
        waits = [status.message for source in self.sources if awaits_key_frame(status := source.status())]
        fault = f"The frames of {names} stopped, or changed their size, during the drive."
        raise NoFramesError(" ".join([fault, *waits[:1]]))

    def _moments(self, pool_s: float) -> list[list[Capture]]:
        moments: list[list[Capture]] = []
        silent = list(self.sources)
        start_s, due_s, end_s = time.monotonic(), 0.0, math.inf
        waited_until_s = start_s
        while not self._stopping.wait(0.05):
            now_s = time.monotonic()
            if (captures := self._synchronizer.take(now_s)) and any(captures):
                silent = [
                    source for source, capture in zip(self.sources, captures, strict=True) if not capture
                ]
                moment = list(filter(None, captures))
                if not silent and moments and _sizes(moment) != _sizes(moments[0]):
                    # The rig must be for the mode that the cameras are in now, as their camera_info is.
                    moments, due_s = [], 0.0
                if not silent and now_s >= due_s and _has_room(moments, moment):
                    moments.append(moment)
                    due_s = now_s + pool_s / MOMENTS if pool_s else math.inf
                    end_s = min(end_s, now_s + max(pool_s, _DISCOVERY_S))
            if moments:
                is_lens_pending = any(source.is_lens_pending() for source in self.sources)
                if now_s > (
                    max(end_s + _DISCOVERY_S, start_s + _WAIT_AFTER_FAULT_S) if is_lens_pending else end_s
                ):
                    return moments
            elif now_s - start_s < KEY_FRAME_PATIENCE_S and self._report_key_frame_waits(silent):
                waited_until_s = now_s
            elif now_s - waited_until_s > _patience_s(silent):
                break
        raise _why_no_frames(silent or self.sources)

    def _report_key_frame_waits(self, silent: Sequence[Source]) -> bool:
        """Whether to wait on. Nothing else polls a command's health yet, so this tells the user why."""
        statuses = {source.name: source.status() for source in silent}
        waiting = {name: status for name, status in statuses.items() if awaits_key_frame(status)}
        for name, status in waiting.items():
            self._health.report(camera_subject(name), status)
        return bool(waiting) and all(status.level != "error" for status in statuses.values())

    def _add_to_clip(self, camera: int, capture: Capture) -> None:
        self._clips[camera].add(self._time_s(camera, capture), capture.frame())

    def _time_s(self, camera: int, capture: Capture) -> float:
        return capture.stamp_ns / 1e9 + self._offsets_s[camera]


def _patience_s(silent: Sequence[Source]) -> float:
    has_fault = any(source.status().level == "error" for source in silent)
    return _WAIT_AFTER_FAULT_S if has_fault else _WAIT_FOR_FRAMES_S


def _why_no_frames(silent: Sequence[Source]) -> InputError:
    for source in silent:
        if fault := source.frame_fault():
            return InputError(fault)
    statuses = (source.status() for source in silent)
    worst = max(statuses, key=lambda status: (status.level == "error", awaits_key_frame(status)))
    return NoFramesError(
        f"No frames came from {' or '.join(source.name for source in silent)}. {worst.message}"
    )


def _sizes(moment: Sequence[Capture]) -> list[tuple[int, int]]:
    return [capture.size for capture in moment]


def _has_room(moments: list[list[Capture]], moment: list[Capture]) -> bool:
    held_bytes = (len(moments) + 1) * sum(3 * width * height for width, height in _sizes(moment))
    return not moments or (len(moments) < MOMENTS and held_bytes <= _MAX_HELD_BYTES)
