"""What a rig that drives adds to an estimate: where its cameras stand, their timing, and its trajectory."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy
from scipy.spatial.transform import Rotation

from wa_rectify.arrays import Array

MAX_EXTRAPOLATION_S = 0.15


class PoseSigma(NamedTuple):
    """The standard deviation of a camera's pose, relative to the other cameras and to the ground."""

    degrees: float
    length: float


@dataclass(frozen=True)
class Motion:
    """The vehicle's frame has x right, y down and z forward, and its origin on the ground.

    Lengths have any one unit, since pictures give no scale.
    """

    stamps_s: Array
    """(keyframes, cameras), by each camera's own clock."""
    positions: Array
    """(cameras, 3), in the vehicle's frame."""
    delays_s: Array
    """How much later than the first camera each one's clock shows the same moment."""
    readouts_s: Array
    """How much later a rolling shutter takes the last row than the first."""
    poses: Array
    """(keyframes, 6): the vehicle's yaw, pitch, roll, x, y and z, at the first camera's stamps."""

    @property
    def values(self) -> Array:
        return np.r_[self.positions.ravel(), self.delays_s, self.readouts_s, self.poses.ravel()]

    def with_values(self, values: Array) -> Motion:
        """For a stack of vectors, each field is a stack too."""
        count, stack = self.stamps_s.shape[1], values.shape[:-1]
        positions, delays_s, readouts_s, poses = np.split(values, np.multiply([3, 4, 5], count), axis=-1)
        return Motion(
            self.stamps_s,
            positions.reshape(*stack, -1, 3),
            delays_s,
            readouts_s,
            poses.reshape(*stack, -1, 6),
        )

    def scaled(self, factor: float) -> Motion:
        return replace(self, positions=factor * self.positions, poses=self.poses * np.repeat([1, factor], 3))

    @property
    def times_s(self) -> Array:
        return self.stamps_s[:, 0]

    @property
    def is_still(self) -> bool:
        return len(self.stamps_s) == 1

    @property
    def height(self) -> float:
        """The cameras' mean height."""
        return float(-self.positions[:, 1].mean())

    @property
    def steps(self) -> Array:
        """From each keyframe to the next: how far the vehicle moves right, down and forward."""
        middles = (self.poses[..., 1:, :3] + self.poses[..., :-1, :3]) / 2
        return (np.diff(self.poses[..., 3:], axis=-2)[..., None, :] @ orientations(middles))[..., 0, :]

    def weights(self, times_s: Array) -> tuple[Array, Array]:
        """Each keyframe's share of the pose at each time, and of the velocity. At most four have any."""
        eye, knots_s = np.eye(len(self.poses)), self.times_s
        if len(knots_s) == 1:
            return np.ones((len(times_s), 1)), np.zeros((len(times_s), 1))
        spline = scipy.interpolate.CubicHermiteSpline(knots_s, eye, np.gradient(eye, knots_s, axis=0))
        times_s = np.clip(times_s, knots_s[0] - MAX_EXTRAPOLATION_S, knots_s[-1] + MAX_EXTRAPOLATION_S)
        return spline(times_s), spline(times_s, 1)


def orientations(angles: Array) -> Array:
    """Rotation matrices, from any stack of yaw, pitch and roll."""
    return Rotation.from_euler("YXZ", angles.reshape(-1, 3)).as_matrix().reshape(*angles.shape, 3)
