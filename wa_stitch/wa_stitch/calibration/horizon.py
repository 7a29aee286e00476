"""Which way is down, from upright and level edges, and which way is the panorama's middle."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wa_rectify.arrays import Array, unit
from wa_rectify.fit.arcs import Arcs
from wa_rectify.fit.gravity import find_down
from wa_rectify.fit.lines import Lines
from wa_stitch.calibration.geometry import Geometry

_STRAIGHT_PX = 0.5
_MIN_LENGTH_PX = 20


def level_rotations(geometry: Geometry, lines: Sequence[Lines]) -> list[Array]:
    """Each camera's rotation into a frame with y straight down and z at the middle of the cameras."""
    rotations = np.array(geometry.rotations)
    mount = _frame(_mount_down(rotations), rotations)
    straight = [
        own.where((own.rms_px(lens) < _STRAIGHT_PX) & (own.lengths_px > _MIN_LENGTH_PX))
        for own, lens in zip(lines, geometry.lenses, strict=True)
    ]
    arcs = Arcs.joined(list(map(Arcs.of, straight, geometry.lenses, mount.T @ rotations)))
    is_ring = np.linalg.norm(rotations[:, :, 2].mean(axis=0)) < 0.3
    return list(_frame(mount @ find_down(arcs, is_ring), rotations).T @ rotations)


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
