"""The commands' steps: calibrating and stitching what is in files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from wa_rectify import InputError, load_lens
from wa_rectify.commands.outputs import convert
from wa_rectify.commands.terminal import say, working
from wa_rectify.media.footage import Footage
from wa_stitch import Rig, Stitcher, View, calibrate


def open_cameras(names: Sequence[str]) -> Footage:
    if len(names) < 2:
        raise InputError("A panorama needs two or more cameras. To correct one camera, use wa-rectify.")
    with working("Reading"):
        return Footage(names)


def calibrated(footage: Footage, camera_info: Sequence[str], view: View) -> Rig:
    sources = footage.sources
    if camera_info and len(camera_info) != len(sources):
        raise InputError(
            f"There are {len(sources)} cameras, but {len(camera_info)} --camera-info. Give it once for each "
            "camera, in order, with auto for a camera that has no file."
        )
    lenses = [
        None if file == "auto" else load_lens(file).for_frame(*source.size, str(source.path))
        for file, source in zip(camera_info or ["auto"] * len(sources), sources, strict=True)
    ]
    with working("Calibrating"):
        names = _camera_names([source.path for source in sources])
        rig = calibrate(footage.samples(), lenses=lenses, names=names, **view.model_dump())
    say(f"Calibrated, with an error of {rig.error_px:.2f} px on matches that the fit did not use.")
    for camera in rig.cameras:
        say("  {} sees {:.1f}°×{:.1f}°.".format(camera.name, *camera.lens.fov_deg))
    say("  The panorama shows {:.1f}°×{:.1f}° in {}×{} pixels.".format(*rig.canvas.fov_deg, *rig.canvas.size))
    return rig


def loaded(path: Path, footage: Footage, view: View) -> Rig:
    """The saved rig, on a new canvas if any view option was typed."""
    rig = Rig.load(path)
    if len(rig.cameras) != len(footage.sources):
        raise InputError(
            f"{path} has {len(rig.cameras)} cameras, but {len(footage.sources)} inputs were given. "
            f"Give one for each, in this order: {', '.join(camera.name for camera in rig.cameras)}."
        )
    for camera, source in zip(rig.cameras, footage.sources, strict=True):
        camera.lens.for_frame(*source.size, str(source.path))
    return rig.with_view(view) if view.model_fields_set else rig


def stitch(footage: Footage, rig: Rig, output: Path) -> None:
    convert(footage, Stitcher(rig), output, "Stitching")


def _camera_names(paths: Sequence[Path]) -> list[str] | None:
    """The files' names or else their folders', if those tell the cameras apart."""
    for names in ([path.stem for path in paths], [path.absolute().parent.name for path in paths]):
        if len(set(names)) == len(names) and all(name and name.isprintable() for name in names):
            return names
    return None
