"""One camera of a rig."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from wa_rectify.arrays import Array, Points, Rays, frame_margin
from wa_rectify.lens import Lens

MAX_CAMERAS = 16


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    lens: Lens
    rig_from_camera: Array
    """The rotation from the optical frame to the rig's: x right, y down, z to the panorama's middle."""
    gain: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """What blue, green and red are multiplied by, to match the other cameras."""

    def rays(self, points: ArrayLike) -> Rays:
        """The direction in the rig's frame that each pixel sees."""
        return self.lens.rays(points) @ self.rig_from_camera.T

    def pixels(self, rays: Rays) -> Points:
        """Where directions in the rig's frame land, or NaN if this camera does not see them."""
        return self.lens.pixels(rays @ self.rig_from_camera)

    def margin_px(self, rays: Rays) -> Array:
        """How far inside this camera's view each direction is. Negative outside it."""
        own = rays @ self.rig_from_camera
        return np.minimum(frame_margin(self.lens.project(own), *self.lens.size), self.lens.reach(own))
