"""Photometric calibration: the gains and vignetting that make the cameras agree in their overlaps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, Points, grid_points, rescale
from wa_stitch.render.gains import (
    BRIGHT,
    DARK,
    MIN_PIXELS,
    find_grey_side,
    log_gains,
    mean_chroma,
    median_ratio,
)
from wa_stitch.rig.camera import Camera

_SMALL = (96, 72)
_NOISE = 0.03
_MAX_VIGNETTING = 0.7


def with_exposure(cameras: Sequence[Camera], frames: Sequence[Image]) -> list[Camera]:
    """The gains' geometric mean is 1."""
    count, eye = len(cameras), np.eye(len(cameras))
    overlaps = list(_colour_ratios(cameras, frames))
    vignetting = _vignetting(overlaps, eye) if overlaps else np.zeros(count)
    steps = [
        median_ratio(ratios + (radii @ [-vignetting[first], vignetting[second]])[:, None], levels)
        for (first, second), ratios, radii, levels in overlaps
    ]
    gains = np.exp(log_gains([pair for pair, *_ in overlaps], steps, np.zeros((count, 3))))
    return [
        replace(camera, gain=tuple(gain), vignetting=falloff)
        for camera, gain, falloff in zip(cameras, gains.tolist(), vignetting.round(3).tolist(), strict=True)
    ]


_ColourRatios = tuple[tuple[int, int], Array, Array, Array]
"""Two cameras, the logarithms of the second's colours over the first's, each one's squared radii, and the
darker one's colours."""


def _colour_ratios(cameras: Sequence[Camera], frames: Sequence[Image]) -> Iterator[_ColourRatios]:
    smalls = [cv2.resize(frame, _SMALL, interpolation=cv2.INTER_AREA).astype(np.float32) for frame in frames]
    grid = grid_points(*map(np.arange, _SMALL))
    points = [rescale(grid, np.divide(camera.lens.size, _SMALL)) for camera in cameras]
    scenes = [camera.scene_points(pixels) for camera, pixels in zip(cameras, points, strict=True)]
    for camera, scene in zip(cameras, scenes, strict=True):
        scene[camera.margin_px(scene) < 0] = np.nan
    for first, second in permutations(range(len(cameras)), 2):
        in_second = cameras[second].pixels(scenes[first])
        clearances = [cameras[index].body_clearance(scenes[first]) for index in (first, second)]
        in_second[np.minimum(*clearances) < 0] = np.nan
        colours = _sample(smalls[second], rescale(in_second, np.divide(_SMALL, cameras[second].lens.size)))
        levels = np.stack([smalls[first].reshape(-1, 3), colours])
        usable = np.flatnonzero(((levels > DARK) & (levels < BRIGHT)).all(axis=(0, 2)))
        if len(usable) >= MIN_PIXELS:
            radii1 = cameras[first].squared_radii(points[first][usable])
            radii2 = cameras[second].squared_radii(in_second[usable])
            ratios = np.log(levels[1, usable] / levels[0, usable])
            if find_grey_side([mean_chroma(own[None, usable]) for own in levels]) is not None:
                ratios[:], levels[:] = ratios.mean(axis=1, keepdims=True), levels.mean(axis=2, keepdims=True)
            yield (first, second), ratios, np.column_stack([radii1, radii2]), levels[:, usable].min(axis=0)


def _vignetting(overlaps: Sequence[_ColourRatios], eye: Array) -> Array:
    """From how the ratio varies across each overlap. A prior pulls the cameras towards one value."""
    count = len(eye)
    vignetting: Array = np.zeros(count)
    for _ in range(5):
        normal, right = 0.003 * eye + 0.3 * (eye - 1 / count), np.zeros(count)
        for (first, second), ratios, radii, _ in overlaps:
            rows, grey = radii @ np.array([eye[first], -eye[second]]), ratios.mean(axis=1)
            residuals = grey - rows @ vignetting
            weights = 1 / (1 + ((residuals - np.median(residuals)) / _NOISE) ** 2)
            rows = rows - np.average(rows, 0, weights)
            normal += 10 * rows.T * weights @ rows / len(rows)
            right += 10 * rows.T * weights @ grey / len(rows)
        vignetting = np.linalg.solve(normal, right)
    return vignetting.clip(0, _MAX_VIGNETTING)


def _sample(image: Array, points: Points) -> Array:
    """Colours at points, and black where there is none."""
    x, y = np.nan_to_num(points, nan=-10).astype(np.float32).T.reshape(2, *_SMALL[::-1])
    inside = (x >= 0) & (y >= 0) & (x <= _SMALL[0] - 1) & (y <= _SMALL[1] - 1)
    return (cv2.remap(image, x, y, cv2.INTER_LINEAR) * inside[..., None]).reshape(-1, 3)
