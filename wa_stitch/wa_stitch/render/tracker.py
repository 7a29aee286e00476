"""Updates the seams and the gains as the scene changes, several times a second."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image
from wa_rectify.camera.lens import Lens
from wa_rectify.io.frames.yuv import Frame, Yuv
from wa_rectify.runtime.threads import pool
from wa_stitch.options.stitching import BlendOptions
from wa_stitch.render.gains import log_gains
from wa_stitch.render.highlights import burnt_areas, sample_levels
from wa_stitch.render.overlap_tracker import OverlapTracker, Seam
from wa_stitch.render.stillness import Stillness
from wa_stitch.render.strip import find_strips
from wa_stitch.rig.camera import Camera

_PERIOD_S = 0.06
_STALE_S = 1.0
_SCENE_CUT_LEVELS = 16


class _Samples(NamedTuple):
    """All that an update reads of the frames."""

    strips: list[list[Image] | None]
    levels: list[Array | None]


@dataclass(frozen=True, eq=False)
class Blend:
    """The state of all overlaps at one moment. Gains are logarithms of blue, green and red."""

    seams: Sequence[Seam | None]
    """For each overlap. None is the default seam."""
    gains: Array
    local_gains: Sequence[Array | None]
    burnt_areas: Sequence[Array | None] = ()
    """For each camera."""


class SeamAndGainTracker:
    def __init__(self, cameras: Sequence[Camera], lenses: Sequence[Lens], options: BlendOptions) -> None:
        self._options, self._prior_gains = options, np.log([camera.gain for camera in cameras])
        strips = find_strips(cameras) if "follow" in dict(options).values() else ()
        self.overlaps = [OverlapTracker(strip, cameras, lenses) for strip in strips]
        self._blend = Blend([None] * len(self.overlaps), self._prior_gains, [None] * len(self.overlaps))
        self._pending: Future[Blend] | None = None
        self._thumbnails: list[Array | None] = [None] * len(cameras)
        self._stillness = Stillness()
        self._sampled_s = self._updated_s = self._drawn_s = -math.inf

    def blend_for(self, frames: Sequence[Frame | None], now_s: float, deterministic: bool) -> Blend:
        """The newest blend. It is that of these very frames at first, after a scene cut, and at a low rate.

        If `deterministic`, it waits for a running update, so that the result does not depend on timing.
        """
        is_reset = self._is_scene_cut(frames) or not 0 <= now_s - self._sampled_s < _STALE_S
        is_due = is_reset or now_s - self._drawn_s >= _PERIOD_S
        if self._pending and (is_due or deterministic or self._pending.done()):
            pending, self._pending = self._pending, None
            self._blend = pending.result()
        if is_due and self.overlaps:
            samples = self._sample(frames, now_s)
            if self._needs_update(samples, now_s) or is_reset:
                elapsed_s, self._updated_s = math.inf if is_reset else now_s - self._updated_s, now_s
                self._blend = self._estimate(samples, elapsed_s)
        return self._blend

    def note_drawn(self, now_s: float) -> None:
        """A low rate is judged by the idle time, or a slow machine would be given even more to do."""
        self._drawn_s = now_s

    def start_update(
        self, frames: Sequence[Frame | None], now_s: float, prepare: Callable[[Blend], None]
    ) -> bool:
        """Finds a blend for later frames on another thread, and passes it to `prepare` there.

        Returns whether one was due. The caller may reuse `frames` on return.
        """
        if self._pending or not self.overlaps or now_s - self._sampled_s < _PERIOD_S:
            return False
        if not self._needs_update(samples := self._sample(frames, now_s), now_s):
            return False
        elapsed_s, self._updated_s = now_s - self._updated_s, now_s

        def update() -> Blend:
            prepare(blend := self._estimate(samples, elapsed_s))
            return blend

        self._pending = pool("blend", 1).submit(update)
        return True

    def _is_scene_cut(self, frames: Sequence[Frame | None]) -> bool:
        before = self._thumbnails
        self._thumbnails = [None if frame is None else _thumbnail(frame) for frame in frames]
        return any(
            new is not None
            and (old is None or 2 * np.count_nonzero(cv2.absdiff(old, new) > _SCENE_CUT_LEVELS) > new.size)
            for old, new in zip(before, self._thumbnails, strict=True)
        )

    def _needs_update(self, samples: _Samples, now_s: float) -> bool:
        strips = [image for pair in samples.strips if pair for image in pair]
        # A view that begins to show more of an overlap needs a seam there.
        shown = [overlap.is_shown * np.uint8(255) for overlap in self.overlaps]
        return self._stillness.needs_update([*strips, *shown], now_s)

    def _sample(self, frames: Sequence[Frame | None], now_s: float) -> _Samples:
        self._sampled_s, follows = now_s, self._options.exposure == "follow"
        levels = [sample_levels(frame) if follows and frame is not None else None for frame in frames]
        return _Samples([overlap.sample_strips(frames) for overlap in self.overlaps], levels)

    def _estimate(self, samples: _Samples, elapsed_s: float) -> Blend:
        seams = []
        for overlap, images in zip(self.overlaps, samples.strips, strict=True):
            if images:
                overlap.exposure.update(images, elapsed_s)
            # Beside a missing frame, the default seam is used.
            seams.append(
                overlap.updated_seam(images, elapsed_s) if images and self._options.seam == "follow" else None
            )
        if self._options.exposure == "fixed":
            return Blend(seams, self._prior_gains, [None] * len(seams))
        pairs, exposures = [o.pair for o in self.overlaps], [o.exposure for o in self.overlaps]
        greys = [
            pair[e.grey_side] for pair, e in zip(pairs, exposures, strict=True) if e.grey_side is not None
        ]
        gains = log_gains(pairs, [exposure.ratio for exposure in exposures], self._prior_gains, free=greys)
        befores = self._blend.burnt_areas or [None] * len(samples.levels)
        burnt = [burnt_areas(*pair, elapsed_s) for pair in zip(samples.levels, befores, strict=True)]
        return Blend(seams, gains, [exposure.local for exposure in exposures], burnt)


def _thumbnail(frame: Frame) -> Array:
    grey = frame.luma if isinstance(frame, Yuv) else frame[..., 1]
    rows, columns = (max(1, side // 8) for side in grey.shape)
    return grey[rows // 2 :: rows, columns // 2 :: columns].copy()
