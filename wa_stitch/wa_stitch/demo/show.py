"""`wa-stitch demo`: film the street, then treat the files as any user's."""

import shlex
from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from wa_rectify.arrays import Image
from wa_rectify.cli.destination import checked_path
from wa_rectify.cli.terminal import counted, say, working
from wa_rectify.errors import InputError
from wa_rectify.io.files.access import replacing, write_yaml
from wa_rectify.io.files.image_file import write_image
from wa_rectify.io.files.video_writer import write_video
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.options.video import RunOptions
from wa_rectify.runtime.prefetch import prefetched
from wa_stitch import Rig, Stitcher, View
from wa_stitch.cli.steps import calibrate_and_print, make_calibrator, save, stitch_offline
from wa_stitch.demo.cameras import DemoCameras, DemoRig
from wa_stitch.demo.score import score
from wa_stitch.demo.vehicle import DemoVehicle
from wa_stitch.options.hints import HintOptions
from wa_stitch.options.stitching import CalibrationOptions
from wa_stitch.views.settings import ViewSettings
from wa_stitch.views.view import PANORAMA

_RATE = Fraction(30)
_RESULTS = "rig.yaml", "rig.report.html", "overview.jpg"
_MARKER = ".wa-stitch-demo"
_OVERVIEW_WIDTH, _GAP_PX = 1440, 8


def show_mast(folder: Path, seconds: float, view: View) -> None:
    _claim(folder, ["left", "right"], ["panorama.jpg", "panorama.mp4"])
    demo = DemoRig()
    with working("Drawing the street"):
        frames = demo.frames()
    videos = [str(_film(demo, i, seconds, folder)) for i in range(len(demo.cameras))]
    recordings = Recordings(videos)

    rig = _calibrate(recordings, HintOptions(), view, folder)
    errors = score(rig, demo)
    say(
        f"Against the truth: seam {errors.seam_px:.2f} px, directions {errors.direction_deg:.2f}°, "
        f"field of view {errors.fov_deg:.2f}°, horizon {errors.tilt_deg:.2f}°."
    )

    with working("Stitching"):
        panorama = Stitcher(rig)(frames)
        write_image(folder / "panorama.jpg", panorama)
        write_image(folder / "overview.jpg", _overview(frames, [panorama]), jpeg_quality=85)
    stitch_offline(recordings, rig, folder / "panorama.mp4", RunOptions())
    _say_next_steps(folder, videos, "panorama.mp4")


def show_vehicle(folder: Path, seconds: float, view: View) -> None:
    """It is given only rough hints, and calibrates from its drive or, if that is short, from one instant."""
    demo = DemoVehicle((960, 720))
    hints, views = demo.rough_hints(), ("panorama", "top", "bowl")
    results = [f"{name}.{suffix}" for name in views for suffix in ("jpg", "mp4")]
    _claim(folder, list(hints["cameras"]), [*results, "hints.yaml"])
    with working("Drawing the street"):
        frames = demo.frames()
    write_yaml(folder / "hints.yaml", hints)
    videos = [str(_film(demo, i, seconds, folder)) for i in range(len(demo.cameras))]
    recordings = Recordings(videos)
    rig = _calibrate(recordings, HintOptions(hints=str(folder / "hints.yaml")), view, folder)

    with working("Stitching"):
        stitcher = Stitcher(rig)
        panorama, top, bowl = pictures = [stitcher(frames, view=name) for name in views]
        for name, picture in zip(views, pictures, strict=True):
            write_image(folder / f"{name}.jpg", picture)
        write_image(folder / "overview.jpg", _overview(frames, [top, bowl], [panorama]), jpeg_quality=85)
    for name in views:
        stitch_offline(recordings, rig.showing(name), folder / f"{name}.mp4", RunOptions())
    _say_next_steps(folder, [*videos, "--view", "top"], "top.mp4")


def _calibrate(recordings: Recordings, hints: HintOptions, view: View, folder: Path) -> Rig:
    views = ViewSettings.of({PANORAMA: view})
    calibration = calibrate_and_print(recordings, make_calibrator(hints, CalibrationOptions(), views), views)
    save(calibration, folder / "rig.yaml")
    return calibration.rig


def _say_next_steps(folder: Path, arguments: Sequence[str], video: str) -> None:
    again = [
        "wa-stitch",
        "run",
        *arguments,
        "--rig",
        str(folder / "rig.yaml"),
        "-o",
        str(folder / "again.mp4"),
    ]
    say(f"\nThe results are in {folder.absolute()}. Look at overview.jpg and {video}.")
    say(f"To stitch the same files yourself: {shlex.join(again)}")


def _claim(folder: Path, cameras: Sequence[str], results: Sequence[str]) -> None:
    """Names such as left.mp4 may well be a user's own, so only an earlier demo's files are replaced."""
    for name in (
        *(f"{camera}.{suffix}" for camera in cameras for suffix in ("mp4", "jpg")),
        *_RESULTS,
        *results,
    ):
        path = checked_path(str(folder / name), [Path(name).suffix])
        if path.exists() and not (folder / _MARKER).exists():
            raise InputError(
                f"The demo would replace {path}, which it did not make. Choose another folder with -o."
            )
    with replacing(folder / _MARKER) as temporary:
        temporary.touch()


def _film(demo: DemoCameras, camera: int, seconds: float, folder: Path) -> Path:
    name, total = demo.cameras[camera].name, round(seconds * _RATE)
    write_image(folder / f"{name}.jpg", demo.frame(camera))
    frames = prefetched(demo.frame(camera, float(tick / _RATE)) for tick in range(total))
    with closing(counted(frames, f"Filming {name}", total)) as images:
        write_video(folder / f"{name}.mp4", images, _RATE)
    return folder / f"{name}.mp4"


def _overview(*rows: Sequence[Image]) -> Image:
    """Each row's pictures at one height, side by side, with white gaps."""
    strips = []
    for row in rows:
        shapes = np.array([image.shape[1] / len(image) for image in row])
        room = _OVERVIEW_WIDTH - _GAP_PX * (len(row) - 1)
        height = int(np.clip(round(room / shapes.sum()), 1, 4 * _OVERVIEW_WIDTH))
        widths = np.diff(np.rint(room * shapes.cumsum() / shapes.sum()), prepend=0).astype(int)
        fitted = (
            cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
            for image, width in zip(row, widths, strict=True)
        )
        strips.append(
            np.hstack(
                [np.pad(image, [(0, _GAP_PX), (0, _GAP_PX), (0, 0)], constant_values=255) for image in fitted]
            )
        )
    return np.vstack(strips)[:-_GAP_PX, :-_GAP_PX]
