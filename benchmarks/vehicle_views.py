"""The demo vehicle's views: time beside tuned OpenCV, a virtual camera that turns, and a view's memory."""

from __future__ import annotations

import argparse
import time
import tracemalloc
from collections.abc import Sequence
from itertools import count, cycle

import cv2
import numpy as np

from api_speed import median_ms
from by_opencv import fixed_point, source_maps
from wa_rectify.arrays import Image
from wa_stitch import Rig, Stitcher, calibrate
from wa_stitch.demo import DemoVehicle


class OpenCvSurround:
    """One fixed-point remap for the rectangle that each camera draws, a gain and a masked copy. No blend."""

    def __init__(self, rig: Rig) -> None:
        maps, self._parts = source_maps(rig), []
        middles = [(camera.lens.cx, camera.lens.cy) for camera in rig.cameras]
        radii = [
            np.where(own[..., 0] < 0, np.inf, np.linalg.norm(own - middle, axis=2))
            for own, middle in zip(maps, middles, strict=True)
        ]
        for camera, sources in enumerate(maps):
            mask = ((np.argmin(radii, axis=0) == camera) & (sources[..., 0] >= 0)).astype(np.uint8)
            x, y, width, height = cv2.boundingRect(mask)
            if width:
                box, buffer = np.s_[y : y + height, x : x + width], np.zeros((height, width, 3), np.uint8)
                self._parts.append((camera, box, fixed_point(sources[box]), mask[box].copy(), buffer))

    def __call__(self, frames: Sequence[Image], out: Image) -> None:
        for camera, box, maps, mask, buffer in self._parts:
            cv2.remap(frames[camera], *maps, cv2.INTER_LINEAR, buffer)
            if camera:
                cv2.convertScaleAbs(buffer, buffer, 1.05)
            cv2.copyTo(buffer, mask, out[box])


def beside_opencv(rig: Rig, frame_sets: list[list[Image]]) -> str:
    ours, theirs, frames = Stitcher(rig), OpenCvSurround(rig), cycle(frame_sets)
    fixed, out = Stitcher(rig, seam="fixed", exposure="fixed"), ours(frame_sets[0])
    jobs = [lambda own=own: own(next(frames), out) for own in (ours, fixed, theirs)]
    our_ms, fixed_ms, their_ms = median_ms(jobs, 9, 30)
    return "{}×{}: ".format(*rig.canvas.size) + (
        f"{our_ms:.2f} ms, OpenCV {their_ms:.2f}, {their_ms / our_ms:.1f}× | "
        f"with fixed seams and gains, as OpenCV has: {fixed_ms:.2f} ms, {their_ms / fixed_ms:.1f}×"
    )


def virtual_camera(rig: Rig, frame_sets: list[list[Image]]) -> str:
    stitcher, frames, ticks = Stitcher(rig), cycle(frame_sets), count()
    stitcher(frame_sets[0])
    tracemalloc.start()
    stitcher.rig = rig.with_view({"projection": "planar", "size": (1280, 720), "fov_deg": (90, 0)}, "ptz")
    out = stitcher(frame_sets[0], view="ptz")
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    def turn() -> None:
        tick = next(ticks)
        stitcher.rig = stitcher.rig.with_view({"yaw_deg": 2.4 * tick % 360 - 180, "pitch_deg": -15}, "ptz")
        stitcher(next(frames), out, view="ptz")

    times = []
    for _ in range(300):
        time.sleep(-time.monotonic() % (1 / 30))
        times += median_ms([turn], 1)
    return "turning in every frame, {:.1f} ms, 99% {:.1f}".format(*np.percentile(times, [50, 99])) + (
        f"; the view keeps {kept / 1e6:.0f} MB, and takes {peak / 1e6:.0f} while it is made"
    )


def main() -> None:
    demo = DemoVehicle((1280, 960))
    frame_sets = [demo.frames(tick / 30) for tick in range(5)]
    names = [camera.name for camera in demo.cameras]
    rig = calibrate(frame_sets[0], names=names, lenses=demo.lenses, hints=demo.hints())
    for name, size in (("top", None), ("top", (1080, 1920)), ("bowl", None), ("bowl", (1920, 1080))):
        print(name, beside_opencv(rig.with_view({"size": size}, name).showing(name), frame_sets), flush=True)
    print(f"A 1280×720 virtual camera: {virtual_camera(rig, frame_sets)}")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    main()
