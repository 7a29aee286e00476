"""Which camera draws which part of the panorama, and the feather between them."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from wa_rectify.arrays import Array, Rays
from wa_rectify.warp.table import NODE_STEP
from wa_stitch.camera import Camera
from wa_stitch.canvas import Canvas

_FEATHER = np.radians(4)


def seam_weights(cameras: Sequence[Camera], canvas: Canvas, rays: Rays) -> Array:
    """Each camera's weight at a table's nodes, whose directions are `rays`, of shape (rows, columns, 3)."""
    flat = rays.reshape(-1, 3)
    margins = np.array([camera.margin_px(flat) / camera.lens.fx for camera in cameras])
    # The nearest optical axis gives an upright seam in the middle of the overlap. It bends only to stay
    # clear of a frame's edge.
    off_axis = np.arccos(np.clip([flat @ camera.rig_from_camera[:, 2] for camera in cameras], -1, 1))
    clearance = np.minimum(margins / _FEATHER, 1)
    owners = (4 * np.pi * clearance - off_axis).argmax(axis=0).reshape(rays.shape[:2])
    feather_nodes = max(_FEATHER * canvas.fx / NODE_STEP, 2)
    shares = [0.5 + _signed_distance(owners == index) / feather_nodes for index in range(len(cameras))]
    # Fading out towards a frame's edge leaves no step where the feather runs off it.
    fade = np.clip(2 * clearance, 0.01, 1).reshape(-1, *owners.shape)
    return np.clip(shares, 0, 1) * fade


def _signed_distance(inside: Array) -> Array:
    within, without = (
        cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        for mask in (inside, ~inside)
    )
    return np.where(inside, within - 0.5, 0.5 - without).astype(float)
