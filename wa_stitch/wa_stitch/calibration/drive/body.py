"""The vehicle's own body in each camera: what lies behind edges that stay, and holds no scene point."""

from collections.abc import Sequence

import cv2
import numpy as np

from wa_rectify.arrays import Array, Points

_MIN_SLOPE = 0.6
"""In grey levels a pixel."""
_PERSISTENT_QUANTILE = 0.25
_MIN_SCENE_POINTS, _MIN_AREA_SHARE = 6, 0.01
_MAX_CHANGE = 0.6
"""How much the body's brightness may vary, as a share of the scene's."""


def find_body(greys: Sequence[Array], ignored: Array, scene: Points, is_below_horizon: Array) -> Array:
    """True on the body. The vehicle must have turned, or lane markings and its shadow would stay too.

    A gap in the body's edge leaves it joined to the scene, so a doubtful part stays visible.
    """
    slopes = np.array([np.gradient(grey.astype(np.float32)) for grey in greys])
    mean = slopes.mean(axis=0)
    along_mean = (slopes * mean).sum(axis=1) / (np.hypot(*mean) + 1e-6)
    is_edge = np.quantile(along_mean, _PERSISTENT_QUANTILE, axis=0) > _MIN_SLOPE
    is_edge = cv2.dilate(np.uint8(is_edge), np.ones((3, 3), np.uint8)) > 0
    count, regions = cv2.connectedComponents(np.uint8(~is_edge & ~ignored), connectivity=4)
    x, y = scene.round().astype(int).clip(0, np.subtract(regions.shape[::-1], 1)).T
    is_scene = np.bincount(regions[y, x], minlength=count) >= _MIN_SCENE_POINTS
    is_scene[0] = False
    # A scene region reaches to the middle of the edges round it. Thin edges within it go too.
    changes = np.std([grey / (grey.mean() + 1) for grey in greys], axis=0)
    is_quiet = cv2.medianBlur(np.float32(changes), 5) < _MAX_CHANGE * np.median(changes[y, x])
    rest = np.uint8(~is_scene[regions] & is_quiet & is_below_horizon & ~ignored)
    rest = cv2.morphologyEx(rest, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    count, parts = cv2.connectedComponents(rest)
    areas = np.bincount(parts.ravel())
    is_at_rim = cv2.dilate(np.uint8(ignored), np.ones((5, 5), np.uint8), borderValue=1) > 0
    is_body = (areas > _MIN_AREA_SHARE * parts.size) & (np.bincount(parts[is_at_rim], minlength=count) > 0)
    is_body[0] = False
    return cv2.erode(np.uint8(is_body[parts] | ignored), np.ones((3, 3), np.uint8)) > ignored
