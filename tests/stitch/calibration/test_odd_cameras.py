"""A 360° camera's stretched frame, a mirrored camera, and one in night mode."""

from dataclasses import astuple

import cv2
import numpy as np
import pytest

from support.commands import succeed
from support.known import all_pixels, frames_of, rig_of, street
from wa_rectify import CalibrationError, InputError
from wa_rectify.intrinsics.working_images import WorkingImages
from wa_rectify.options.inputs import InputOptions
from wa_rectify.options.video import DecoderOptions
from wa_stitch import Rig, Stitcher, calibrate
from wa_stitch.calibration.finishing.photometric import with_exposure
from wa_stitch.calibration.matching.back_to_back import find_back_to_back
from wa_stitch.cli.cameras import checked_cameras
from wa_stitch.cli.main import app as wa_stitch
from wa_stitch.demo.score import score


def circular_pair():
    demo, frames = street(size=(720, 720), fov_deg=204, yaw_deg=180)
    radii = [np.hypot(*(all_pixels(720, 720) - [own.lens.cx, own.lens.cy]).T) for own in demo.cameras]
    return demo, [frame * (own < 354).reshape(720, 720, 1) for frame, own in zip(frames, radii, strict=True)]


def test_back_to_back_circular_fisheyes_match_the_true_rig():
    demo, frames = circular_pair()
    errors = score(calibrate(frames, projection="equirectangular"), demo)
    assert errors.fov_deg < 3 and errors.seam_px < 0.2


def test_one_stretched_frame_of_a_tilted_360_camera_becomes_a_level_sphere(tmp_path):
    demo, frames = circular_pair()
    centres = [(own.lens.cx, own.lens.cy) for own in demo.cameras]
    turns = [
        cv2.getRotationMatrix2D(centre, angle, 1) for centre, angle in zip(centres, (20, -20), strict=True)
    ]
    both = np.hstack([cv2.warpAffine(*own, (720, 720)) for own in zip(frames, turns, strict=True)])
    cv2.imwrite(str(tmp_path / "both.png"), cv2.resize(both, (1280, 720), interpolation=cv2.INTER_AREA))
    succeed(
        wa_stitch,
        "calibrate",
        tmp_path / "both.png",
        "--projection=equirectangular",
        "-o",
        tmp_path / "rig.yaml",
    )
    rig, points = (
        Rig.load(tmp_path / "rig.yaml"),
        np.array([[360, 360], [100, 300], [400, 650], [620, 200.0]]),
    )
    true = np.vstack([own.lens.rays(points) @ own.world_from_camera.T for own in demo.cameras])
    in_frames = [(points @ turn[:, :2].T + turn[:, 2] + 0.5) * [8 / 9, 1] - 0.5 for turn in turns]
    found = np.vstack([rig.rays(camera, own) for camera, own in enumerate(in_frames)])
    assert found @ found.T == pytest.approx(true @ true.T, abs=0.03)
    assert found[:, 1] == pytest.approx(true[:, 1], abs=0.03)
    assert rig.error_px < 0.3
    assert rig.canvas.fov_deg == pytest.approx((360, 180), abs=1)
    assert Stitcher(rig)([np.full((720, 640, 3), 100, np.uint8)] * 2).min() > 50


def test_rims_match_only_if_they_are_one_scene():
    demo, frames = circular_pair()
    front, back = (WorkingImages.of(frame, "lens") for frame in frames)
    assert astuple(front.circle) == pytest.approx(
        (demo.cameras[0].lens.cx, demo.cameras[0].lens.cy, 354), abs=3
    )
    assert find_back_to_back([front, back], [None, None]).fov_deg == pytest.approx(204 * 354 / 360, abs=6)
    assert find_back_to_back([front, front], [None, None]) is None


def test_a_mirrored_camera_is_named(pictures):
    with pytest.raises(CalibrationError, match=r"camera_0 or camera_1 gives a mirror image.*#mirror"):
        calibrate([pictures[0], cv2.flip(pictures[1], 1)], model="none")


def test_a_grey_camera_is_matched_in_brightness_only():
    rig = rig_of()
    colour, other = frames_of(rig)
    colour = (colour * [0.6, 0.8, 1]).astype(np.uint8)
    grey = cv2.cvtColor(cv2.cvtColor(other, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    first, second = (np.array(camera.gain) for camera in with_exposure(rig.cameras, [colour, grey]))
    assert [np.ptp(first), np.ptp(second)] == pytest.approx([0, 0], abs=1e-6)
    assert second / first == pytest.approx(0.78, abs=0.06)


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_recorders_empty_cell_is_left_out(tmp_path, pictures, is_saved):
    cv2.imwrite(
        str(path := tmp_path / "quad.png"),
        np.vstack([np.hstack([pictures[0], 0 * pictures[0]]), np.hstack(pictures)]),
    )
    options, rig = (InputOptions(), rig_of((-60, 0, 60))) if is_saved else (InputOptions(split="2x2"), None)
    cameras = checked_cameras([str(path)], options, DecoderOptions(), rig)
    assert [camera.cutout.cell for camera in cameras] == [(0, (2, 2)), (2, (2, 2)), (3, (2, 2))]


def test_a_url_typed_as_a_number_keeps_its_password():
    with pytest.raises(InputError, match=r"'rtsp://127.0.0.1:554' is not a plain number"):
        InputOptions(start_s="rtsp://admin:secret@127.0.0.1/a/long/path/that/would/be/cut")
