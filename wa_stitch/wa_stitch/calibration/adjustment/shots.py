"""The pose in the world of each camera at each keyframe, and how it depends on the rig's parameters."""

import numpy as np

from wa_rectify.arrays import Array
from wa_stitch.calibration.adjustment.motion import orientations
from wa_stitch.calibration.rig_estimate import RigEstimate

KNOTS = 4
"""How many keyframes' poses one shot depends on."""


class Shots:
    """Arrays are by shot number. The vehicle itself counts as one more camera, after the others."""

    def __init__(self, estimate: RigEstimate) -> None:
        motion = estimate.driven
        self.vehicle = len(estimate.rotations)
        self.keyframes, self.cameras = np.divmod(
            np.arange(len(motion.poses) * (self.vehicle + 1)), self.vehicle + 1
        )
        self.times_s = np.column_stack([motion.stamps_s - motion.delays_s, motion.times_s]).ravel()
        weights, rates = motion.weights(self.times_s)
        count = min(KNOTS, len(motion.poses))
        first = np.clip(
            np.searchsorted(motion.times_s, self.times_s, "right") - 2, 0, len(motion.poses) - count
        )
        self.knots = first[:, None] + np.arange(count)
        self._weights = np.take_along_axis(weights, self.knots, axis=1)
        poses, self._rates = weights @ motion.poses, rates @ motion.poses
        self._yaws, self._orientations = poses[:, 0], orientations(poses[:, :3])
        mounts = np.array([*estimate.rotations, np.eye(3)])[self.cameras]
        self._levers = apply(self._orientations, np.vstack([motion.positions, np.zeros(3)])[self.cameras])
        self.rotations, self.centres = self._orientations @ mounts, poses[:, 3:] + self._levers
        self.velocities = apply(self._by_vehicle_pose(), self._rates)
        """Angular, then linear."""

    def numbers(self, keyframes: Array, cameras: Array | int) -> Array:
        return keyframes * (self.vehicle + 1) + cameras

    def jacobians(self) -> Array:
        """Of a rotation and a shift in the world: by the knots, and the camera's pose and delay."""
        by_knots = self._by_vehicle_pose()[:, :, None] * self._weights[:, None, :, None]
        by_mount = np.zeros((len(by_knots), 6, 6))
        by_mount[:, :3, :3], by_mount[:, 3:, 3:] = self.rotations, self._orientations
        return np.dstack([by_knots.reshape(len(by_knots), 6, -1), by_mount, -self.velocities[..., None]])

    def _by_vehicle_pose(self) -> Array:
        axes = np.zeros((len(self._yaws), 3, 3))
        axes[:, 0, 1], axes[:, 2] = 1, self._orientations[:, :, 2]
        axes[:, 1, 0], axes[:, 1, 2] = np.cos(self._yaws), -np.sin(self._yaws)
        jacobians = np.tile(np.eye(6), (len(axes), 1, 1))
        jacobians[:, :, :3] = np.dstack([axes, np.cross(axes, self._levers[:, None])]).swapaxes(1, 2)
        return jacobians


def apply(matrices: Array, vectors: Array) -> Array:
    """Each matrix times its vector."""
    return np.einsum("nij,nj->ni", matrices, vectors)
