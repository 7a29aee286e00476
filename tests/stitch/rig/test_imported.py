"""One file by Kalibr or Basalt is a rig, or the hints for one."""

import json

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from wa_rectify import InputError, Lens
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_stitch import Hints, Rig
from wa_stitch.calibration.layout import Layout
from wa_stitch.cli.steps import make_calibrator
from wa_stitch.options.hints import HintOptions
from wa_stitch.options.stitching import CalibrationOptions
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.frames import pose_matrix
from wa_stitch.rig.imported import imported_cameras
from wa_stitch.rig.store import RigStore
from wa_stitch.views.settings import ViewSettings

NAMES = ["front", "right", "back", "left"]
POSITIONS = [(0, -0.1, 0.4), (0.2, 0.1, 0), (0, -0.1, -0.4), (-0.2, 0.1, 0)]
POSES = [pose_matrix(from_yaw_pitch_roll(90 * n, -45), place) for n, place in enumerate(POSITIONS)]
IMU_FROM_RIG = pose_matrix(from_yaw_pitch_roll(70, 80, 170), (0.3, -0.2, 0.1))
LENSES = [Lens(64, 48, "equidistant", 20 + n, 20 + n, 31.5, 23.5) for n in range(4)]


def kalibr(key):
    cameras = {}
    for n, (lens, pose) in enumerate(zip(LENSES, POSES, strict=True)):
        transforms = {"T_imu_cam": IMU_FROM_RIG @ pose, "T_cam_imu": np.linalg.inv(IMU_FROM_RIG @ pose)}
        transforms |= {"T_cn_cnm1": np.linalg.inv(pose) @ POSES[n - 1]} if n else {}
        cameras[f"cam{n}"] = {
            "camera_model": "pinhole",
            "intrinsics": [lens.fx, lens.fy, lens.cx, lens.cy],
            "distortion_model": "equidistant",
            "distortion_coeffs": [0.0] * 4,
            "resolution": [64, 48],
            "rostopic": f"/car/{NAMES[n]}/image_raw",
        } | ({key: transforms[key].round(12).tolist()} if key in transforms else {})
    return cameras


def basalt():
    poses = [IMU_FROM_RIG @ pose for pose in POSES]
    numbers = [[*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()] for pose in poses]
    terms = {"cx": 31.5, "cy": 23.5, "k1": 0, "k2": 0, "k3": 0, "k4": 0}
    lists = {
        "T_imu_cam": [
            dict(zip(["px", "py", "pz", "qx", "qy", "qz", "qw"], own, strict=True)) for own in numbers
        ],
        "intrinsics": [
            {"camera_type": "kb4", "intrinsics": {"fx": own.fx, "fy": own.fy, **terms}} for own in LENSES
        ],
        "resolution": [[64, 48]] * 4,
    }
    return {"value0": lists}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "camchain.yaml").write_text(yaml.dump(kalibr("T_cn_cnm1")))
    return tmp_path / "camchain.yaml"


def assert_true_poses(cameras, order=range(4)):
    assert [camera.lens for camera in cameras] == [LENSES[n] for n in order]
    found = [pose_matrix(camera.rig_from_camera, camera.position_m) for camera in cameras]
    turn = POSES[order[0]] @ np.linalg.inv(found[0])
    np.testing.assert_allclose(turn @ found, [POSES[n] for n in order], atol=1e-6)
    return turn


@pytest.mark.parametrize("key", ["T_cn_cnm1", "T_cam_imu", "T_imu_cam", "basalt"])
def test_each_kind_of_pose_gives_the_level_rig(path, key):
    path.write_text(
        json.dumps(basalt()) if key == "basalt" else yaml.dump(dict(reversed(kalibr(key).items())))
    )
    np.testing.assert_allclose(assert_true_poses(imported_cameras(path, None)), np.eye(4), atol=1e-6)


@pytest.mark.parametrize(
    ("names", "order"),
    [(["left", "back", "front", "right"], [3, 2, 0, 1]), (["cam2", "cam1"], [2, 1]), ("abcd", [0, 1, 2, 3])],
)
def test_cameras_are_matched_by_topic_name_or_order(path, names, order):
    cameras = imported_cameras(path, names)
    assert_true_poses(cameras, order)
    assert [camera.name for camera in cameras] == list(names)


def test_the_file_is_a_rig_and_is_never_written(path, tmp_path):
    before, store = path.read_bytes(), RigStore(path, NAMES)
    rig = store.load()
    assert_true_poses(rig.cameras)
    assert rig.canvas.fov_deg[0] == pytest.approx(360, abs=1)
    rig.save(tmp_path / "rig.yaml")
    assert_true_poses(Rig.load(tmp_path / "rig.yaml").cameras)
    for write in (lambda: rig.save(path), lambda: store.save(rig, ""), lambda: store.save_views(rig)):
        with pytest.raises(InputError, match="never written"):
            write()
    assert path.read_bytes() == before
    assert not store.history.exists()


def hints_by(**options):
    return make_calibrator(HintOptions(**options), CalibrationOptions(), ViewSettings()).hints(NAMES)


def test_as_hints_it_fixes_lenses_and_poses(path, tmp_path):
    (tmp_path / "hints.yaml").write_text("camera_info: camchain.yaml\ncameras: {left: {height_m: 1}}")
    for options in ({"hints": str(path)}, {"camera_info": [str(path)]}, {"hints": f"{tmp_path}/hints.yaml"}):
        hinted = hints_by(**options).for_cameras(NAMES)
        assert [str(hint.camera_info) for hint in hinted] == [f"{path}:cam{n}" for n in range(4)]
        for hint, pose in zip(hinted, POSES, strict=True):
            rotation = from_yaw_pitch_roll(hint.yaw_deg, hint.pitch_deg, hint.roll_deg)
            np.testing.assert_allclose(pose_matrix(rotation, hint.position_m), pose, atol=1e-6)
            assert hint.is_relative
    assert hinted[3].height_m == 1


def test_a_named_camera_or_a_given_yaw_takes_the_lenses_alone(path):
    named = {"camera_info": [f"{path}:cam{n}" for n in range(4)]}
    for options in (named, {"hints": str(path), "camera_yaw": [0, 80, 170, 260]}):
        hint = hints_by(**options).for_cameras(NAMES)[1]
        assert (hint.camera_info.name, hint.position_m, hint.fixed) == ("camchain.yaml:cam1", None, False)


def test_positions_turn_with_the_rig_when_it_is_levelled(path):
    turn = from_yaw_pitch_roll(0, 10, 170)
    cameras = [Camera(*own[:2], turn @ own[2][:3, :3]) for own in zip(NAMES, LENSES, POSES, strict=True)]
    assert_true_poses(Layout.of(Hints.load(path), NAMES).placed(cameras))


@pytest.mark.parametrize(
    ("camera", "pose", "cause"),
    [
        ("cam2", None, "no pose for cam2"),
        ("cam1", POSES[1].T, "T_cn_cnm1 of cam1 should be four rows"),
        ("cam1", POSES[1] * [1, 1, -1, 1], "no rotation"),
        ("cam3", pose_matrix(np.eye(3), (120, 0, 0)), "in metres"),
    ],
)
def test_a_wrong_pose_is_named(path, camera, pose, cause):
    cameras = kalibr("T_cn_cnm1")
    del cameras[camera]["T_cn_cnm1"]
    cameras[camera] |= {} if pose is None else {"T_cn_cnm1": pose.tolist()}
    path.write_text(yaml.dump(cameras))
    with pytest.raises(InputError, match=cause):
        Rig.load(path)


def test_cameras_that_do_not_match_are_named(path):
    with pytest.raises(InputError, match="cam0, cam1, cam2, cam3, which do not match a, b"):
        Hints.load(path).for_cameras(["a", "b"])
    path.write_text(yaml.dump({name: own for name, own in kalibr("T_cn_cnm1").items() if name != "cam1"}))
    with pytest.raises(InputError, match="one is missing among cam0, cam2, cam3"):
        Rig.load(path)
