"""Tries each cue in turn, the cheapest first, until all cameras are related."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from copy import deepcopy
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.files.video import Video
from wa_rectify.io.sources.line_up.by_clocks import differing_clocks, offsets_by_ends_s, supported_offsets_s
from wa_rectify.io.sources.line_up.by_light import light_changes, light_lag
from wa_rectify.io.sources.line_up.by_overlap import activity, overlap_lag
from wa_rectify.io.sources.line_up.by_shake import is_shaking, shake, turn_lag, turns
from wa_rectify.io.sources.line_up.by_sound import excerpt_rate_hz, sound_excerpt, sound_lag
from wa_rectify.io.sources.line_up.correlation import MIN_TICKS, Lag, canonical_lag
from wa_rectify.io.sources.line_up.groups import Groups, Link
from wa_rectify.io.sources.line_up.remarks import remarks
from wa_rectify.io.sources.line_up.thumbnails import Thumbnails
from wa_rectify.runtime.threads import executor

# A first look can only show that cameras are in step. A shift needs the whole window, to rule out repeats.
_FIRST_SOUND_S, _SOUND_S = 10.0, 240.0
_GLANCE_TICKS, _FIRST_TICKS, _MAX_TICKS, _MAX_RATE_HZ = 6, 28, 900, 30.0
# How many pixels may be decoded in one window: for every cue unasked, for shake alone unasked, and at most.
_CHEAP_PIXELS, _ROUTINE_PIXELS, _MAX_PIXELS = 1.5e8, 5e8, 3e9
_MIN_ROUTINE_S, _MIN_SEARCH_S = 3.0, 6.0
# Smaller lags are left alone. Sound takes 3 ms a metre, and a codec may delay it by 23 ms.
_SOUND_DEAD_S, _SOUND_DEAD_FRAMES, _MOTION_DEAD_FRAMES = 0.025, 0.75, 1.5
_Signal = TypeVar("_Signal")


class LineUp(NamedTuple):
    offsets_s: list[float]
    """To add to each video's times. The first is 0."""
    notes: list[str]


def line_up(videos: Sequence[Video]) -> LineUp:
    """All offsets are 0, unless there is clear evidence of a lag."""
    if len(videos) < 2 or not all(video.has_rate for video in videos):
        return LineUp([0.0] * len(videos), [])
    with executor("line up", min(len(videos), os.cpu_count() or 1)) as pool:
        search = _Search(videos, pool)
        for step in (search.by_stamps, search.by_sound, search.by_motion, search.by_clocks):
            if not search.groups.is_whole:
                step()
    offsets_s = search.groups.offsets_s()
    return LineUp(offsets_s, remarks(videos, offsets_s, search.groups, search.clocks, search.period_s))


class _Search:
    def __init__(self, videos: Sequence[Video], pool: Executor) -> None:
        self._videos, self._pool, self.groups = videos, pool, Groups(len(videos))
        self.period_s = 1 / float(min(video.rate for video in videos))
        self.clocks = differing_clocks(videos, self.period_s)
        self._by_ends_s = offsets_by_ends_s(videos)
        self._durations_s = np.array([video.duration_s for video in videos])
        self._can_seek = all(video.can_seek for video in videos)

    def by_stamps(self) -> None:
        """The tracks of one file share a clock."""
        videos, firsts = self._videos, [video.paths for video in self._videos]
        pairs = [(firsts.index(video.paths), index) for index, video in enumerate(videos)]
        lags = [(a, b, videos[b].first_stamp_s - videos[a].first_stamp_s) for a, b in pairs if a != b]
        links = [Link(a, b, lag_s * (abs(lag_s) > self.period_s / 2)) for a, b, lag_s in lags]
        self.groups.join(links, "stamps", self.period_s)

    def by_sound(self) -> None:
        if sum(video.has_sound for video in self._videos) < 2:
            return
        dead_s = min(_SOUND_DEAD_S, _SOUND_DEAD_FRAMES * self.period_s)
        windows = [(starts_s, _SOUND_S) for starts_s in self._starts_s(_SOUND_S, 0.0)]
        first_look = [(windows[0][0], _FIRST_SOUND_S)] * bool(self._durations_s.max() > 2 * _FIRST_SOUND_S)
        for starts_s, length_s in first_look + windows:
            if self.groups.is_whole:
                return
            rate_hz = excerpt_rate_hz(min(length_s, self._durations_s.max()))
            excerpt = partial(sound_excerpt, length_s=length_s, rate_hz=rate_hz)
            excerpts = list(self._pool.map(excerpt, self._videos, starts_s))
            lag_of = partial(sound_lag, rate_hz=rate_hz)
            self._join("sound", excerpts, lag_of, starts_s, dead_s, may_shift=length_s == _SOUND_S)

    def by_motion(self) -> None:
        rate_hz = min(1 / self.period_s, _MAX_RATE_HZ)
        pixels_a_second = sum(video.size[0] * video.size[1] * float(video.rate) for video in self._videos)
        shortest_s = float(self._durations_s.min())
        # How far apart the starts may be, by the lengths and the clocks.
        sign_s = max(np.ptp(own_s) for own_s in [self._by_ends_s, *(own.offsets_s for own in self.clocks)])
        has_sign = sign_s > _MOTION_DEAD_FRAMES * self.period_s
        is_thorough = has_sign or pixels_a_second * shortest_s < _CHEAP_PIXELS
        if shortest_s * rate_hz <= MIN_TICKS + 2 or (shortest_s < _MIN_ROUTINE_S and not is_thorough):
            return
        wanted_s = min(_MIN_SEARCH_S + 4 * sign_s, _MAX_PIXELS / pixels_a_second) * has_sign
        affordable_s = max(wanted_s, _ROUTINE_PIXELS / pixels_a_second)
        length_s = float(np.clip(affordable_s, _FIRST_TICKS / rate_hz, _MAX_TICKS / rate_hz))
        # In a long recording, the rig is more likely to move in the middle than at the start.
        for starts_s in self._starts_s(length_s, shortest_s / 2 * (shortest_s > 4 * length_s)):
            if not self.groups.is_whole:
                self._by_motion_from(starts_s, length_s, rate_hz, is_thorough)

    def by_clocks(self) -> None:
        for clocks in self.clocks:
            if (offsets_s := supported_offsets_s(clocks, self._by_ends_s)) is not None:
                links = [Link(0, index, lag_s) for index, lag_s in enumerate(offsets_s.tolist())]
                # Where sound or motion has related some cameras, the clocks must agree with that.
                if self.groups.agrees_with(offsets_s, 1.5 * clocks.resolution_s):
                    self.groups.join(links, f"{clocks.name} and lengths", 1.5 * clocks.resolution_s)
                    return

    def _by_motion_from(self, starts_s: Array, length_s: float, rate_hz: float, is_thorough: bool) -> None:
        clips = [Thumbnails(*own, rate_hz) for own in zip(self._videos, starts_s.tolist(), strict=True)]

        def look(
            cue: str,
            signal: Callable[[Thumbnails], _Signal | None],
            lag: Callable[[_Signal, _Signal, float], Lag | None],
            until_s: float = length_s,
        ) -> None:
            if not self.groups.is_whole:
                signals = list(self._pool.map(lambda clip: signal(clip.read_until(until_s)), clips))
                dead_s, may_shift = _MOTION_DEAD_FRAMES / rate_hz, until_s == length_s
                self._join(cue, signals, lambda a, b: lag(a, b, rate_hz), starts_s, dead_s, may_shift)

        glances = self._pool.map(lambda clip: is_shaking(clip.read_until(_GLANCE_TICKS / rate_hz)), clips)
        if sum(glances) > 1 or is_thorough:
            look("motion", shake, canonical_lag, _FIRST_TICKS / rate_hz)
            look("motion", shake, canonical_lag)
        if is_thorough:
            look("changes of light", light_changes, light_lag)
            look("motion", activity, overlap_lag)
            # Among many pairs, one may match its lengths by chance. So turns must relate the whole rig.
            before = deepcopy(self.groups)
            look("motion", turns, turn_lag)
            self.groups = self.groups if self.groups.is_whole else before

    def _starts_s(self, length_s: float, from_s: float) -> list[Array]:
        """Where each video's window begins: together, and where clocks or lengths put them far apart."""
        windows = [np.full(len(self._videos), from_s * self._can_seek)]
        for offsets_s in [*(clocks.offsets_s for clocks in self.clocks[:1]), self._by_ends_s]:
            starts_s = offsets_s.max() - offsets_s
            is_new = all(np.ptp(starts_s - other_s) > length_s / 2 for other_s in windows)
            if self._can_seek and is_new and (common_s := (self._durations_s - starts_s).min()) > 0:
                windows.append(starts_s + min(from_s, common_s / 2))
        return windows

    def _join(
        self,
        cue: str,
        signals: Sequence[_Signal | None],
        lag_of: Callable[[_Signal, _Signal], Lag | None],
        starts_s: Array,
        dead_s: float,
        may_shift: bool,
    ) -> None:
        known = {index: signal for index, signal in enumerate(signals) if signal is not None}

        def link(pair: tuple[int, int]) -> Link | None:
            a, b = pair
            if (lag := lag_of(known[a], known[b])) is None:
                return None
            lag_s, by_ends_s = (
                lag.seconds + starts_s[a] - starts_s[b],
                self._by_ends_s[b] - self._by_ends_s[a],
            )
            if abs(lag_s) < max(dead_s, lag.doubt_s):
                return Link(a, b, 0.0, lag.strength)
            if not may_shift or 0 < lag.doubt_s < abs(lag_s - by_ends_s):
                return None
            return Link(a, b, float(by_ends_s if lag.doubt_s else lag_s), lag.strength)

        links = self._pool.map(link, self.groups.open_pairs(list(known)))
        self.groups.join(list(filter(None, links)), cue, max(2 * dead_s, 0.05))
