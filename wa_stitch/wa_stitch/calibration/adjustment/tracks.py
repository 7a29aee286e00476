"""Scene points, and the keyframes and cameras in which each was seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wa_rectify.arrays import Array, Points

OFF_GROUND = -1


@dataclass(frozen=True)
class Tracks:
    """One row for each observation. Those of one point are together, and points are numbered from 0."""

    points: Array
    keyframes: Array
    cameras: Array
    pixels: Points
    whitening: Array
    """(N, 2, 2). It shrinks an error along a direction in which the observation is less sure than usual."""
    ground_keyframes: Array
    """For a ground point, the keyframe at which the vehicle stands on its plane. Or OFF_GROUND."""
    ground_weights: Array
    """From 0 to 1: how closely the point must keep to that plane."""
    noise_px: float = 1.0
    """The scale of the robust loss."""

    @classmethod
    def of(
        cls, ids: Array, keyframes: Array, cameras: Array, pixels: Points, whitening: Array | None = None
    ) -> Tracks:
        """From observations in any order. Each point's first one stays its first."""
        whitening = np.tile(np.eye(2), (len(ids), 1, 1)) if whitening is None else whitening
        every = cls(
            ids, keyframes, cameras, pixels, whitening, np.full(len(ids), OFF_GROUND), np.zeros(len(ids))
        )
        return every.where(np.argsort(ids, kind="stable"))

    @classmethod
    def none(cls) -> Tracks:
        empty = np.zeros(0, int)
        return cls.of(empty, empty, empty, np.zeros((0, 2)))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def starts(self) -> Array:
        """The row of each point's first observation."""
        return np.flatnonzero(np.diff(self.points, prepend=-1))

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.starts, append=len(self))

    @cached_property
    def is_shared(self) -> Array:
        """For each point, whether more than one camera saw it."""
        return np.bincount(self.points, self.cameras != self.cameras[self.starts][self.points]) > 0

    def joined(self, other: Tracks) -> Tracks:
        names = "keyframes", "cameras", "pixels", "whitening", "ground_keyframes", "ground_weights"
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names
        }
        return replace(self, points=np.r_[self.points, other.points + len(self.starts)], **columns)

    @property
    def has_ground(self) -> bool:
        return bool((self.ground_keyframes != OFF_GROUND).any())

    def where(self, keep: Array) -> Tracks:
        """Points that are left with one observation go too."""
        rows = np.arange(len(self))[keep]
        _, points, counts = np.unique(self.points[rows], return_inverse=True, return_counts=True)
        rows = rows[counts[points] > 1]
        return replace(
            self,
            points=np.unique(self.points[rows], return_inverse=True)[1],
            keyframes=self.keyframes[rows],
            cameras=self.cameras[rows],
            pixels=self.pixels[rows],
            whitening=self.whitening[rows],
            ground_keyframes=self.ground_keyframes[rows],
            ground_weights=self.ground_weights[rows],
        )

    def with_ground(self, keyframes: Array, weights: Array) -> Tracks:
        """Each is given by point."""
        return replace(self, ground_keyframes=keyframes[self.points], ground_weights=weights[self.points])

    def without_ground(self) -> Tracks:
        return replace(self, ground_keyframes=np.full(len(self), OFF_GROUND))
