"""The report's images and charts."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from wa_rectify.arrays import Array, Image, Points, grid_points, rescale
from wa_rectify.camera.lens import Lens
from wa_rectify.intrinsics.working_images import downscale
from wa_stitch.calibration.checks.quality import OverlapFit
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.render.seams import seam_lines
from wa_stitch.render.stitcher import Stitcher
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.rig import Rig

_GREEN, _RED, _YELLOW, _BLUE = (80, 220, 60), (50, 50, 240), (40, 220, 250), (250, 170, 40)
_PANORAMA_WIDTH, _CAMERA_WIDTH = 1600, 720
_COARSE_STEP = 8
_GOOD_PX = 1.5


def panorama(rig: Rig, inputs: Sequence[CameraInput]) -> Image:
    """With a tick at each end of each seam."""
    whole, scale = rig.canvas, min(1, _PANORAMA_WIDTH / max(rig.canvas.size))
    width, height = (max(round(side * scale), 2) for side in whole.size)
    cx, cy = rescale(np.array([whole.cx, whole.cy]), scale).tolist()
    fx, fy = whole.fx * scale, whole.fy * scale
    canvas = replace(whole, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)
    images = [camera.images for camera in inputs]
    lenses = [camera.lens.resized(*small.size) for camera, small in zip(rig.cameras, images, strict=True)]
    stitcher = Stitcher(Rig(rig.cameras, canvas), "cpu", lenses, seam="fixed")
    figure = stitcher([small.colours[-1] for small in images])
    for _, _, line in seam_lines(rig.cameras, canvas):
        _draw_lines(figure, [line[:3], line[-3:]], _YELLOW, 3)
    return figure


def lines(camera: Camera, camera_input: CameraInput) -> Image:
    """Edges that came out straight are green, and others red. What matching left out is tinted blue."""
    images = camera_input.images
    figure = images.colours[-1].copy()
    figure[images.ignored] = figure[images.ignored] // 2 + np.array(_BLUE, np.uint8) // 3
    if camera.mask:
        figure[camera.mask.hidden(images.size)] = 0
    _draw_lines(figure, camera_input.lines.edges, _RED, 2)
    _draw_lines(figure, camera_input.lines.straight(camera.lens.resized(*images.size)).edges, _GREEN, 2)
    return _at_most(figure, _CAMERA_WIDTH)


def overlap(cameras: Sequence[Camera], inputs: Sequence[CameraInput], fit: OverlapFit) -> Image:
    """One camera in magenta and the other in green, so that what lines up is grey."""
    first, second = (cameras[index] for index in fit.fitted.pair)
    size, step = inputs[fit.fitted.first].images.size, 2
    points = grid_points(*(np.arange(0, side, step) for side in size))
    points = rescale(points, np.divide(first.lens.size, size)).reshape(len(range(0, size[1], step)), -1, 2)
    is_near, shape = _is_near(first, second, points), points.shape[:2]
    grey1, grey2 = np.full((2, is_near.size), np.nan)
    scene = first.scene_points(points[is_near])
    for grey, index in zip((grey1, grey2), fit.fitted.pair, strict=True):
        grey[is_near.ravel()] = _grey_at(cameras[index], inputs[index], scene)
    is_shared = np.isfinite(grey1 + grey2).reshape(shape)
    colours = np.nan_to_num(np.column_stack([grey1, grey2, grey1])).clip(0, 255).astype(np.uint8)
    figure = cv2.resize(colours.reshape(*shape, 3) * is_shared[..., None], None, fx=step, fy=step)
    scale = np.divide(size, first.lens.size)
    for point in rescale(fit.fitted.in_first, scale):
        cv2.circle(figure, point.round().astype(int).tolist(), 1, _BLUE, -1, cv2.LINE_AA)
    for point, error_px in zip(rescale(fit.held_out.in_first, scale), fit.errors_px * scale[0], strict=True):
        colour = _YELLOW if error_px < _GOOD_PX else _RED
        cv2.circle(figure, point.round().astype(int).tolist(), 4, colour, 1, cv2.LINE_AA)
    left, top, width, height = (step * side for side in cv2.boundingRect(is_shared.astype(np.uint8)))
    return figure[top : top + max(height, 2), left : left + max(width, 2)]


def lens_chart(lens: Lens) -> str:
    """SVG: how far from the centre a ray lands, beside a pinhole and an ideal fisheye."""
    corner_px = float(np.hypot(*lens.size)) / 2
    angles = np.linspace(0, np.radians(120), 121)
    rays = np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)])
    actual = np.where(angles <= lens.max_angle, lens.project(rays)[:, 0] - lens.cx, np.inf)
    curves = {"pinhole": lens.fx * np.tan(angles.clip(0, 1.57)), "fisheye": lens.fx * angles, "lens": actual}
    parts = []
    for row, (name, radii) in enumerate(curves.items()):
        points = np.column_stack([30 + 2 * np.degrees(angles), 170 - 160 * radii / corner_px])
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points[radii <= corner_px])
        parts.append(
            f'<g class="{name}"><polyline points="{path}"/>'
            f'<text x="215" y="{130 + 14 * row}">{name}</text></g>'
        )
    ticks = "".join(
        f'<text x="{24 + 2 * degrees}" y="185">{degrees}°</text>' for degrees in range(0, 121, 30)
    )
    axes = f'<polyline points="30,10 30,170 270,170"/><text x="34" y="14">{corner_px:.0f} px</text>{ticks}'
    return f'<svg viewBox="0 0 290 190" role="img" aria-label="Lens curve">{axes}{"".join(parts)}</svg>'


def path_chart(path: Points, unit: str) -> str:
    """SVG: the vehicle's path from above. It starts at the dot, facing up."""
    extent = float(np.ptp(path, axis=0).max())
    points = [145, 130] - 240 / extent * (path - (path.min(axis=0) + path.max(axis=0)) / 2)[:, ::-1]
    line = '<polyline points="{}"/>'.format(" ".join(f"{x:.1f},{y:.1f}" for x, y in points))
    start = '<circle cx="{:.1f}" cy="{:.1f}" r="4"/>'.format(*points[0])
    ruler = f'<polyline points="25,270 265,270"/><text x="25" y="284">{extent:.1f} {unit}</text>'
    content = f'<g class="lens">{line}</g>{start}{ruler}'
    return f'<svg viewBox="0 0 290 290" role="img" aria-label="Path">{content}</svg>'


def _is_near(first: Camera, second: Camera, points: Array) -> Array:
    """Which of a grid of the first camera's pixels the second may see, judged on a coarser grid."""
    coarse = points[::_COARSE_STEP, ::_COARSE_STEP]
    margin = second.margin_px(first.scene_points(coarse.reshape(-1, 2))).reshape(coarse.shape[:2])
    is_near = cv2.dilate(np.uint8(margin > -0.05 * second.lens.width), np.ones((3, 3), np.uint8))
    return cv2.resize(is_near, points.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0


def _grey_at(camera: Camera, camera_input: CameraInput, scene: Array) -> Array:
    grey = cv2.cvtColor(camera_input.images.colours[-1], cv2.COLOR_BGR2GRAY) * np.float32(camera.gain[1])
    points = rescale(camera.pixels(scene), np.divide(camera_input.images.size, camera.lens.size))
    values = map_coordinates(grey, np.nan_to_num(points).T[::-1], order=1, mode="nearest")
    return np.where(np.isfinite(points[:, 0]), values, np.nan)


def _draw_lines(figure: Image, lines: Sequence[Points], colour: tuple[int, int, int], width: int) -> None:
    polylines = [np.rint(line).astype(np.int32) for line in lines]
    cv2.polylines(figure, polylines, False, colour, width, cv2.LINE_AA)


def _at_most(figure: Image, width: int) -> Image:
    scale = min(1, width / figure.shape[1])
    return downscale(figure, (round(figure.shape[1] * scale), round(figure.shape[0] * scale)))
