"""The demo's ray tracer shares nothing with the solver but the lens's file format."""

from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np
import pytest

from support.commands import succeed
from support.drive import DRIVE, HEIGHT, NAMES, filmed
from wa_rectify import CalibrationError, InputError
from wa_rectify.arrays import grid_points
from wa_rectify.camera.rotations import angle_between
from wa_rectify.io.files.video_writer import write_video
from wa_rectify.io.sources.recordings import Recordings
from wa_stitch import Rig, examine
from wa_stitch.calibration.adjustment.motion import Motion
from wa_stitch.calibration.drive.scale import References
from wa_stitch.cli.main import app
from wa_stitch.demo.score import ground_errors_m
from wa_stitch.rig.hints import Hint


@pytest.fixture(scope="module")
def found():
    return examine(filmed(), names=NAMES, hints=HEIGHT, rate_hz=DRIVE.rate_hz)


def test_a_drive_in_reverse_keeps_the_previous_rigs_forward_and_scale(found):
    frames, lenses = [own[::-1] for own in filmed()], DRIVE.vehicle.lenses
    rig = examine(frames, names=NAMES, lenses=lenses, model="none", previous=found.rig, rate_hz=4).rig
    assert np.percentile(ground_errors_m(rig, DRIVE.vehicle), 95) < 0.06
    assert not rig.warnings


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frames: [frames[0]] * len(frames), "back does not move"),
        (lambda frames: [cv2.flip(own, 1) for own in frames], "back turns against"),
    ],
    ids=["frozen", "mirrored"],
)
def test_a_faulty_camera_is_named_and_the_vehicle_keeps_its_rig(found, spoil, cause):
    frames = [spoil(own) if name == "back" else own for name, own in zip(NAMES, filmed(), strict=True)]
    hints = {"cameras": {name: {"yaw_deg": 90 * index, "pitch_deg": -30} for index, name in enumerate(NAMES)}}
    with pytest.raises(CalibrationError, match=cause):
        examine(
            frames, names=NAMES, lenses=DRIVE.vehicle.lenses, hints=hints, model="none", previous=found.rig
        )


def test_positions_give_the_scale_unless_they_are_in_other_axes(found):
    true = np.array([camera.position_m for camera in DRIVE.vehicle.cameras])
    motion = Motion(np.zeros((1, 4)), true / 2, np.zeros(4), np.zeros(4), np.zeros((1, 6)))

    def scale(positions):
        pairs = zip(found.inputs, positions.tolist(), strict=True)
        inputs = [replace(own, hint=Hint(position_m=position)) for own, position in pairs]
        return References(inputs, None, 0, None).metres_per_unit(motion)[0]

    assert scale(true + 0.5) == pytest.approx(2)
    with pytest.raises(InputError, match="x right, y down"):
        scale(true[:, [2, 0, 1]] * [1, -1, -1])


def test_one_height_gives_lenses_poses_and_the_ground(found):
    assert np.percentile(ground_errors_m(found.rig, DRIVE.vehicle), 95) < 0.05
    for camera, true in zip(found.rig.cameras, DRIVE.vehicle.cameras, strict=True):
        assert np.degrees(angle_between(camera.rig_from_camera, true.world_from_camera)) < 0.5
        assert camera.lens.fov_deg[0] == pytest.approx(true.lens.fov_deg[0], abs=0.25)
    assert found.drive.delays_s == pytest.approx(DRIVE.delays_s, abs=0.01)
    assert not found.rig.warnings


def test_the_answer_gives_the_path_and_the_gap(found):
    _, forward, left, yaw = DRIVE.odometry()[[0, round(found.drive.seconds * DRIVE.rate_hz)]].T
    end = np.diff(forward + 1j * left)[0] * np.exp(-1j * yaw[0])
    assert found.drive.path[-1] == pytest.approx([end.real, end.imag], abs=0.25)
    assert 0.002 < found.drive.gap < 0.05
    assert f"{100 * found.drive.gap:.1f} cm apart" in found.summary


def test_the_body_is_masked_and_the_road_is_not(found):
    pixels, shares = grid_points(range(0, 480, 8), range(0, 360, 8)), []
    for index, camera in enumerate(found.rig.cameras):
        points = DRIVE.vehicle.world_points(index, pixels)
        is_hidden = (
            camera.mask.margin_px(pixels, DRIVE.size) < 0 if camera.mask else np.zeros(len(pixels), bool)
        )
        # A mask reaches a few pixels beyond the body.
        is_road = (
            cv2.erode(
                np.uint8(np.abs(points[:, 1]) < 0.01).reshape(45, 60), np.ones((3, 3)), borderValue=0
            ).ravel()
            > 0
        )
        assert not is_hidden[is_road].any()
        is_body = (points[:, 1] < -0.1) & (np.abs(points - [0, 0, 1.3])[:, ::2] < [1, 2.4]).all(axis=1)
        shares.append(is_hidden[is_body].mean() if is_body.any() else 1)
    assert np.median(shares) > 0.7


def test_the_command_takes_its_scale_and_forward_from_odometry(tmp_path):
    """The videos run backwards, so the vehicle reverses all the way."""
    videos = [tmp_path / f"{name}.mp4" for name in NAMES]
    for video, frames in zip(videos, filmed(), strict=True):
        write_video(video, reversed(frames), Fraction(DRIVE.rate_hz))
    rows = np.column_stack([DRIVE.times_s, DRIVE.odometry()[::-1, 1:]])
    np.savetxt(tmp_path / "wheels.csv", rows, delimiter=",", header="seconds,forward_m,left_m,yaw_rad")
    said = succeed(
        app, "calibrate", *videos, "--odometry", tmp_path / "wheels.csv", "-o", tmp_path / "rig.yaml"
    )
    assert np.median(ground_errors_m(Rig.load(tmp_path / "rig.yaml"), DRIVE.vehicle)) < 0.04
    assert "time_offsets_s" in said
    assert "From above, and the path" in (tmp_path / "rig.report.html").read_text()


def test_with_no_scale_the_answer_says_so(found):
    summary = replace(found.drive, has_scale=False)
    assert "no scale" in next(summary.warnings(NAMES, 1.0))
    assert " cm" not in summary.text


def test_of_a_long_recording_only_the_part_that_moves_is_read(tmp_path):
    for name, frames in zip(NAMES[:2], filmed(), strict=False):
        small = [cv2.resize(frame, (160, 120)) for frame in frames]
        write_video(tmp_path / f"{name}.mp4", [small[0]] * 400 + small + [small[-1]] * 200, Fraction(4))
    footage = Recordings([str(tmp_path / f"{name}.mp4") for name in NAMES[:2]]).samples().footage()
    times_s = [moment[0][0] for moment in footage]
    assert 90 < times_s[0] <= 100.25
    assert 107.5 <= times_s[-1] < 118
