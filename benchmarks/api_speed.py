"""Time for one picture through the Python API, beside OpenCV on the same rig, canvas and moving frames."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle

import cv2
import numpy as np

from by_opencv import OpenCvStitcher, OpenCvYuvStitcher, rectifying_maps
from seam_quality import true_rig
from wa_rectify import Rectifier, Yuv
from wa_rectify.arrays import Image
from wa_rectify.io.frames.colour import to_planes
from wa_stitch import Rig, Stitcher, View, calibrate
from wa_stitch.demo import DemoRig

Size = tuple[int, int]
# Cameras, their frame, and the canvas.
CASES: list[tuple[int, Size, Size]] = [
    (2, (640, 480), (1024, 400)),
    (2, (1024, 768), (1400, 1400)),
    (2, (2560, 1920), (4096, 1440)),
    (2, (3840, 2160), (6144, 1800)),
    (2, (3840, 2160), (1920, 600)),
    (4, (1280, 960), (3840, 900)),
    (8, (1280, 960), (7680, 900)),
]
_MOMENTS = 5


def demo_case(count: int, frame: Size, canvas: Size) -> tuple[Rig, list[list[Image]]]:
    """The demo scene's true rig, and its frames at a few moments."""
    ring = {"yaw_deg": 360 / count, "fov_deg": 500 / count} if count > 2 else {}
    demo = DemoRig((640, 640 * frame[1] // frame[0]), count=count, **ring)
    rig = true_rig(demo)
    cameras = tuple(replace(camera, lens=camera.lens.resized(*frame)) for camera in rig.cameras)
    frame_sets = [
        [cv2.resize(image, frame) for image in demo.frames(4 + tick / 30)] for tick in range(_MOMENTS)
    ]
    return replace(rig, cameras=cameras).with_view(View(size=canvas)), frame_sets


def median_ms(jobs: Sequence[Callable[[], object]], turns: int, repeats: int = 1) -> list[float]:
    """Runs the jobs in alternation. Each sample is a mean of `repeats` runs, to include background work."""
    times = np.zeros((turns, len(jobs)))
    for turn, index in np.ndindex(times.shape):
        start_s = time.perf_counter()
        for _ in range(repeats):
            jobs[index]()
        times[turn, index] = (time.perf_counter() - start_s) / repeats
    return (1000 * np.median(times, axis=0)).tolist()


def stitching(rig: Rig, frame_sets: list[list[Image]]) -> str:
    ours, theirs, frames, clock = Stitcher(rig), OpenCvStitcher(rig), cycle(frame_sets), iter(range(10**9))
    out, other = (np.zeros((*rig.canvas.size[::-1], 3), np.uint8) for _ in range(2))
    planes = [[Yuv.for_encoder(*image.shape[1::-1]) for image in images] for images in frame_sets]
    for yuv, image in zip(
        np.ravel(planes), (image for images in frame_sets for image in images), strict=True
    ):
        yuv.packed[:] = to_planes(image)
    decoded, encoded, their_yuv = cycle(planes), Yuv.for_encoder(*rig.canvas.size), OpenCvYuvStitcher(rig)

    bgr, opencv, yuv_ms, opencv_yuv, copy = median_ms(
        [
            lambda: ours(next(frames), out),
            lambda: theirs(next(frames), other),
            lambda: ours(next(decoded), encoded),
            lambda: their_yuv(next(decoded), encoded),
            lambda: np.copyto(other, out),
        ],
        7,
        12,
    )
    (paced,) = median_ms([lambda: ours(next(frames), out, seconds=next(clock) / 30)], 3, 12)
    live = []
    for _ in range(150):
        time.sleep(-time.monotonic() % (1 / 30))
        live += median_ms([lambda: ours(next(frames), out)], 1)
    return (
        f"{bgr:.2f} ms, OpenCV {opencv:.2f}, {opencv / bgr:.1f}× | YUV to YUV {yuv_ms:.2f} ms, "
        f"{opencv_yuv / yuv_ms:.1f}× | copy {copy:.2f} ms | as offline {paced:.2f} ms | "
        "at 30 Hz {:.2f} ms, 99% {:.2f}".format(*np.percentile(live, [50, 99]))
    )


def rectifying(rig: Rig, frame_sets: list[list[Image]]) -> str:
    rectifier, frames = Rectifier(rig.cameras[0].lens), cycle(frame_sets)
    maps, out = rectifying_maps(rectifier), np.zeros_like(frame_sets[0][0])
    jobs = (
        lambda: rectifier(next(frames)[0], out),
        lambda: cv2.remap(next(frames)[0], *maps, cv2.INTER_LINEAR, out),
    )
    ours, theirs = median_ms(jobs, 9, 12)
    return f"{ours:.2f} ms, cv2.remap {theirs:.2f}, {theirs / ours:.1f}×"


def beside_cv2_stitcher() -> str:
    """It has no lens model, so it gets corrected frames."""
    demo = DemoRig(fov_deg=90, yaw_deg=45)
    frames = [
        Rectifier(camera.lens)(frame) for camera, frame in zip(demo.cameras, demo.frames(), strict=True)
    ]
    theirs = cv2.Stitcher_create()
    theirs.setPanoConfidenceThresh(0.3)
    their_setup, our_setup = median_ms(
        [lambda: theirs.estimateTransform(frames), lambda: calibrate(frames)], 3
    )
    status, panorama = theirs.composePanorama(frames)
    if status:
        return "it found no panorama"
    ours = Stitcher(calibrate(frames, size=panorama.shape[1::-1]))
    slow, quick = median_ms([lambda: theirs.composePanorama(frames), lambda: ours(frames)], 5, 2)
    return f"a frame {quick:.2f} ms, it {slow:.0f}; calibrating {our_setup:.0f} ms, it {their_setup:.0f}"


def title(count: int, frame: Size, canvas: Size) -> str:
    return "{} × {}×{} to {}×{}".format(count, *frame, *canvas)


def main() -> None:
    for case in CASES:
        scene = demo_case(*case)
        print(f"{title(*case)}: {stitching(*scene)}", flush=True)
        if case[0] == 2 and case[2][0] > case[1][0]:
            print(f"  rectifying one: {rectifying(*scene)}", flush=True)
    print(f"Beside cv2.Stitcher: {beside_cv2_stitcher()}")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    main()
