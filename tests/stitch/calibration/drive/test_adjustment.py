"""Tracks are made with OpenCV's projection and a continuous trajectory, which the solver does not use."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from wa_rectify import CalibrationError, Lens
from wa_rectify.camera.rotations import angle_between, from_yaw_pitch_roll
from wa_stitch import Hints
from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.adjustment.motion import Motion
from wa_stitch.calibration.adjustment.parameters import ParameterLayout
from wa_stitch.calibration.adjustment.track_residuals import TrackBlock
from wa_stitch.calibration.adjustment.tracks import OFF_GROUND, Tracks
from wa_stitch.calibration.drive.ground import on_ground
from wa_stitch.calibration.drive.relative_pose import relative_pose
from wa_stitch.calibration.drive.summary import DriveSummary, forward_sigma_deg
from wa_stitch.calibration.inputs import read_inputs
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.options.stitching import CalibrationOptions

LENS = Lens(640, 480, "equidistant", 400, 400, 322, 238, (-0.04, 0.01))
ROTATIONS = [from_yaw_pitch_roll(2, -25, 1), from_yaw_pitch_roll(178, -30, -2)]
POSITIONS = np.array([[0.2, -0.8, 3.0], [-0.2, -1.2, -1.0]])
DELAYS_S, READOUT_S, TIMES_S = np.array([0, 0.05]), 0.02, np.arange(24) * 0.3
HILL_RADIUS_M = 400


def pose_at(seconds):
    """It speeds up, slows down and steers, over the brow of a gentle hill."""
    fine = np.linspace(-1, 9, 2001)
    yaw, speed = 0.6 * np.sin(0.8 * fine), 2 + np.sin(1.1 * fine)
    x, z = (np.interp(seconds, fine, np.cumsum(speed * own(yaw)) * 0.005) for own in (np.sin, np.cos))
    slope = Rotation.from_euler("x", -(z / HILL_RADIUS_M)[:, None])
    heading = Rotation.from_euler("y", np.interp(seconds, fine, yaw)[:, None])
    return slope * heading, np.column_stack([x, z**2 / 2 / HILL_RADIUS_M, z])


def observed(points, camera, seconds):
    rows = np.full(len(points), 0.5)
    for _ in range(3):
        turn, place = pose_at(seconds - DELAYS_S[camera] + READOUT_S * (rows - 0.5))
        local = (turn.inv().apply(points - place) - POSITIONS[camera]) @ ROTATIONS[camera]
        arguments = np.zeros(3), np.zeros(3), LENS.camera_matrix, np.array(LENS.distortion)
        pixels = cv2.fisheye.projectPoints(local[:, None], *arguments)[0][:, 0]
        rows = (pixels[:, 1] / 480).clip(0, 1)
    return pixels, (local[:, 2] > 1) & (np.abs(pixels - [320, 240]) < [310, 230]).all(axis=1)


@pytest.fixture(scope="module")
def drive():
    """A poor first estimate, and tracks that no two cameras share."""
    rng = np.random.default_rng(0)
    points = rng.uniform([-10, -5, -8], [16, 0, 28], (900, 3))
    points[::2, 1] = points[::2, 2] ** 2 / 2 / HILL_RADIUS_M
    rows = []
    for keyframe, seconds in enumerate(TIMES_S):
        for camera in range(2):
            pixels, is_seen = observed(points, camera, seconds)
            ids = 2 * np.flatnonzero(is_seen) + camera
            rows.append((ids, 0 * ids + keyframe, 0 * ids + camera, rng.normal(pixels[is_seen], 0.15)))
    turn, place = pose_at(TIMES_S)
    poses = np.column_stack([turn.as_euler("YXZ"), place])
    motion = Motion(
        np.outer(TIMES_S, [1, 1]),
        POSITIONS + [0, 0, 0.2] * np.array([[1], [-1]]),
        np.zeros(2),
        np.zeros(2),
        poses,
    )
    rotations = [own @ from_yaw_pitch_roll(1, -1, 1) for own in ROTATIONS]
    start = RigEstimate([replace(LENS, fx=410, fy=405)] * 2, rotations, motion=motion, free_fisheyes=[0, 1])
    noise = rng.integers(0, 255, (480, 640, 3), np.uint8)
    inputs = read_inputs(
        [cv2.blur(noise, (5, 5))] * 2, None, None, None, Hints(), CalibrationOptions(model="none")
    )
    return start, Tracks.of(*map(np.concatenate, zip(*rows, strict=True))), inputs


@pytest.fixture(scope="module")
def solved(drive):
    estimate, tracks, inputs = drive
    for noise_px, tolerance in ((3, 0), (0.5, 0.3), (0.3, 0.08)):
        tracks = on_ground(estimate, replace(tracks, noise_px=noise_px), tolerance)
        estimate = bundle_adjust(estimate, [], inputs, tracks=tracks)
    return estimate, tracks, inputs


def test_cameras_with_no_overlap_calibrate_on_a_hill_with_a_delay_and_a_rolling_shutter(solved):
    estimate, motion = solved[0], solved[0].motion
    assert [lens.fx for lens in estimate.lenses] == pytest.approx([400, 400], abs=1)
    assert np.degrees(list(map(angle_between, estimate.rotations, ROTATIONS))).max() < 0.4
    assert motion.positions[0] - motion.positions[1] == pytest.approx(POSITIONS[0] - POSITIONS[1], abs=0.08)
    assert motion.delays_s == pytest.approx(DELAYS_S, abs=0.003)
    assert motion.readouts_s == pytest.approx([READOUT_S] * 2, abs=0.004)


def test_a_camera_that_sees_no_ground_does_not_shrink_the_others(solved):
    estimate, tracks, inputs = solved
    tracks = replace(
        tracks, ground_keyframes=np.where(tracks.cameras == 0, OFF_GROUND, tracks.ground_keyframes)
    )
    after = bundle_adjust(estimate, [], inputs, tracks=tracks).motion
    assert after.positions[1, 1] == pytest.approx(estimate.motion.positions[1, 1], rel=0.001)


def test_what_no_other_camera_checked_is_not_shown_as_measured(solved):
    summary = DriveSummary.of(*solved, 1.0)
    assert summary.gap is None
    assert len([text for text in summary.warnings(["a", "b"], 1.0) if "No other camera saw" in text]) == 2


def test_a_steady_circle_does_not_show_forward(solved):
    estimate, yaws = solved[0], 0.3 * TIMES_S
    poses = np.column_stack([yaws, 0 * yaws, 0 * yaws, -7 * np.cos(yaws), 0 * yaws, 7 * np.sin(yaws)])
    assert forward_sigma_deg(estimate.motion) < 0.5
    assert forward_sigma_deg(replace(estimate.motion, poses=poses)) > 3


def test_a_camera_that_does_not_fit_the_drive_is_named(solved):
    estimate, tracks, inputs = solved
    knocked = replace(
        estimate, rotations=[estimate.rotations[0], from_yaw_pitch_roll(roll_deg=25) @ estimate.rotations[1]]
    )
    with pytest.raises(CalibrationError, match="What camera_1 saw"):
        DriveSummary.of(knocked, tracks, inputs, 1.0)


def test_the_gradient_with_the_points_eliminated_is_that_of_the_cost(solved):
    estimate, tracks, _ = solved
    layout = ParameterLayout(estimate, [False, False])
    block, rng = TrackBlock(layout, replace(tracks, noise_px=30)), np.random.default_rng(1)
    values = layout.start + rng.normal(0, 2e-4, len(layout.start))
    gradient, where = block.linearised(values)[1], layout.motion(np.arange(len(values)))
    for indices in (
        *layout.of_rotation,
        *layout.of_lens,
        where.positions.ravel(),
        where.poses[5],
        where.delays_s[1:],
    ):
        step = np.zeros(len(values))
        step[indices] = 1e-6 * gradient[indices] / np.linalg.norm(gradient[indices])
        slope = (block.cost(values + step) - block.cost(values - step)) / 2
        assert slope == pytest.approx(gradient @ step, rel=0.05)


@pytest.mark.parametrize("seed", range(8))
def test_two_views_give_the_rotation_and_the_direction_of_travel(seed):
    rng = np.random.default_rng(seed)
    points, turn = rng.uniform([-8, -4, 2], [8, 2, 15], (90, 3)), rng.normal(0, 0.04, 3)
    direction = Rotation.random(random_state=seed).as_matrix()[0]
    after = Rotation.from_rotvec(turn).inv().apply(points - 0.6 * direction)
    after[:9] += rng.normal(0, 0.3, (9, 3))
    found = relative_pose(*(own / np.linalg.norm(own, axis=1, keepdims=True) for own in (points, after)))
    assert found.rotation == pytest.approx(turn, abs=0.005)
    assert found.direction @ direction > np.cos(np.radians(5))
