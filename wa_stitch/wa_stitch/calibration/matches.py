"""Points that two cameras both see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wa_rectify.arrays import Array, Points


@dataclass(frozen=True)
class Matches:
    first: int
    second: int
    """The two cameras' numbers."""
    in_first: Points
    in_second: Points

    @classmethod
    def joined(cls, parts: Sequence[Matches]) -> Matches:
        in_first, in_second = (
            np.vstack([part.in_first for part in parts]),
            np.vstack([part.in_second for part in parts]),
        )
        return replace(parts[0], in_first=in_first, in_second=in_second)

    def __len__(self) -> int:
        return len(self.in_first)

    def where(self, keep: Array) -> Matches:
        return replace(self, in_first=self.in_first[keep], in_second=self.in_second[keep])


def cells_of(points: Points, side_px: int) -> Array:
    """A number for the square of the image that each point is in."""
    column, row = (points // side_px).astype(int).T
    return row * 1009 + column
