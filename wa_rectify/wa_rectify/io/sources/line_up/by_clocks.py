"""What the files' clocks and lengths say of their starts.

A clock alone is never believed. It may be unset or minutes off, and a copy may carry the time of copying.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.io.files.video import Video

_DAY_S = 86400


class Clocks(NamedTuple):
    name: str
    offsets_s: Array
    resolution_s: float


def offsets_by_ends_s(videos: Sequence[Video]) -> Array:
    """As if all had been stopped together."""
    return np.array([videos[0].duration_s - video.duration_s for video in videos])


def differing_clocks(videos: Sequence[Video], period_s: float) -> list[Clocks]:
    """The kinds of clock that every video has, and that give them different starts. The finest is first."""
    found = []
    codes_s = np.array([video.timecode_s for video in videos if video.timecode_s is not None])
    if len(codes_s) == len(videos):
        found.append(Clocks("timecodes", (codes_s - codes_s[0] + _DAY_S / 2) % _DAY_S - _DAY_S / 2, period_s))
    times = [video.filmed_at for video in videos if video.filmed_at]
    if len(times) == len(videos) and len({time.tzinfo is None for time in times}) == 1:
        found.append(Clocks("clocks", np.array([(time - times[0]).total_seconds() for time in times]), 1.0))
    return [clocks for clocks in found if np.ptp(clocks.offsets_s) > 1.5 * clocks.resolution_s]


def supported_offsets_s(clocks: Clocks, by_ends_s: Array) -> Array | None:
    """A wrong clock would not also show that the cameras were stopped together, to within a second."""
    spread_s = float(np.ptp(by_ends_s))
    if spread_s <= 1.5 * clocks.resolution_s or np.ptp(clocks.offsets_s - by_ends_s) >= min(1, spread_s / 2):
        return None
    return clocks.offsets_s if clocks.resolution_s < 1 else by_ends_s
