from copy import deepcopy
from functools import cache

import cv2
import numpy as np
import pytest

from support.known import through
from wa_rectify import CalibrationError, InputError
from wa_rectify.camera.rotations import angle_between, from_yaw_pitch_roll
from wa_stitch import examine
from wa_stitch.demo import DemoVehicle
from wa_stitch.demo.score import ground_errors_m

CAR = DemoVehicle((640, 480))
NAMES = [camera.name for camera in CAR.cameras]


@pytest.fixture(scope="module")
def hints():
    """Angles by eye, positions by tape, and eight clicks off each corner of the car."""
    rng, points = np.random.default_rng(0), []
    for pair, corner in {(0, 1): (1, 4), (1, 2): (1, -1.4), (2, 3): (-1, -1.4), (3, 0): (-1, 4)}.items():
        x, z = (corner + np.sign(corner) * rng.uniform(0.4, 2.5, (8, 2))).T
        spots, cameras_of_pair = np.column_stack([x, 0 * x, z]), [CAR.cameras[index] for index in pair]
        pixels = [
            own.lens.pixels((spots - own.position_m) @ own.world_from_camera) for own in cameras_of_pair
        ]
        for clicks in rng.normal(pixels, 0.3).swapaxes(0, 1).tolist():
            points.append({own.name: click for own, click in zip(cameras_of_pair, clicks, strict=True)})
    return CAR.rough_hints() | {"ground_points": points}


@cache
def bare():
    """Each camera sees blotches of its own, so that nothing matches."""
    rng = np.random.default_rng(0)
    return [cv2.resize(rng.integers(80, 140, (30, 40, 3), np.uint8), (640, 480)) for _ in NAMES]


def calibrated(hints, lenses=CAR.lenses, frames=None):
    return examine(frames or bare(), names=NAMES, lenses=lenses, hints=hints, model="none")


def test_one_instant_and_rough_hints_give_lenses_and_ground():
    found = examine(CAR.frames(), names=NAMES, hints=CAR.rough_hints())
    assert np.median(ground_errors_m(found.rig, CAR)) < 0.06
    assert found.drive.gap < 0.03
    for camera, lens in zip(found.rig.cameras, CAR.lenses, strict=True):
        assert camera.lens.fov_deg == pytest.approx(lens.fov_deg, abs=3)


def test_after_a_knock_the_previous_rig_serves_as_hints():
    previous, frames = calibrated(CAR.hints() | {"distance_m": 30}).rig, CAR.frames()
    frames[1] = through(frames[1], CAR.lenses[1], CAR.lenses[1], from_yaw_pitch_roll(pitch_deg=6))
    rig = examine(frames, names=NAMES, lenses=CAR.lenses, previous=previous, model="none").rig
    pairs = list(zip(previous.cameras, rig.cameras, strict=True))
    angles = [angle_between(old.rig_from_camera, new.rig_from_camera) for old, new in pairs]
    assert np.degrees(angles) == pytest.approx([0, 6, 0, 0], abs=0.6)
    assert all(new.position_m == pytest.approx(old.position_m, abs=0.04) for old, new in pairs)
    assert rig.cameras[0].surface.distance_m == 30
    assert rig.cameras[0].surface.outline == previous.cameras[0].surface.outline


def test_a_mirrored_camera_is_refused_by_name():
    frames = CAR.frames()
    frames[2] = frames[2][:, ::-1].copy()
    with pytest.raises(CalibrationError, match="of what back saw"):
        calibrated(CAR.rough_hints(), frames=frames)


def test_a_wrong_position_is_corrected_over_markings_and_is_warned_of_beside_a_kerb():
    hints = CAR.rough_hints()
    hints["cameras"]["left"]["position_m"][2] -= 0.5
    hints["cameras"]["right"]["position_m"][2] -= 1
    rig = calibrated(hints, frames=CAR.frames()).rig
    assert rig.cameras[0].position_m[2] - rig.cameras[3].position_m[2] == pytest.approx(1.46, abs=0.12)
    assert any("right" in warning and "hinted position" in warning for warning in rig.warnings)


def test_clicks_correct_rough_hints_and_a_stray_one_is_named(hints):
    hints = deepcopy(hints)
    hints["ground_points"][10]["right"][1] -= 40
    found = calibrated(hints)
    assert np.median(ground_errors_m(found.rig, CAR)) < 0.05
    assert found.drive.gap < 0.05
    assert found.rig.warnings[-1].endswith("check them: 11.")


def test_clicks_that_are_not_one_spot_are_refused(hints):
    points = hints["ground_points"]
    shuffled = [
        dict(zip(point, [next(iter(point.values())), list(points[index ^ 3].values())[1]], strict=True))
        for index, point in enumerate(points)
    ]
    with pytest.raises(CalibrationError, match="ground_points fit only"):
        calibrated(hints | {"ground_points": shuffled})


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"front": [1, 1], "rear": [1, 1]}, "33 names a camera 'rear'"),
        ({"front": [1, 600], "left": [1, 1]}, "outside"),
    ],
)
def test_a_bad_click_is_named(hints, extra, cause):
    with pytest.raises(InputError, match=cause):
        calibrated(hints | {"ground_points": [*hints["ground_points"], extra]})


def test_clicks_cannot_measure_a_lens(hints):
    with pytest.raises(CalibrationError, match=r"of what left saw.*camera_info"):
        calibrated(hints, [*CAR.lenses[:3], None])
