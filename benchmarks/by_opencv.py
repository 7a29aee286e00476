"""The same work in OpenCV calls, with every advantage.

It has fixed-point maps made beforehand, one remap for just the columns that a camera shows, buffers that are
reused, one grey gain on all cameras but the first, a fixed seam, and a blend of only the columns near it.
"""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from wa_rectify import Rectifier, Yuv
from wa_rectify.arrays import Array, Image, grid_points
from wa_stitch import Rig

_BAND = 64


def source_maps(rig: Rig) -> list[Array]:
    """For each camera, the source pixel of each panorama pixel, or −9 if there is none."""
    width, height = rig.canvas.size
    pixels = grid_points(range(width), range(height))
    sources = (rig.to_camera(camera, pixels) for camera in range(len(rig.cameras)))
    return [np.nan_to_num(points, nan=-9).reshape(height, width, 2).astype(np.float32) for points in sources]


def rectifying_maps(rectifier: Rectifier) -> tuple[Array, Array]:
    width, height = rectifier.corrected.size
    sources = rectifier.lens.project(rectifier.corrected.rays(grid_points(range(width), range(height))))
    return fixed_point(sources.reshape(height, width, 2))


def fixed_point(sources: Array) -> tuple[Array, Array]:
    return cv2.convertMaps(np.nan_to_num(sources, nan=-9).astype(np.float32), None, cv2.CV_16SC2)


class OpenCvStitcher:
    """For cameras that stand side by side. The join of a ring's two ends is not blended."""

    def __init__(self, rig: Rig, step: int = 1) -> None:
        """With a `step` of 2 it is for a plane of chroma."""
        width, height = (side // step for side in rig.canvas.size)
        self._band = band = _BAND // step
        axes = np.array([camera.rig_from_camera[:, 2] for camera in rig.cameras])
        owners = (rig.canvas.rays(step * grid_points(range(width), [height / 2])) @ axes.T).argmax(axis=1)
        seams = [x for x in np.flatnonzero(np.diff(owners)).tolist() if band < x < width - band]
        starts, stops = [0, *(x - band // 2 for x in seams)], [*(x + band // 2 for x in seams), width]
        self._parts = []
        for start, stop in zip(starts, stops, strict=True):
            camera = int(owners[(start + stop) // 2])
            sources = rig.to_camera(camera, step * grid_points(range(start, stop), range(height))) / step
            gain = rig.cameras[camera].gain[1] / rig.cameras[owners[band]].gain[1] if step == 1 else 0
            self._parts.append((camera, start, stop, fixed_point(sources.reshape(height, -1, 2)), gain))
        ramp = np.tile(np.linspace(0, 1, band, dtype=np.float32), (height, 1))
        self._weights = 1 - ramp, ramp

    def __call__(self, frames: Sequence[Image], out: Image) -> None:
        for camera, start, stop, maps, gain in self._parts:
            part = out[:, start:stop]
            band = part[:, : self._band]
            before = band.copy()
            cv2.remap(frames[camera], *maps, cv2.INTER_LINEAR, part)
            if start:
                if gain:
                    cv2.convertScaleAbs(part, part, gain)
                band[:] = cv2.blendLinear(before, band, *self._weights)


class OpenCvYuvStitcher:
    """Each plane is remapped as it is, with no conversion. Only luma gets a gain."""

    def __init__(self, rig: Rig) -> None:
        self._planes = [OpenCvStitcher(rig), *[OpenCvStitcher(rig, step=2)] * 2]

    def __call__(self, frames: Sequence[Yuv], out: Yuv) -> Yuv:
        for index, stitcher in enumerate(self._planes):
            stitcher([frame.planes[index] for frame in frames], out.planes[index])
        return out
