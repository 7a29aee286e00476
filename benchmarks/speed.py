"""Times each feature through the API, the commands and ROS. All parts take about twenty minutes.

make test && source scripts/activate.bash
python benchmarks/speed.py [PART ...]
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import api_speed
import drive_accuracy
import ros_speed
import vehicle_views
import video_speed
from api_speed import CASES, Size, demo_case, median_ms, title
from wa_rectify import save_lens
from wa_stitch import calibrate
from wa_stitch.demo import DemoRig

_SELECTED_CASES = [0, 1, 4, 6]


def timed_commands(folder: Path, lines: dict[str, list[str]], turns: int = 3) -> str:
    """From the start of the process to its end."""
    run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
    times_ms = median_ms([partial(run, line) for line in lines.values()], turns)
    return " | ".join(f"{name} {ms / 1000:.1f} s" for name, ms in zip(lines, times_ms, strict=True))


def on_photographs(folder: Path, count: int, frame: Size, canvas: Size) -> str:
    rig, frame_sets = demo_case(count, frame, canvas)
    rig.save(folder / "rig.yaml")
    save_lens(rig.cameras[0].lens, folder / "lens.yaml")
    images = [f"{camera.name}.jpg" for camera in rig.cameras]
    for name, image in zip(images, frame_sets[0], strict=True):
        cv2.imwrite(str(folder / name), image)
    lines = {
        "run --rig": ["wa-stitch", "run", *images, "--rig", "rig.yaml", "-o", "out.jpg"],
        "calibrate": ["wa-stitch", "calibrate", *images, "-o", "new.yaml"],
        "wa-rectify --camera-info": ["wa-rectify", images[0], "--camera-info", "lens.yaml", "-o", "out.jpg"],
        "wa-rectify": ["wa-rectify", images[0], "-o", "out.jpg"],
    }
    (api_ms,) = median_ms([lambda: calibrate(frame_sets[0])], 3)
    return f"{timed_commands(folder, lines)} | calibrate in the API {api_ms / 1000:.1f} s"


def on_one_frame(folder: Path) -> str:
    cv2.imwrite(str(folder / "360.jpg"), np.hstack(DemoRig((960, 960), fov_deg=195, yaw_deg=180).frames()))
    lines = {
        "calibrate": ["wa-stitch", "calibrate", "360.jpg", "--split", "2x1", "-o", "360.yaml"],
        "run --rig": ["wa-stitch", "run", "360.jpg", "--rig", "360.yaml", "-o", "sphere.jpg"],
    }
    return timed_commands(folder, lines)


def on_a_drive(folder: Path) -> str:
    drive = drive_accuracy.DRIVES["a turn"]
    in_api, cameras = drive_accuracy.measure(drive, folder), drive.vehicle.cameras
    (folder / "hints.yaml").write_text(f"cameras: {{front: {{height_m: {-cameras[0].position_m[1]}}}}}")
    videos = [f"{camera.name}.mp4" for camera in cameras]
    lines = {
        "calibrate": ["wa-stitch", "calibrate", *videos, "--hints", "hints.yaml", "-o", "car.yaml"],
        "run --view top": [
            "wa-stitch",
            "run",
            *videos,
            "--rig",
            "car.yaml",
            "--view",
            "top",
            "-o",
            "top.mp4",
        ],
    }
    return f"{timed_commands(folder, lines, 1)} | the API: {in_api}"


def commands() -> None:
    jobs = {title(*CASES[i]): lambda folder, i=i: on_photographs(folder, *CASES[i]) for i in _SELECTED_CASES}
    for name, job in (jobs | {"Two fisheyes in one frame": on_one_frame, "A drive": on_a_drive}).items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}: {job(Path(folder))}", flush=True)


PARTS = {
    "api": api_speed.main,
    "views": vehicle_views.main,
    "commands": commands,
    "video": partial(video_speed.main, []),
    "stream": partial(
        subprocess.run, [sys.executable, Path(__file__).with_name("stream_delay.py")], check=True
    ),
    "ros": partial(ros_speed.main, _SELECTED_CASES),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"of: {', '.join(PARTS)}")
    for part in parser.parse_args().parts:
        print(f"== {part}", flush=True)
        PARTS[part]()
