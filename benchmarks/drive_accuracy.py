"""Calibrates the demo vehicle from awkward drives, given one height, and compares with the truth."""

import argparse
import time
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from wa_rectify import CalibrationError
from wa_rectify.io.files.video_writer import write_video
from wa_rectify.io.sources.recordings import Recordings
from wa_stitch import Hints
from wa_stitch.calibration.calibrator import Calibrator
from wa_stitch.demo.drives import DemoDrive
from wa_stitch.demo.score import ground_errors_m
from wa_stitch.options.stitching import CalibrationOptions

DRIVES = {
    "a turn": DemoDrive(),
    "straight": DemoDrive(waypoints=((0, -1.2), (8, 3))),
    "a stop, and reversing": DemoDrive(waypoints=((0, 2), (5, 6.5), (7, 6.5), (9, 5.5), (14, 10))),
    "late cameras": DemoDrive(waypoints=((0, 0), (4, 2), (8, 7), (12, 10)), delays_s=(0, 0.04, -0.07, 0.15)),
    "rolling shutter": DemoDrive(rate_hz=5, readout_s=0.03),
    "a slope": DemoDrive(grade=0.05),
    "2 Hz": DemoDrive(rate_hz=2),
    "30 Hz": DemoDrive(rate_hz=30),
}


def measure(drive: DemoDrive, folder: Path) -> str:
    cameras = drive.vehicle.cameras
    videos = [folder / f"{camera.name}.mp4" for camera in cameras]
    for index, video in enumerate(videos):
        if not video.exists():
            write_video(video, drive.frames(index), Fraction(drive.rate_hz))
    hints, start_s = Hints(cameras={"front": {"height_m": -cameras[0].position_m[1]}}), time.perf_counter()
    try:
        found = Calibrator(CalibrationOptions(), lambda _: hints)(
            Recordings(list(map(str, videos))).samples()
        )
    except CalibrationError as refusal:
        return f"refused: {refusal}"
    seconds = time.perf_counter() - start_s
    if not found.drive:
        return f"not taken for a drive. {' '.join(found.warnings)}"
    fovs = [
        own.lens.fov_deg[0] - true.lens.fov_deg[0]
        for own, true in zip(found.rig.cameras, cameras, strict=True)
    ]
    return (
        "ground {:.1f} cm, 95% {:.1f}".format(
            *100 * np.percentile(ground_errors_m(found.rig, drive.vehicle), [50, 95])
        )
        + f" | field of view {np.abs(fovs).mean():.2f}°"
        f" | delays {1000 * np.abs(np.subtract(found.drive.delays_s, drive.delays_s)).max():.0f} ms off"
        f" | readout {round(1000 * np.mean(found.drive.readouts_s))} ms"
        f" | {seconds:.0f} s | {' '.join(found.rig.warnings)}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drives", nargs="*", default=list(DRIVES), help=f"of: {'; '.join(DRIVES)}")
    parser.add_argument("--seed", type=int, default=0, help="chooses the street")
    parser.add_argument("--videos", type=Path, default=Path("out/drives"), help="where to keep the videos")
    options = parser.parse_args()
    for name in options.drives:
        chosen = replace(DRIVES[name], seed=options.seed)
        print(f"{name}: {measure(chosen, options.videos / f'{name} {options.seed}')}", flush=True)
