"""The report's text and layout."""

import base64
import math
from collections.abc import Mapping
from html import escape

import numpy as np

from wa_rectify.arrays import Image
from wa_rectify.camera.rotations import to_yaw_pitch_roll
from wa_rectify.intrinsics.field_of_view import fov_text
from wa_rectify.io.files.image_file import to_jpeg
from wa_stitch.calibration.calibrate import Calibration
from wa_stitch.calibration.checks.quality import OverlapFit
from wa_stitch.calibration.drive.summary import DriveSummary
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.report import figures
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.frames import link_from_camera

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Calibration report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1200px; margin: 1em auto; padding: 0 1em }
section { display: flex; flex-wrap: wrap; gap: 1.5em; align-items: start }
img { max-width: 100% } section img { max-height: 420px }
th { text-align: left; font-weight: normal; color: #555; padding-right: 1em }
li { color: #a40 } svg { width: 290px; font-size: 10px } polyline { fill: none; stroke: #999 }
.lens polyline { stroke: #06c; stroke-width: 2 } .lens text { fill: #06c }
.pinhole polyline { stroke: #c60 } .pinhole text { fill: #c60 } .fisheye text { fill: #777 }
</style>
<h1>Calibration report</h1>"""
_OVERLAP_KEY = """<h2>Overlaps</h2>
<p>One camera is magenta and the other green, so what lines up is grey. Blue dots are the matches that were
fitted. Rings are those held back: yellow if they line up, and red if not."""
_DRIVE_KEY = """<h2>The vehicle</h2>
<p>Markings should run on across the seams. Things that stand up are stretched away from the vehicle."""
_CAMERA_KEY = """<h2>Cameras</h2>
<p>Green edges are straight through the lens, and red ones are not. Blue parts were kept out of matching, and
black ones out of the panorama too. The chart shows how far from the centre a ray lands."""


def report(calibration: Calibration) -> str:
    rig = calibration.rig
    return "\n".join(
        [
            _HEAD,
            f"<p>Made on {rig.calibrated_at:%Y-%m-%d at %H:%M:%S %Z}." if rig.calibrated_at else "",
            f"<p>{escape(calibration.summary)}",
            f"<ul>{''.join(f'<li>{escape(warning)}' for warning in rig.warnings)}</ul>",
            _image(figures.panorama(rig, calibration.inputs), "The panorama, with ticks at the seams"),
            _drive(calibration, calibration.drive) if calibration.drive else _OVERLAP_KEY,
            *(_overlap(calibration, fit) for fit in calibration.overlap_fits),
            _CAMERA_KEY,
            *map(_camera, rig.cameras, calibration.inputs),
        ]
    )


def _drive(calibration: Calibration, drive: DriveSummary) -> str:
    rig, scale = calibration.rig, "m" if drive.has_scale else "heights"
    facts = {
        camera.name: "{:.2f} forward, {:.2f} left and {:.2f} up".format(*link_from_camera(camera)[:3, 3])
        + f", in {scale}; {drive.pose_text(index)}; late by {round(1000 * drive.delays_s[index])} ms; "
        f"readout {round(1000 * drive.readouts_s[index])} ms"
        for index, camera in enumerate(rig.cameras)
    }
    above = _image(
        figures.panorama(rig.with_view({}, "top").showing("top"), calibration.inputs), "From above"
    )
    path = figures.path_chart(drive.path, scale) if drive.seconds else ""
    return _DRIVE_KEY + _section("From above" + ", and the path" * bool(path), above, path, _table(facts))


def _overlap(calibration: Calibration, fit: OverlapFit) -> str:
    cameras = calibration.rig.cameras
    title = " and ".join(cameras[camera].name for camera in fit.fitted.pair)
    facts = {"Detail that agrees": f"{fit.overlap.agreement:.0%}", "Matches fitted": str(len(fit.fitted))}
    if len(fit.errors_px):
        facts["Matches held back"] = str(len(fit.held_out))
        facts["Their median error"] = f"{fit.error_px:.2f} px"
        facts["Nine in ten are within"] = f"{np.quantile(fit.errors_px, 0.9):.2f} px"
    return _section(title, _image(figures.overlap(cameras, calibration.inputs, fit), title), _table(facts))


def _camera(camera: Camera, camera_input: CameraInput) -> str:
    lens = camera.lens
    facts = {
        "Frame": "{}×{}".format(*lens.size),
        "Lens": f"{lens.model}, {'given' if camera_input.given_lens else 'measured'}",
        "Field of view": fov_text(lens, camera_input.images, decimals=1),
        "Focal length": f"{lens.fx:.1f} px",
        "Principal point": f"{lens.cx:.1f}, {lens.cy:.1f}",
        "Yaw, pitch, roll": "{:.1f}°, {:.1f}°, {:.1f}°".format(*to_yaw_pitch_roll(camera.rig_from_camera)),
        "Gain (blue, green, red)": "{:.2f}, {:.2f}, {:.2f}".format(*camera.gain),
        "Vignetting": f"{1 - math.exp(-camera.vignetting):.0%} darker in the corners",
        "Aligned locally": "yes" if camera.alignment else "no",
    }
    figure = _image(figures.lines(camera, camera_input), camera.name)
    return _section(camera.name, figure, f"<div>{_table(facts)}{figures.lens_chart(lens)}</div>")


def _section(title: str, *parts: str) -> str:
    return f"<h3>{escape(title)}</h3><section>{''.join(parts)}</section>"


def _table(facts: Mapping[str, str]) -> str:
    return f"<table>{''.join(f'<tr><th>{name}<td>{escape(value)}' for name, value in facts.items())}</table>"


def _image(figure: Image, description: str) -> str:
    data = base64.b64encode(to_jpeg(figure, 82)).decode()
    return f'<img alt="{escape(description)}" src="data:image/jpeg;base64,{data}">'
