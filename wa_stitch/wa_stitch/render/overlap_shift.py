"""Aligns an overlap to what stands in it, by shifting both images along the strip's rows.

One disparity, in columns of the strip, serves the whole height. So upright things are moved sideways, and are
not bent. It moves the bowl's wall nearer or further, and leaves the near ground as it is. The shift fades out
towards the middle of each camera.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wa_rectify.arrays import Array, Points
from wa_stitch.render.strip import OverlapStrip
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.surface import rays_from

_REACH = 0.45
"""How far the shift reaches to each side, as a share of the angle between the two cameras."""
# It is whole within the first share of that reach. The second limits it, and so the stretch beside it.
_PLATEAU, _MAX_SHIFT = 0.25, 0.1
_GROUND_FADE = 2.5
"""A further wall's shift ends on ground that is this many times nearer than the bowl."""


@dataclass(frozen=True)
class OverlapShift:
    strip: OverlapStrip
    baseline_m: float
    """Along the rows."""
    middle: float
    reach: float
    """Both in columns."""

    @classmethod
    def of(cls, strip: OverlapStrip, first: Camera, second: Camera, middle: float) -> OverlapShift | None:
        """None unless the cameras are known to stand apart along the rows."""
        baseline = np.subtract(second.position_m, first.position_m)
        along_m = float(baseline @ strip.axes[0])
        if np.isinf(strip.surface.distance_m) or abs(along_m) <= 0.99 * np.linalg.norm(baseline):
            return None
        angle = np.arccos(np.clip(first.rig_from_camera[:, 2] @ second.rig_from_camera[:, 2], -1, 1))
        return cls(strip, along_m, middle, float(_REACH * angle / strip.step))

    @property
    def limits(self) -> tuple[float, float]:
        """Of the disparity. The bowl's wall goes no further than infinity."""
        most = 2 * _MAX_SHIFT * self.reach
        on_bowl = abs(self.baseline_m) / self.strip.surface.distance_m / self.strip.step
        return -min(most, on_bowl), most

    def shares(self, points: Points) -> Array:
        """How much of the shift applies at each point of the strip, or beyond it."""
        return np.clip((1 - np.abs(points[:, 0] - self.middle) / self.reach) / (1 - _PLATEAU), 0, 1)

    def at(self, points: Points) -> Callable[[float], Array]:
        """For a disparity: the columns by which the first camera is read further on, and the second back."""
        strip, shares = self.strip, self.shares(points)
        rays = rays_from(strip.viewpoint_m, strip.scene(points))
        # An upright wall is further away at its top.
        shares = shares * np.hypot(rays[:, 0], rays[:, 2])
        # Inverse depths, scaled to the parallax that they cause straight ahead.
        ground, bowl = (
            surface.inverse_depths(strip.viewpoint_m, rays) * abs(self.baseline_m) / strip.step
            for surface in (strip.surface.flat, strip.surface.wall)
        )
        drawn = np.maximum(ground, bowl)
        scale = np.sqrt(1 - (rays @ strip.axes[0]) ** 2) * np.sign(self.baseline_m) / 2
        # Fading at the horizon would keep all the ground aligned, but shear the feet of what stands there.
        faded = shares * np.clip((_GROUND_FADE - ground / bowl) / (_GROUND_FADE - 1), 0, 1)

        def shifts(disparity: float) -> Array:
            if disparity < 0:
                return disparity * faded * scale
            return (np.maximum(ground, bowl + disparity * shares) - drawn) * scale

        return shifts
