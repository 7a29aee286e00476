"""Straight lines as arcs on the sphere of directions, where they can be compared across cameras."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wa_rectify.arrays import Array, Rays
from wa_rectify.fit.lines import Lines, Optics


@dataclass(frozen=True)
class Arcs:
    planes: Rays
    """The normal of each arc's plane."""
    middles: Rays
    lengths_px: Array

    @classmethod
    def of(cls, lines: Lines, lens: Optics, rotation: Array) -> Arcs:
        return cls(lines.planes(lens) @ rotation.T, lens.rays(lines.middles) @ rotation.T, lines.lengths_px)

    @classmethod
    def joined(cls, parts: Sequence[Arcs]) -> Arcs:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def where(self, keep: Array) -> Arcs:
        return Arcs(self.planes[keep], self.middles[keep], self.lengths_px[keep])

    def misses(self, directions: Rays) -> Array:
        """For each direction and arc, the sine of the turn about its middle that would point it there."""
        planes, middles = (
            directions @ each.T.astype(directions.dtype) for each in (self.planes, self.middles)
        )
        return planes / np.sqrt(1.001 - middles * middles)
