"""Where an equirectangular picture lies on the sphere, as 360° tags describe it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wa_rectify.camera.rotations import to_yaw_pitch_roll
from wa_rectify.views.canvas import Canvas

SOFTWARE = "wa_stitch"
_SPHERE = np.array([2 * np.pi, np.pi])


@dataclass(frozen=True)
class Sphere:
    """It has no yaw, since we know no compass heading, and a player should start at the view's centre."""

    size: tuple[int, int]
    margins: tuple[float, float, float, float]
    """The shares of the whole sphere's picture that are cut off at the top, bottom, left and right."""
    pitch_deg: float
    roll_deg: float

    @classmethod
    def of(cls, canvas: Canvas | None, size: tuple[int, int]) -> Sphere | None:
        """None for another projection, or one that is padded beyond the sphere, which no tag can describe.

        `size` is the file's, which for video may have one more row or column than the canvas.
        """
        if canvas is None or canvas.projection != "equirectangular":
            return None
        full_px = _SPHERE * [canvas.fx, canvas.fy]
        before_px = full_px / 2 - [canvas.cx, canvas.cy] - 0.5
        margins_px = np.array([before_px, full_px - before_px - size])
        if margins_px.min() < -1.5:
            return None
        (left, top), (right, bottom) = (np.where(margins_px < 0.5, 0, margins_px) / full_px).tolist()
        _, pitch_deg, roll_deg = (round(angle, 4) + 0.0 for angle in to_yaw_pitch_roll(canvas.rig_from_view))
        return cls(size, (top, bottom, left, right), pitch_deg, roll_deg)

    @property
    def is_level(self) -> bool:
        return not (self.pitch_deg or self.roll_deg)

    def tags(self) -> dict[str, object]:
        """Those that Photo Sphere XMP and Spherical Video V1 share."""
        (width, height), (top, bottom, left, right) = self.size, self.margins
        full_width, full_height = width / (1 - left - right), height / (1 - top - bottom)
        return {
            "StitchingSoftware": SOFTWARE,
            "ProjectionType": "equirectangular",
            "CroppedAreaImageWidthPixels": width,
            "CroppedAreaImageHeightPixels": height,
            "FullPanoWidthPixels": round(full_width),
            "FullPanoHeightPixels": round(full_height),
            "CroppedAreaLeftPixels": round(left * full_width),
            "CroppedAreaTopPixels": round(top * full_height),
        }
