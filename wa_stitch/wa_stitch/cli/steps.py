"""The steps that the commands share: calibrating, loading and saving."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from wa_rectify import InputError
from wa_rectify.cli.offline import write_output
from wa_rectify.cli.options import option_name
from wa_rectify.cli.terminal import say, working
from wa_rectify.io.files.access import file_and_name
from wa_rectify.io.sources.samples import Sampler
from wa_rectify.options.video import RunOptions
from wa_rectify.views.view import ProjectionName
from wa_stitch import Hints, Rig, Stitcher, View
from wa_stitch.calibration.calibrate import Calibration
from wa_stitch.calibration.calibrator import CalibrationRequest, Calibrator
from wa_stitch.calibration.drive.keyframes import Progress
from wa_stitch.calibration.drive.odometry import Odometry
from wa_stitch.options.hints import HintOptions
from wa_stitch.options.stitching import CalibrationOptions
from wa_stitch.options.views import MainView, NamedViews
from wa_stitch.report import report
from wa_stitch.rig.hints import per_camera
from wa_stitch.rig.store import RigStore
from wa_stitch.views.settings import ViewSettings
from wa_stitch.views.view import PANORAMA


def view_settings(view: View, named: NamedViews, main: MainView = MainView()) -> ViewSettings:
    """The view options apply to the `main` view."""
    settings = ViewSettings.of(named.views)
    if view.model_fields_set or main.view in get_args(ProjectionName):
        return settings.changed(main.view or PANORAMA, view.model_dump(exclude_unset=True))
    return settings


def make_calibrator(hints: HintOptions, options: CalibrationOptions, views: ViewSettings) -> Calibrator:
    if hints.like and views.panorama:
        raise InputError("--like keeps that rig's view. Give it or the view options, but not both.")
    like = Rig.load(hints.like) if hints.like else None
    odometry = Odometry.load(hints.odometry) if hints.odometry else None
    # With --camera-info, `auto` asks for an estimate even where a bag has a calibration.
    return Calibrator(
        options, partial(_hints, hints), like, not hints.camera_info, lambda: odometry, hints.drive_s
    )


def calibrate_and_print(sampler: Sampler, calibrator: Calibrator, views: ViewSettings) -> Calibration:
    said = {""}

    def tell(progress: Progress) -> None:
        if progress.needs not in said:
            said.add(progress.needs)
            say(progress.needs)

    with working("Calibrating"):
        calibration = calibrator(sampler.samples(), CalibrationRequest(on_progress=tell), views)
    say(calibration.summary)
    for index, (camera, own) in enumerate(zip(calibration.rig.cameras, calibration.inputs, strict=True)):
        pose = f" Its pose is known to {calibration.drive.pose_text(index)}." if calibration.drive else ""
        say(f"  {camera.name} sees {own.describe_fov(camera.lens)}.{pose}")
    for warning in calibration.warnings:
        say(f"Weak: {warning}")
    views.without_panorama().required_of(calibration.rig)
    return calibration


def save(calibration: Calibration, path: Path) -> None:
    store = RigStore(path)
    with working("Writing the report"):
        kept = store.save(calibration.rig, report(calibration))
    say(
        f"Wrote {path} and {store.report_path}." + (f" The rig that was there is now {kept}." if kept else "")
    )


def stitch_offline(sampler: Sampler, rig: Rig, path: Path, video: RunOptions, **rendering: Any) -> None:
    in_order = tuple(sorted(rig.cameras, key=lambda camera: sampler.names.index(camera.name)))
    stitcher = Stitcher(replace(rig, cameras=in_order), **rendering)
    say(stitcher.device.status.message)
    write_output(
        sampler,
        lambda frames, out, at_s: stitcher(frames, out, seconds=at_s),
        rig.canvas.size,
        path,
        video,
        "Stitching",
        rig.canvas,
    )


def _hints(options: HintOptions, names: Sequence[str]) -> Hints:
    """Options win over the hints file."""
    values = per_camera(
        names, fov_deg=options.camera_fov, yaw_deg=options.camera_yaw, fixed=[True] if options.fixed else []
    )
    hints, lenses = options.load_hints(), options.camera_info
    if len(lenses) == 1 and lenses != ["auto"] and not file_and_name(lenses[0])[1]:
        hints, lenses = hints.model_copy(update={"camera_info": Path(lenses[0])}), []
        values = [own | {"camera_info": None} for own in values]
    for key, files in (("camera_info", lenses), ("mask", options.mask)):
        if files and len(files) != len(names):
            raise InputError(
                f"There are {len(names)} cameras, but {len(files)} {option_name(key)}. Give it once "
                "for each camera, in order, with auto for a camera that has no file."
            )
        for own, file in zip(values, files, strict=False):
            own |= {} if file == "auto" else {key: file}
    return hints.with_overrides(names, values)
