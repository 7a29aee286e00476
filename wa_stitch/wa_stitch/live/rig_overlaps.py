"""A rig's overlaps at a small size, and whether a moment's frames line up in them."""

from collections.abc import Sequence
from itertools import combinations
from typing import TypeAlias

import cv2
import numpy as np

from wa_rectify.arrays import Array, frame_margin, grid_points, rescale
from wa_rectify.camera.lens import Lens
from wa_rectify.intrinsics.working_images import downscale
from wa_rectify.io.frames.yuv import Frame, as_bgr
from wa_stitch.calibration.matching.klt import WINDOW, Tracks, track
from wa_stitch.calibration.matching.matches import Pair, count_cells
from wa_stitch.rig.camera import Camera

Greys: TypeAlias = dict[int, Array]
"""A small grey image for each camera that has a frame."""

_SIDE = 512
_IN_PLACE_PX = 1.5
_MIN_DETAIL_LEVELS = 1.5
_MIN_CELLS, _MIN_IN_PLACE = 6, 0.12


class RigOverlaps:
    """`lenses` are as for a Stitcher."""

    def __init__(self, cameras: Sequence[Camera], lenses: Sequence[Lens] | None = None) -> None:
        self._cameras = cameras
        lenses = lenses or [camera.lens for camera in cameras]
        self.lenses = [lens.resized(*_small_size(lens)) for lens in lenses]
        smalls = list(map(_SmallCamera, cameras, self.lenses))
        pairs = combinations(range(len(smalls)), 2)
        self._maps = {(a, b): maps for a, b in pairs if (maps := _overlap_maps(smalls[a], smalls[b]))}
        self.pairs = list(self._maps)

    def greys(self, frames: Sequence[Frame | None]) -> Greys:
        return {
            camera: cv2.cvtColor(downscale(as_bgr(frame), lens.size), cv2.COLOR_BGR2GRAY)
            for camera, (frame, lens) in enumerate(zip(frames, self.lenses, strict=True))
            if frame is not None
        }

    def shared_pixels(self, pair: Pair, camera: int, grey: Array) -> Array:
        """One camera's values at the points that both see."""
        maps = self._maps[pair]
        return cv2.remap(grey, maps[pair.index(camera)], None, cv2.INTER_LINEAR)[maps[2] > 0]

    def detail(self, greys: Greys) -> float:
        """The mean contrast of edges in the overlaps. Fog and darkness lower it."""
        contrasts = []
        for pair in (pair for pair in self.pairs if pair[0] in greys):
            edges = cv2.Laplacian(cv2.GaussianBlur(greys[pair[0]], (0, 0), 1.5), cv2.CV_32F, ksize=3)
            contrasts.append(np.abs(self.shared_pixels(pair, pair[0], edges)).mean())
        return float(np.mean(contrasts)) if contrasts else 0.0

    def lines_up(self, pair: Pair, greys: Greys, tolerance_px: float = _IN_PLACE_PX) -> bool | None:
        """None if neither has enough texture. A few cells suffice, since objects may hide the rest."""
        if (tracks := self._tracks(pair, greys)) is None:
            return None
        stayed = tracks.found & (np.hypot(*(tracks.moved - tracks.corners).T) < tolerance_px)
        textured, in_place = (count_cells(tracks.corners[keep], 24) for keep in (tracks.is_strong, stayed))
        return in_place > _MIN_IN_PLACE * textured

    def shift_px(self, pair: Pair, greys: Greys) -> float | None:
        """The median gap between the two pictures, in the first camera's pixels. None if nothing matches."""
        if (tracks := self._tracks(pair, greys)) is None or tracks.found.sum() < _MIN_CELLS:
            return None
        scale = self._cameras[pair[0]].lens.width / self.lenses[pair[0]].width
        return scale * float(np.median(np.hypot(*(tracks.moved - tracks.corners)[tracks.found].T)))

    def _tracks(self, pair: Pair, greys: Greys) -> Tracks | None:
        if not set(pair) <= greys.keys():
            return None
        *maps, mask = self._maps[pair]
        images = [
            cv2.remap(greys[camera], own, None, cv2.INTER_LINEAR)
            for camera, own in zip(pair, maps, strict=True)
        ]
        for (first, second), camera in zip((images, images[::-1]), pair, strict=True):
            textured_part = mask & _above_noise(first, greys[camera])
            if not textured_part.any():
                continue
            tracks = track(first, second, textured_part)
            if count_cells(tracks.corners[tracks.is_strong], 24) >= _MIN_CELLS:
                return tracks
        return None

    def is_mismatched(self, pair: Pair, greys: Greys) -> bool:
        """Whether it fails to line up in a way that parallax cannot explain."""
        return self.lines_up(pair, greys, np.inf if self.has_parallax(pair) else _IN_PLACE_PX) is False

    def has_parallax(self, pair: Pair) -> bool:
        first, second = (self._cameras[index] for index in pair)
        is_apart = first.position_m != second.position_m
        return bool(first.alignment or is_apart or np.isfinite(first.surface.distance_m))

    def describe_mismatch(self, pairs: Sequence[Pair]) -> str:
        names = [camera.name for camera in self._cameras]
        seams = ", nor between ".join(f"{names[a]} and {names[b]}" for a, b in pairs)
        return (
            f"The pictures do not line up between {seams}. Check that no camera is covered, swapped, "
            "mirrored or changed, and that nothing stands close in front. Otherwise calibrate again."
        )


def _above_noise(warped: Array, whole: Array) -> Array:
    """Where the detail is clearly more than the sensor's noise, which at night has corners of its own."""
    # The median of this Laplacian's magnitude is three standard deviations of white noise.
    noise = np.median(np.abs(cv2.Laplacian(whole, cv2.CV_32F)[::4, ::4])) / 3
    values = warped.astype(np.float32)
    band = cv2.GaussianBlur(values, (0, 0), 1.5) - cv2.GaussianBlur(values, (0, 0), 4)
    return cv2.blur(band * band, (WINDOW, WINDOW)) > max(noise, _MIN_DETAIL_LEVELS) ** 2


def _small_size(lens: Lens) -> tuple[int, int]:
    scale = min(1, _SIDE / max(lens.size))
    return max(round(lens.width * scale), 2), max(round(lens.height * scale), 2)


class _SmallCamera:
    """A camera at the monitor's resolution, with the directions of a coarse grid over its image."""

    def __init__(self, camera: Camera, lens: Lens) -> None:
        self.camera, self.lens, self.size = camera, lens, _small_size(camera.lens)
        self.coarse = self.size[0] // 8, self.size[1] // 8
        points = grid_points(*map(np.arange, self.coarse))
        self.scene = camera.scene_points(rescale(points, np.divide(camera.lens.size, self.coarse)))


def _overlap_maps(first: _SmallCamera, second: _SmallCamera) -> tuple[Array, Array, Array] | None:
    """Each camera's remap into a common image of their overlap, and the mask of what both see."""
    planes = []
    for small in (first, second):
        points, reach = small.camera.project_through(small.lens, first.scene)
        margin = np.minimum(frame_margin(points, *small.lens.size), reach)
        margin = np.minimum(margin, small.lens.fx * small.camera.body_clearance(first.scene))
        coarse = np.nan_to_num(np.column_stack([points, margin]), nan=-1e3).astype(np.float32)
        planes.append(cv2.resize(coarse.reshape(*first.coarse[::-1], 3), first.size))
    shared = (np.minimum(planes[0][..., 2], planes[1][..., 2]) > 0).astype(np.uint8)
    mask = cv2.erode(shared, np.ones((WINDOW - 4,) * 2, np.uint8), borderValue=0)
    if mask.sum() < _MIN_CELLS * 24**2:
        return None
    left, top, width, height = cv2.boundingRect(shared)
    box = np.s_[top : top + height, left : left + width]
    return planes[0][box][..., :2].copy(), planes[1][box][..., :2].copy(), mask[box]
