"""The demo vehicle's ground truth, against its pictures and against known geometry."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from wa_rectify.arrays import grid_points
from wa_stitch.demo import DemoVehicle, vehicle_renderer
from wa_stitch.demo.street import ROAD_LEVEL_M, build_street
from wa_stitch.demo.vehicle import LAP_S

SIZE = 320, 240
PIXELS = grid_points(range(SIZE[0]), range(SIZE[1]))


@pytest.fixture(scope="module")
def vehicle():
    return DemoVehicle(SIZE)


def test_route_is_a_smooth_loop_that_a_car_can_steer(vehicle):
    step_s = 0.05
    x, z, yaw, *_ = np.array([vehicle.pose(seconds) for seconds in np.arange(-1, LAP_S + 1, step_s)]).T
    yaw, steps_m = np.unwrap(yaw), np.hypot(np.diff(x), np.diff(z))
    assert vehicle.pose(LAP_S + 3) == pytest.approx(vehicle.pose(3))
    assert steps_m / step_s == pytest.approx(2.9, abs=0.15)
    assert np.diff(x) == pytest.approx(steps_m * np.sin(yaw[:-1] + np.diff(yaw) / 2), abs=1e-3)
    curvature = np.diff(yaw) / steps_m
    assert 1 / np.abs(curvature).max() > 5
    assert np.abs(np.diff(curvature)).max() < 0.01


@pytest.mark.parametrize("seed", [0, 1])
def test_route_stays_clear_of_kerbs_and_things(seed):
    vehicle, street = DemoVehicle(SIZE, seed=seed), build_street(seed, with_circuit=True)
    right, forward = grid_points(np.linspace(-1.05, 1.05, 8), np.linspace(-1, 3.7, 16)).T
    for seconds in np.arange(0, LAP_S, 0.25):
        pose = vehicle.pose(seconds)
        outline = np.column_stack([right, 0 * right, forward]) @ pose.rotation().T + [pose.x_m, 0, pose.z_m]
        solids = np.concatenate([street.scene.solids, street.traffic.at(seconds).solids])
        height, half = solids["centre"][:, 1], solids["half_size"][:, 1]
        solids = solids[(height + half > ROAD_LEVEL_M + 0.01) & (height - half < 1.6)]
        local = ((outline[:, None] - solids["centre"]) / solids["half_size"])[..., ::2]
        is_inside = (np.abs(local) < 1).all(-1) & ((local**2 * solids["rounding"][:, ::2]).sum(-1) < 1)
        assert not is_inside.any(), seconds


def test_on_a_ramp_the_wheels_stay_on_the_road():
    vehicle = DemoVehicle(SIZE, grade=0.05)
    seconds = next(own for own in np.arange(-2, 2, 0.05) if vehicle.pose(own).x_m > -8.5)
    assert np.sin(vehicle.pose(seconds).pitch_rad) == pytest.approx(0.05, abs=0.001)
    left = vehicle.cameras[3]
    [point] = vehicle.world_points(
        3, left.lens.pixels(np.array([[-0.6, 1, 0]]) @ left.world_from_camera), seconds
    )
    assert point[1] == pytest.approx(0, abs=0.005)


def test_hints_are_the_true_poses(vehicle):
    hints = vehicle.hints()["cameras"]
    assert list(hints) == ["front", "right", "back", "left"]
    assert hints["front"]["height_m"] == -hints["front"]["position_m"][1]
    assert [hint["yaw_deg"] % 360 for hint in hints.values()] == pytest.approx([0, 90, 180, 270], abs=2)
    for hint, camera in zip(hints.values(), vehicle.cameras, strict=True):
        rotation = Rotation.from_euler("YXZ", [hint[f"{a}_deg"] for a in ("yaw", "pitch", "roll")], True)
        assert rotation.as_matrix() == pytest.approx(camera.world_from_camera, abs=1e-5)
        assert camera.lens.fov_deg[0] == pytest.approx(190, abs=2)


def test_cameras_see_the_road_and_a_body_of_the_right_size(vehicle):
    seen = [vehicle.world_points(camera, PIXELS) for camera in range(4)]
    body = []
    for camera, points in enumerate(seen):
        # Kerbs and walls keep their place beside a straight road, but not through a turn.
        later = [vehicle.world_points(camera, PIXELS, seconds) for seconds in (5.0, 9.0)]
        moves_along = np.linalg.norm(later - points, axis=2).max(axis=0) < 1e-9
        body.append(points[moves_along & (points[:, 1] < -0.15)])
        assert 0.05 < len(body[-1]) / len(PIXELS) < 0.35
        assert np.nanmax(points[:, 1]) == pytest.approx(0, abs=1e-6)
    assert np.ptp(np.vstack(body), axis=0)[::2] == pytest.approx([1.8, 4.4], abs=0.1)


@pytest.mark.parametrize("seconds", [0.0, 9.0])
def test_poses_carry_one_picture_onto_a_later_one(vehicle, seconds):
    camera, before, after = vehicle.cameras[1], vehicle.pose(seconds), vehicle.pose(seconds + 0.1)
    first, second = (cv2.cvtColor(vehicle.frame(1, seconds + s), cv2.COLOR_BGR2GRAY) for s in (0, 0.1))
    corners = cv2.goodFeaturesToTrack(first[:130], 200, 0.01, 4)
    tracked = cv2.calcOpticalFlowPyrLK(first, second, corners, None, winSize=(9, 9))[0][:, 0]
    in_street = vehicle.world_points(1, corners[:, 0], seconds) @ before.rotation().T
    points = (in_street + np.array([before.x_m - after.x_m, 0, before.z_m - after.z_m])) @ after.rotation()
    expected = camera.lens.pixels((points - camera.position_m) @ camera.world_from_camera)
    motion, error = (np.linalg.norm(expected - own, axis=1) for own in (corners[:, 0], tracked))
    # Many corners are on people, or where one thing passes behind another.
    assert np.nanmedian(motion) > 1.5 and np.nanpercentile(error[motion > 1], 25) < 0.3


def test_beams_miss_nothing_that_the_whole_scene_shows(vehicle, monkeypatch):
    frames = vehicle.frames(2.0)
    monkeypatch.setattr(vehicle_renderer, "_MAX_BEAM_SOLIDS", 0)
    assert (np.array(vehicle.frames(2.0)) != frames).mean() < 1e-4
