"""Time for one panorama, beside OpenCV on the same rig, canvas and frames, in turns.

OpenCV gets every advantage: fixed-point maps made beforehand, one remap for just the columns that a camera
shows, buffers that are reused, one grey gain on one camera where we apply a gain to each colour of both, and
a blend of only the columns near the seam.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from wa_rectify.arrays import Image, grid_points
from wa_stitch import Rig, Stitcher, View, calibrate
from wa_stitch.demo import DemoRig

_BAND = 64
_CANVAS_BY_FRAME_WIDTH = {640: (1024, 400), 1024: (1400, 1400), 2560: (4096, 1440)}


class OpenCvStitcher:
    """For a left and a right camera."""

    def __init__(self, rig: Rig) -> None:
        width, height = rig.canvas.size
        pixels = grid_points(range(width), range(height))
        maps = [rig.to_camera(each, pixels).reshape(height, width, 2).astype(np.float32) for each in (0, 1)]
        self._start = int(np.nonzero(np.isfinite(maps[0] + maps[1]))[1].mean()) - _BAND // 2
        parts = maps[0][:, : self._start + _BAND], maps[1][:, self._start :]
        self._maps = [cv2.convertMaps(np.nan_to_num(part, nan=-9), None, cv2.CV_16SC2) for part in parts]
        self._gain = rig.cameras[1].gain[1] / rig.cameras[0].gain[1]
        ramp = np.tile(np.linspace(0, 1, _BAND, dtype=np.float32), (height, 1))
        self._weights = 1 - ramp, ramp

    def __call__(self, frames: Sequence[Image], out: Image) -> None:
        left, right = out[:, : self._start + _BAND], out[:, self._start :]
        band = right[:, :_BAND]
        cv2.remap(frames[0], *self._maps[0], cv2.INTER_LINEAR, left)
        from_left = band.copy()
        cv2.remap(frames[1], *self._maps[1], cv2.INTER_LINEAR, right)
        cv2.convertScaleAbs(right, right, self._gain)
        band[:] = cv2.blendLinear(from_left, band, *self._weights)


def median_ms(jobs: Sequence[Callable[[], object]], turns: int) -> list[float]:
    times = np.zeros((turns, len(jobs)))
    for turn, index in np.ndindex(times.shape):
        start_s = time.perf_counter()
        jobs[index]()
        times[turn, index] = time.perf_counter() - start_s
    return (1000 * np.median(times, axis=0)).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", nargs="*", help="left and right (default: the demo scene)")
    parser.add_argument("--turns", type=int, default=100)
    options = parser.parse_args()
    pictures = [cv2.imread(path) for path in options.images] or DemoRig().frames()
    found = calibrate(pictures)
    for width, size in _CANVAS_BY_FRAME_WIDTH.items():
        frames = [cv2.resize(each, (width, round(width * len(each) / each.shape[1]))) for each in pictures]
        cameras = [
            replace(camera, lens=camera.lens.resized(*frame.shape[1::-1]))
            for camera, frame in zip(found.cameras, frames, strict=True)
        ]
        rig = replace(found, cameras=tuple(cameras)).with_view(View(size=size))
        outs = [np.zeros((*size[::-1], 3), np.uint8) for _ in range(2)]
        stitchers = Stitcher(rig), OpenCvStitcher(rig)
        ours, theirs = median_ms(list(map(partial, stitchers, [frames] * 2, outs)), options.turns)
        print(
            "2 × {}×{} to {}×{}:".format(*frames[0].shape[1::-1], *size),
            f"{ours:.2f} ms, OpenCV {theirs:.2f} ms, {theirs / ours:.1f} times as fast;",
            f"the pictures' correlation is {np.corrcoef(outs[0].ravel(), outs[1].ravel())[0, 1]:.3f}",
        )


if __name__ == "__main__":
    main()
