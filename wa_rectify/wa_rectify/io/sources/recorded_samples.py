"""What a calibration takes from recordings: a few moments, a short clip, and the parts that move."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.frames.yuv import as_bgr
from wa_rectify.io.sources.samples import CLIP_S, FOOTAGE_HZ, MOMENTS, Clip, Moment, Samples
from wa_rectify.io.sources.scene_change import detail_of, has_moved

if TYPE_CHECKING:
    from wa_rectify.io.sources.recordings import Recordings

_PROBE_S, _MIN_PROBES, _MAX_PROBES = 8, 3, 60


def sample_recordings(recordings: Recordings) -> Samples:
    moments = _spread_moments(recordings) if recordings.videos else [0.0]
    frames = recordings.frames_at(lambda: moments) if recordings.videos else [recordings.first()]
    images = [list(map(as_bgr, own)) for own in zip(*frames, strict=True)]
    return Samples(
        recordings.names,
        images,
        [moments[: len(own)] for own in images],
        recordings.lenses,
        partial(_clips, recordings),
        recordings.offsets_s,
        recordings.pixel_aspects,
        partial(_footage, recordings),
        recordings.epoch_s,
        _ends_differ(recordings),
    )


def _slowest_hz(recordings: Recordings) -> float:
    return float(min(video.rate for video in recordings.videos))


def _spread_moments(recordings: Recordings) -> list[float]:
    # The slowest video's own frames are the moments at which the cameras agree best.
    rate = _slowest_hz(recordings)
    return sorted({int(recordings.duration_s * rate * (i + 0.5) / MOMENTS) / rate for i in range(MOMENTS)})


def _clips(recordings: Recordings) -> list[Clip]:
    """From the middle of the recordings.  None for the cells of one frame, since those are in step."""
    if len(set(recordings.videos)) < 2:
        return []
    duration_s, clips = recordings.duration_s, [Clip() for _ in recordings.videos]
    start_s, step_s = max(0, (duration_s - CLIP_S) / 2), 1 / min(float(recordings.rate), 30)
    moments = np.arange(start_s, min(start_s + CLIP_S, duration_s), step_s).tolist()
    for seconds, frames in zip(moments, recordings.frames_at(lambda: moments), strict=False):
        for clip, frame in zip(clips, frames, strict=True):
            clip.add(seconds, frame)
    return clips


def _ends_differ(recordings: Recordings) -> bool:
    """In a long recording, a whole drive may lie before the first moment, or after the last."""
    if not recordings.videos or recordings.duration_s < _MIN_PROBES * _PROBE_S:
        return False
    return any(_moves_between(recordings, [0.0, recordings.duration_s - 1]))


def _footage(recordings: Recordings) -> Iterator[Moment]:
    if not recordings.videos:
        return
    rate = _slowest_hz(recordings)
    step_s = math.ceil(rate / FOOTAGE_HZ) / rate
    ticks_s = _while_moving(recordings, np.arange(0, recordings.duration_s - 0.5 / rate, step_s)).tolist()
    for tick_s, frames in zip(ticks_s, recordings.frames_at(lambda: ticks_s), strict=False):
        yield [
            (video.nearest_s(tick_s + lead_s) - lead_s, frame)
            for video, lead_s, frame in zip(recordings.videos, recordings.leads_s, frames, strict=True)
        ]


def _while_moving(recordings: Recordings, ticks_s: Array) -> Array:
    """A long recording is probed here and there, and what lies between like pictures is skipped."""
    count = min(int(recordings.duration_s / _PROBE_S), _MAX_PROBES)
    if count < _MIN_PROBES:
        return ticks_s
    probes_s = np.linspace(0, ticks_s[-1], count + 1)
    starts = np.flatnonzero(_moves_between(recordings, probes_s.tolist()))
    return ticks_s[np.isin(np.searchsorted(probes_s, ticks_s, "right") - 1, starts)]


def _moves_between(recordings: Recordings, times_s: Sequence[float]) -> list[bool]:
    details = (list(map(detail_of, frames)) for frames in recordings.frames_at(lambda: times_s))
    return [has_moved(*pair) for pair in pairwise(details)]
