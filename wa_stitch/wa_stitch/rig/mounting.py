"""Which way is down and which is forward, going only by how the cameras are turned to each other."""

import numpy as np

from wa_rectify.arrays import Array, unit

# A fan is a ring with a camera left out, so its widest gap is twice the others.
_MAX_RING_GAP = 1.9


def mount_down(rotations: Array, roughly: Array) -> Array:
    """The direction most orthogonal to all cameras' level axes. Their other axes break a tie."""
    sides = np.concatenate([rotations[:, :, :2], -rotations[:, :, :2]], axis=2).transpose(0, 2, 1)
    downs = sides[np.arange(len(sides)), (sides @ roughly).argmax(axis=1)]
    rights = np.cross(downs, rotations[:, :, 2])
    return unit(np.linalg.solve(rights.T @ rights + 0.05 * len(rights) * np.eye(3), downs.mean(axis=0)))


def middle_of_fan(down: Array, rotations: Array, fov: float = 0.0) -> Array:
    """Away from the widest gap between cameras. If they close a ring, the first camera's direction."""
    axes = rotations[:, :, 2]
    right, _, ahead = axes_of(down, axes[0]).T
    azimuths = np.sort(np.arctan2(axes @ right, axes @ ahead))
    gaps = np.diff(azimuths, append=azimuths[0] + 2 * np.pi)
    widest, usual = gaps.max(), (2 * np.pi - gaps.max()) / (len(gaps) - 1)
    is_ring = widest < 1.15 * 2 * np.pi / len(gaps) or widest < min(fov, _MAX_RING_GAP * usual)
    middle = 0 if is_ring else azimuths[gaps.argmax()] + widest / 2 + np.pi
    return np.cos(middle) * ahead + np.sin(middle) * right


def axes_of(down: Array, forward: Array) -> Array:
    """Right, down and forward, as columns."""
    right = unit(np.cross(down, forward))
    return np.column_stack([right, down, np.cross(right, down)])
