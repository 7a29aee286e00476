"""Which way is down, from upright and level edges, and which way is the panorama's middle."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wa_rectify.arrays import Array, Rays, grid_points, unit
from wa_rectify.fit.lines import Lines
from wa_stitch.calibration.geometry import Geometry

_STRAIGHT_PX = 0.5
_MIN_LENGTH_PX = 30
_AZIMUTH_BINS = 90
# Rigs are seldom rolled, and look down more often than up.
_ROLL_SIGMA, _UP_SIGMA, _DOWN_SIGMA = np.radians([7, 10, 25])
_MAX_ROLL, _MAX_UP, _MAX_DOWN = np.radians([24, 30, 57])


def level_rotations(geometry: Geometry, lines: Sequence[Lines]) -> list[Array]:
    """Each camera's rotation into a frame with y straight down and z at the middle of the cameras."""
    rotations = np.array(geometry.rotations)
    mount = _frame(_mount_down(rotations), rotations)
    planes, weights = [np.empty((0, 3))], [np.empty(0)]
    for lens, rotation, own in zip(geometry.lenses, rotations, lines, strict=True):
        if len(own):
            usable = (own.rms_px(lens) < _STRAIGHT_PX) & (own.lengths_px > _MIN_LENGTH_PX)
            planes.append(own.planes(lens)[usable] @ rotation.T @ mount)
            weights.append(own.lengths_px[usable] / 100)
    down = mount @ _find_down(np.vstack(planes), np.concatenate(weights))
    return list(_frame(down, rotations).T @ rotations)


def _mount_down(rotations: Array) -> Array:
    """Square to every camera's rows, as far as they agree, and else along their columns."""
    rights, downs = rotations[:, :, 0], rotations[:, :, 1]
    # A camera mounted upside down follows the first one.
    downs = downs * np.where(downs @ downs[0] < -0.5, -1, 1)[:, None]
    return unit(np.linalg.solve(rights.T @ rights + 0.05 * len(rights) * np.eye(3), downs.mean(axis=0)))


def _frame(down: Array, rotations: Array) -> Array:
    """Axes, as columns, that face away from the widest gap between cameras. A full ring faces the first."""
    axes = rotations[:, :, 2]
    right = unit(np.cross(down, axes[0]))
    ahead = np.cross(right, down)
    azimuths = np.sort(np.arctan2(axes @ right, axes @ ahead))
    gaps = np.diff(azimuths, append=azimuths[0] + 2 * np.pi)
    is_ring = gaps.max() < 1.15 * 2 * np.pi / len(gaps)
    middle = 0 if is_ring else azimuths[gaps.argmax()] + gaps.max() / 2 + np.pi
    forward = np.cos(middle) * ahead + np.sin(middle) * right
    return np.column_stack([np.cross(down, forward), down, forward])


def _find_down(planes: Rays, weights: Array) -> Array:
    """In the mount's frame: a coarse search over roll and pitch, then finer ones around the best."""
    trials = grid_points(np.arange(-_MAX_ROLL, _MAX_ROLL, 0.03), np.arange(-_MAX_UP, _MAX_DOWN, 0.03))
    for tolerance in (0.03, 0.015, 0.008):
        roll, pitch = trials.T
        downs = np.column_stack([np.sin(roll), np.cos(roll) * np.cos(pitch), np.cos(roll) * np.sin(pitch)])
        unusual = (roll / _ROLL_SIGMA) ** 2 + (pitch / np.where(pitch > 0, _DOWN_SIGMA, _UP_SIGMA)) ** 2
        best = int(
            (_support(downs, planes, weights, tolerance) - unusual * (0.3 + 0.01 * weights.sum())).argmax()
        )
        trials = trials[best] + grid_points(*[np.linspace(-tolerance, tolerance, 15)] * 2)
    return downs[best]


def _support(downs: Rays, planes: Rays, weights: Array, tolerance: float) -> Array:
    """How much line is upright, or runs to two level vanishing points at right angles, under each down."""
    rights = unit(np.cross(downs, [0, 0, 1]))
    upright = 1 / (1 + (downs @ planes.T / tolerance) ** 2) ** 2
    # Where a line's plane cuts the horizon is where it would vanish if it were level.
    azimuths = np.arctan2(rights @ planes.T, np.cross(rights, downs) @ planes.T)
    bins = ((azimuths + np.pi) / (np.pi / 2) * _AZIMUTH_BINS).astype(int) % _AZIMUTH_BINS
    bins += _AZIMUTH_BINS * np.arange(len(downs))[:, None]
    votes = np.bincount(bins.ravel(), (weights * (1 - upright)).ravel(), len(downs) * _AZIMUTH_BINS)
    votes = votes.reshape(len(downs), -1)
    level = (votes + 0.6 * (np.roll(votes, 1, axis=1) + np.roll(votes, -1, axis=1))).max(axis=1)
    return upright @ weights + 0.5 * level
