"""The commands' steps: calibrating and stitching what is in files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from wa_rectify import InputError
from wa_rectify.commands.outputs import convert
from wa_rectify.commands.terminal import say, working
from wa_rectify.media.footage import Footage
from wa_stitch import Hints, Rig, Stitcher, View, examine
from wa_stitch.calibration.calibrate import Calibration
from wa_stitch.hints import per_camera
from wa_stitch.known import Known
from wa_stitch.method import Method
from wa_stitch.report import report
from wa_stitch.rig_store import RigStore


def open_cameras(names: Sequence[str]) -> Footage:
    if len(names) < 2:
        raise InputError("A panorama needs two or more cameras. To correct one camera, use wa-rectify.")
    with working("Reading"):
        return Footage(names)


def calibrated(footage: Footage, known: Known, method: Method, view: View) -> Calibration:
    names = _camera_names([source.path for source in footage.sources])
    previous = Rig.load(known.like) if known.like else None
    if previous:
        names = _names_in(previous, names, known.like)
        if view.model_fields_set:
            raise InputError("--like keeps that rig's view. Give it or the view options, but not both.")
    hints = _hints(known, names)
    with working("Calibrating"):
        options = {**method.model_dump(), **view.model_dump()}
        calibration = examine(footage.samples(), names=names, hints=hints, previous=previous, **options)
    say(calibration.rig.summary)
    for camera in calibration.rig.cameras:
        say("  {} sees {:.1f}°×{:.1f}°.".format(camera.name, *camera.lens.fov_deg))
    for warning in calibration.rig.warnings:
        say(f"Weak: {warning}")
    return calibration


def save(calibration: Calibration, path: Path) -> None:
    store = RigStore(path)
    with working("Writing the report"):
        kept = store.save(calibration.rig, report(calibration))
    say(
        f"Wrote {path} and {store.report_path}." + (f" The rig that was there is now {kept}." if kept else "")
    )


def loaded(path: Path, footage: Footage, view: View) -> Rig:
    """The saved rig, on a new canvas if any view option was typed."""
    rig = Rig.load(path)
    _names_in(rig, footage.sources, path)
    for camera, source in zip(rig.cameras, footage.sources, strict=True):
        camera.lens.for_frame(*source.size, str(source.path))
    return rig.with_view(view) if view.model_fields_set else rig


def stitch(footage: Footage, rig: Rig, output: Path) -> None:
    convert(footage, Stitcher(rig), output, "Stitching")


def _names_in(rig: Rig, inputs: Sequence[object], path: object) -> list[str]:
    """The rig's name for each input: its own if the rig has them all, and else by order."""
    names = [camera.name for camera in rig.cameras]
    if len(names) != len(inputs):
        raise InputError(
            f"{path} has {len(names)} cameras, but {len(inputs)} inputs were given. "
            f"Give one for each, in this order: {', '.join(names)}."
        )
    return list(map(str, inputs)) if all(each in names for each in inputs) else names


def _hints(known: Known, names: Sequence[str]) -> Hints:
    """Options win over the hints file."""
    values = per_camera(names, fov_deg=known.camera_fov, yaw_deg=known.camera_yaw, fixed=[True] * known.fixed)
    for key, files in (("camera_info", known.camera_info), ("mask", known.mask)):
        if files and len(files) != len(names):
            raise InputError(
                f"There are {len(names)} cameras, but {len(files)} --{key.replace('_', '-')}. Give it once "
                "for each camera, in order, with auto for a camera that has no file."
            )
        for own, file in zip(values, files, strict=False):
            own |= {} if file == "auto" else {key: file}
    return (Hints.load(known.hints) if known.hints else Hints()).overlaid(names, values)


def _camera_names(paths: Sequence[Path]) -> list[str]:
    """The files' names or else their folders', if those tell the cameras apart."""
    for names in ([path.stem for path in paths], [path.absolute().parent.name for path in paths]):
        if len(set(names)) == len(names) and all(name and name.isprintable() for name in names):
            return names
    return [f"camera_{index}" for index in range(len(paths))]
