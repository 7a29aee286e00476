"""What a calibration is given, whether it comes from running cameras or from recordings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image
from wa_rectify.camera.lens import Lens
from wa_rectify.io.frames.yuv import Frame, Yuv, as_grey

MOMENTS = 5
CLIP_S = 4.0
_UNRELATED_CLOCKS_S = 0.9
FOOTAGE_HZ = 15.5
"""The most moments a second that a drive needs."""
_CLIP_WIDTH = 256
_MAX_CLIP_FRAMES = 500
_CLOCK_JUMP_S = 2.0


Moment: TypeAlias = Sequence[tuple[float, Frame]]
"""Each camera's frame, with the time at which it was taken."""


@dataclass(frozen=True)
class Samples:
    """Each field has an entry for each camera."""

    names: Sequence[str]
    images: Sequence[Sequence[Image]]
    """At up to MOMENTS moments, which are the same for all cameras."""
    times_s: Sequence[Sequence[float]]
    """Of those images, on the clock of the clips."""
    lenses: Sequence[Lens | None]
    """The drivers' calibrations."""
    clips: Callable[[], Sequence[Clip]]
    """Read only if asked for. Single images have none."""
    offsets_s: Sequence[float]
    """The time offsets in use."""
    pixel_aspects: Sequence[float | None]
    """From the streams' tags."""
    footage: Callable[[], Iterable[Moment]] = tuple
    """All that the cameras show, for a rig that drives. Read only if asked for."""
    epoch_s: float = 0.0
    """The stamp of the footage's time 0."""
    has_moved: bool = False
    """Whether a long recording ends on another scene than it began."""
    is_live: bool = False
    """If so, the footage begins when it is asked for, and goes on for as long as the cameras do."""


class Sampler(Protocol):
    """Cameras as a calibration reads them: `Recordings`, or a `FrameCollector` on running ones."""

    names: list[str]

    def first(self) -> list[Image]: ...

    def samples(self) -> Samples: ...


class Clip:
    """A few seconds of one camera, small and grey: enough to see when things move."""

    def __init__(self, frames: Iterable[tuple[float, Frame]] = ()) -> None:
        self.times_s: list[float] = []
        self.pictures: list[Array] = []
        for seconds, frame in frames:
            self.add(seconds, frame)

    def add(self, seconds: float, frame: Frame) -> None:
        """The clip starts afresh if the camera's clock jumps, or its frames change shape."""
        height = max(1, round(_CLIP_WIDTH * frame.shape[0] / frame.shape[1]))
        if self.times_s and (
            height != len(self.pictures[0]) or abs(seconds - self._latest_s) > _CLOCK_JUMP_S
        ):
            self.times_s, self.pictures = [], []
        self._latest_s: float = seconds
        if len(self.times_s) < _MAX_CLIP_FRAMES and seconds > max(self.times_s, default=seconds - 1):
            # Two steps, since averaging every pixel of a large frame would hold up the camera.
            larger = cv2.resize(
                frame.luma if isinstance(frame, Yuv) else frame, (2 * _CLIP_WIDTH, 2 * height)
            )
            larger = larger if larger.ndim == 2 else as_grey(larger)
            self.pictures.append(cv2.resize(larger, (_CLIP_WIDTH, height), interpolation=cv2.INTER_AREA))
            self.times_s.append(seconds)


def clock_skews_s(times_s: Array) -> Array:
    """From (moments, cameras). Stamps that lie far apart were paired by arrival, on unrelated clocks."""
    skews_s = np.median(times_s - times_s[:, :1], axis=0)
    return skews_s * (np.abs(skews_s) > _UNRELATED_CLOCKS_S)
