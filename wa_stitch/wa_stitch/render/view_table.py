"""One view as a remap table. Lens, pose, surface and seam fold into it, so a pixel is resampled once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from operator import is_
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from wa_rectify.arrays import Array, frame_margin
from wa_rectify.camera.lens import Lens
from wa_rectify.io.frames.yuv import Frame, Yuv, as_yuv
from wa_rectify.remap.downsample import Downsampler, downsampled
from wa_rectify.remap.kernel import MAX_GAIN
from wa_rectify.remap.table import CELL, NODE_STEP, Layer, RemapTable
from wa_rectify.views.canvas import Canvas
from wa_stitch.render import highlights
from wa_stitch.render.node_grid import NodeGrid
from wa_stitch.render.overlap_tracker import OverlapTracker
from wa_stitch.render.seams import FEATHER, default_weights, rank_cameras
from wa_stitch.render.tracker import Blend
from wa_stitch.render.vehicle_icon import with_vehicle
from wa_stitch.render.view_overlap import ViewOverlap
from wa_stitch.render.view_shift import LayerCamera, ViewShift
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.surface import rays_from

_COARSE_NODES = 16
_MIN_FEATHER_NODES, _MAX_FEATHER_NODES = 2, 256


class ViewTable:
    """It has a layer for each camera that the view shows, and one for the vehicle's icon."""

    def __init__(
        self,
        cameras: Sequence[Camera],
        lenses: Sequence[Lens],
        canvas: Canvas,
        overlaps: Sequence[OverlapTracker] = (),
        is_draft: bool = False,
    ) -> None:
        """A draft is coarser, and quick enough to make for every frame."""
        self.canvas, self.grid, surface = canvas, NodeGrid(canvas.size, is_draft), cameras[0].surface
        nodes = self.grid.pixels()
        points = surface.shown_at(canvas, nodes.reshape(-1, 2))
        scene = points.reshape(*nodes.shape[:2], -1)
        self.shown = [index for index, camera in enumerate(cameras) if _may_see(camera, scene)] or [0]
        """The camera of each layer."""
        shown = [cameras[index] for index in self.shown]
        layers, margins = [], []
        for index, camera in zip(self.shown, shown, strict=True):
            layers.append(layer := camera.layer(lens := lenses[index], scene))
            margins.append(
                np.minimum(frame_margin(layer.source, *lens.size) / lens.fx, layer.reach / camera.lens.fx)
            )
        ranking = rank_cameras(shown, points, np.reshape(margins, (len(shown), -1)))
        weights = default_weights(ranking, canvas, len(scene), _feather_nodes(scene, surface.centre_m))
        layers = [
            downsampled(replace(layer, weight=w), self.grid.step)
            for layer, w in zip(layers, weights, strict=True)
        ]
        self._downsamplers = [Downsampler(layer.frame_size) for layer in layers]
        layers, self._icons = with_vehicle(layers, surface, scene)
        self._yuv_icons = list(map(as_yuv, self._icons))
        self._layers, self.default_weights = layers, np.array([layer.weight for layer in layers], np.float32)

        corners = self.grid.for_gains(scene)
        shading = np.zeros((len(layers), *corners.shape[:2], 1), np.float32)
        for grid, camera in zip(shading, shown, strict=False):
            grid.flat = camera.log_vignetting(corners.reshape(-1, corners.shape[2]))
        self._devignetting = np.exp(-shading).repeat(3, axis=3)
        self._overlaps: dict[int, ViewOverlap] = {}
        self._shifts: dict[int, Callable[[], ViewShift]] = {}
        drawn = [LayerCamera(layer, cameras[index], lenses[index]) for layer, index in enumerate(self.shown)]
        for number, overlap in enumerate(overlaps):
            if set(overlap.pair) <= set(self.shown):
                first, second = map(self.shown.index, overlap.pair)
                mask = ranking.overlap_mask(first, second)
                self._overlaps[number] = ViewOverlap(overlap, (first, second), scene, corners, mask)
                # A top view shows the ground alone.
                if overlap.shift_tracker and canvas.projection != "top":
                    make = partial(
                        ViewShift, overlap.shift_tracker.shift, (drawn[first], drawn[second]), points, layers
                    )
                    self._shifts[number] = cache(make)
        corner_sources = (self.grid.for_gains(layer.source) / layer.frame_size for layer in layers)
        self._highlight_places = [np.float32(sources * highlights.SIZE - 0.5) for sources in corner_sources]
        self._seamed: tuple[Sequence[object], RemapTable] | None = None
        self._aligned: tuple[dict[int, float], RemapTable] | None = None
        self._blended: WeakKeyDictionary[Blend, tuple[RemapTable, Array]] = WeakKeyDictionary()

    def sources(self, frames: Sequence[Frame | None], out: Frame | None) -> list[Frame | None]:
        """What each layer reads to draw into `out`. It is valid until the next call."""
        pairs = zip(self._downsamplers, (frames[index] for index in self.shown), strict=True)
        sources = [None if frame is None else downsample(frame) for downsample, frame in pairs]
        # One BGR layer would take the whole picture through BGR.
        is_yuv = isinstance(out, Yuv) and all(own is None or isinstance(own, Yuv) for own in sources)
        return [*sources, *(self._yuv_icons if is_yuv else self._icons)]

    def blended(self, blend: Blend) -> tuple[RemapTable, Array]:
        """The table and the gains that draw this blend."""
        if blend not in self._blended:
            self._blended[blend] = self._with_seams(blend), self._gain_grid(blend)
        return self._blended[blend]

    def _with_seams(self, blend: Blend) -> RemapTable:
        aligned, seams = self._with_shifts(blend), [blend.seams[number] for number in self._overlaps]
        parts = [aligned, *(seam and seam.columns for seam in seams)]
        if not (self._seamed and all(map(is_, parts, self._seamed[0]))):
            weights = self.default_weights.copy()
            for overlap, seam in zip(self._overlaps.values(), seams, strict=True):
                if seam:
                    overlap.apply_seam(seam.columns, weights)
            self._seamed = parts, aligned.with_weights(self.grid.layers_at(NODE_STEP, weights))
        return self._seamed[1]

    def _with_shifts(self, blend: Blend) -> RemapTable:
        seams = {number: blend.seams[number] for number in self._shifts}
        disparities = {number: seam.disparity for number, seam in seams.items() if seam and seam.disparity}
        if not (self._aligned and self._aligned[0] == disparities):
            layers = [replace(own, source=own.source.copy(), reach=own.reach.copy()) for own in self._layers]
            for number, disparity in disparities.items():
                self._shifts[number]().apply(layers, disparity)
            layers = [
                Layer(own.frame_size, *map(self.grid.at_nodes, (own.source, own.weight, own.reach)))
                for own in layers
            ]
            self._aligned = disparities, RemapTable.build(self.canvas.size, layers)
        return self._aligned[1]

    def _gain_grid(self, blend: Blend) -> Array:
        gains = np.ones_like(self._devignetting)
        for grid, devignetting, logarithms in zip(
            gains, self._devignetting, blend.gains[self.shown], strict=False
        ):
            cv2.multiply(devignetting, (*np.exp(logarithms), 0), grid)
        for number, overlap in self._overlaps.items():
            if (local := blend.local_gains[number]) is not None:
                overlap.apply_local_gains(local, gains)
        for grid, places, camera in zip(gains, self._highlight_places, self.shown, strict=False):
            if blend.burnt_areas and (burnt := blend.burnt_areas[camera]) is not None:
                lift = cv2.remap(burnt, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                grid += lift[..., None] * np.maximum(1 - grid, 0)
        return self.grid.layers_at(CELL, np.minimum(gains, MAX_GAIN, out=gains))


def _may_see(camera: Camera, scene: Array) -> bool:
    """Judged on a coarse grid, in which the change of the margin bounds what can lie between two points."""
    rows, columns = (np.linspace(0, side - 1, _COARSE_NODES).round().astype(int) for side in scene.shape[:2])
    margin = camera.margin_px(scene[rows][:, columns].reshape(-1, scene.shape[2])).reshape(len(rows), -1)
    square = np.ones((3, 3), np.uint8)
    return bool((2 * margin - cv2.erode(margin, square) > 0).any())


def _feather_nodes(scene: Array, centre_m: Sequence[float]) -> float:
    """How many nodes a feather typically spans, as seen from the rig."""
    ends = (
        rays_from(centre_m, own[::4, ::4].reshape(-1, scene.shape[2]))
        for own in (scene[:, 1:], scene[:, :-1])
    )
    step = np.median(np.linalg.norm(np.subtract(*ends), axis=1))
    return float(np.clip(FEATHER / max(step, 1e-9), _MIN_FEATHER_NODES, _MAX_FEATHER_NODES))
