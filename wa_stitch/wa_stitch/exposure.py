"""Gains that make the cameras agree on brightness and colour where they meet."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, Points, grid_points, rescale
from wa_stitch.camera import Camera

_SMALL = (96, 72)
_DARK, _BRIGHT = 12, 245
_MAX_GAIN = 4.0


def exposure_gains(cameras: Sequence[Camera], frames: Sequence[Image]) -> Array:
    """Blue, green and red gains for each camera. Their geometric mean is 1."""
    smalls = [cv2.resize(frame, _SMALL, interpolation=cv2.INTER_AREA).astype(np.float32) for frame in frames]
    points = grid_points(*map(np.arange, _SMALL))
    views = [camera.drawn_rays(rescale(points, np.divide(camera.lens.size, _SMALL))) for camera in cameras]
    for camera, rays in zip(cameras, views, strict=True):
        rays[camera.margin_px(rays) < 0] = np.nan
    # One weak equation for each camera keeps a gain at 1 where nothing says otherwise.
    rows, steps = list(0.01 * np.eye(len(cameras))), list(np.zeros((len(cameras), 3)))
    for first, second in permutations(range(len(cameras)), 2):
        ours, theirs, rays = cameras[first], cameras[second], views[first]
        there = rescale(theirs.pixels(rays), np.divide(_SMALL, theirs.lens.size))
        levels = np.stack([smalls[first].reshape(-1, 3), _read(smalls[second], there)])
        usable = np.flatnonzero(((levels > _DARK) & (levels < _BRIGHT)).all(axis=(0, 2)))
        if len(usable) >= 30:
            # Vignetting makes the ratio vary across the overlap. What shows is the ratio at the seam.
            off_seam = np.abs(rays[usable] @ (ours.rig_from_camera[:, 2] - theirs.rig_from_camera[:, 2]))
            near = usable[off_seam <= np.quantile(off_seam, 0.35)]
            rows.append(np.eye(len(cameras))[first] - np.eye(len(cameras))[second])
            steps.append(np.median(np.log(levels[1, near] / levels[0, near]), axis=0))
    gains = np.exp(np.linalg.lstsq(np.array(rows), np.array(steps), rcond=None)[0])
    return np.clip(gains, 1 / _MAX_GAIN, _MAX_GAIN)


def _read(image: Array, points: Points) -> Array:
    """Colours at points, and black where there is none."""
    x, y = np.nan_to_num(points, nan=-10).astype(np.float32).T.reshape(2, *_SMALL[::-1])
    inside = (x >= 0) & (y >= 0) & (x <= _SMALL[0] - 1) & (y <= _SMALL[1] - 1)
    return (cv2.remap(image, x, y, cv2.INTER_LINEAR) * inside[..., None]).reshape(-1, 3)
