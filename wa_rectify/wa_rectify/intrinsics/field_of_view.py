"""A camera's field of view, as the user is told it."""

import numpy as np

from wa_rectify.camera.lens import Lens
from wa_rectify.intrinsics.working_images import OneOrMoreImages, WorkingImages


def fov_text(lens: Lens, images: WorkingImages, decimals: int = 0) -> str:
    """It ends at an image circle. The lens's own figure, and its uncertainty, run on to the frame's edge."""
    width, height = np.fmin(lens.fov_deg, _across_circle_deg(lens, images))
    text = f"{width:.{decimals}f}°×{height:.{decimals}f}°"
    if (width, height) != lens.fov_deg:
        return f"{text} within its image circle"
    return f"{text}, give or take {lens.uncertainty.fov_deg:.{decimals}f}°" if lens.uncertainty else text


def estimate_message(lens: Lens, frames: OneOrMoreImages) -> str:
    images = WorkingImages.of(frames, "the camera", lens.fy / lens.fx)
    return f"Estimated a lens that sees {fov_text(lens, images)}."


def _across_circle_deg(lens: Lens, images: WorkingImages) -> float:
    """NaN if there is no circle, or the lens model ends inside it."""
    if not (circle := images.circle):
        return np.nan
    rim = [[circle.x + side * circle.radius, circle.y] for side in (-1, 1)]
    return float(np.degrees(np.arccos(lens.resized(*images.size).rays(rim)[:, 2])).sum())
