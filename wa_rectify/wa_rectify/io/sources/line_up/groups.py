"""Offsets for all cameras, from the lags between pairs of them."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wa_rectify.arrays import Array

# Enough for every pair of 11 cameras, and for the four nearest on each side of 16.
_MAX_PAIRS = 56


class Link(NamedTuple):
    first: int
    second: int
    lag_s: float
    """How long after the first camera the second one started."""
    strength: float = 0.0


class Groups:
    """The cameras of a group have known offsets from each other."""

    def __init__(self, count: int) -> None:
        self._labels, self._offsets_s = np.arange(count), np.zeros(count)
        self.cues: list[str] = []
        """What has joined any cameras."""

    @property
    def is_whole(self) -> bool:
        return len(set(self._labels.tolist())) == 1

    def open_pairs(self, cameras: Sequence[int]) -> list[tuple[int, int]]:
        """Those of `cameras` that are in different groups, neighbours first."""
        pairs = [(a, b) for a, b in combinations(cameras, 2) if self._labels[a] != self._labels[b]]
        return sorted(pairs, key=lambda pair: pair[1] - pair[0])[:_MAX_PAIRS]

    def join(self, links: Sequence[Link], cue: str, tolerance_s: float) -> None:
        """By a spanning tree: pairs in step first, and then the strongest. The other links check it."""
        labels, offsets_s, conflicts = self._labels.copy(), self._offsets_s.copy(), 0
        for first, second, lag_s, _ in sorted(links, key=lambda link: (link.lag_s != 0, -link.strength)):
            error_s = offsets_s[first] + lag_s - offsets_s[second]
            if labels[first] == labels[second]:
                conflicts += abs(error_s) > tolerance_s
            else:
                moved = labels == labels[second]
                offsets_s[moved] += error_s
                labels[moved] = labels[first]
        if links and 5 * conflicts <= len(links):
            self._labels, self._offsets_s = labels, offsets_s
            self.cues += [cue] * (cue not in self.cues)

    def offsets_s(self) -> list[float]:
        """Nothing relates two groups, so the commonest start of each is taken for the same moment."""
        offsets_s = self._offsets_s.copy()
        for label in set(self._labels.tolist()):
            own = self._labels == label
            offsets_s[own] -= Counter(sorted(offsets_s[own].round(6).tolist())).most_common(1)[0][0]
        return ((offsets_s - offsets_s[0]).round(4) + 0.0).tolist()

    def outsiders(self) -> list[int]:
        """The cameras outside the largest group. If none are joined, all of them."""
        label, size = Counter(self._labels.tolist()).most_common(1)[0]
        return [index for index, own in enumerate(self._labels) if own != label or size == 1]

    def agrees_with(self, offsets_s: Array, tolerance_s: float) -> bool:
        errors_s = offsets_s - self._offsets_s
        return all(np.ptp(errors_s[self._labels == label]) <= tolerance_s for label in self._labels)
