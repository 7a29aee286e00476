"""Cameras in, /panorama out, on real rclpy, composed and separate."""

import shutil
import subprocess

import numpy as np
import pytest

from support.robot import BEST_EFFORT, OK, difference, likeness, true_panorama
from wa_rectify import Correction, Rectifier
from wa_rectify.io.frames.messages import stamp_ns, to_lens
from wa_stitch import Rig, Stitcher, View, calibrate

both_ways = pytest.mark.parametrize("composed", ["true", "false"])


@both_ways
def test_calibrates_by_itself_and_remembers(robot, scene, pictures, composed):
    robot.camera("left/image_raw", pictures[0], qos=BEST_EFFORT)
    robot.camera("elsewhere/image", pictures[1])
    reliable, best_effort = robot.images(), robot.images(qos=BEST_EFFORT)
    robot.launch(composed=composed, right="elsewhere/image")

    geometry, first = (
        robot.geometry(),
        robot.next_picture(reliable, lambda picture: picture.all(axis=2).mean() > 0.95),
    )
    assert likeness(first, true_panorama(scene, geometry)) > 0.6
    robot.next_picture(best_effort, lambda picture: difference(picture, first) == 0)
    assert reliable[-1].header.frame_id == geometry.header.frame_id
    assert geometry.header.frame_id == f"{robot.namespace}/panorama_optical_frame"
    # One rig file serves both ways. Separate nodes resample twice.
    assert difference(first, Stitcher(Rig.load(robot.rig_path))(pictures)) <= (
        0.1 if composed == "true" else 3
    )

    saved = robot.rig_path.stat().st_mtime_ns
    assert not any(robot.stop())
    robot.launch(composed=composed, right="elsewhere/image")
    robot.says(OK, "Using the rig")
    robot.next_picture(reliable, lambda picture: difference(picture, first) < 0.1)
    assert robot.geometry().fx == pytest.approx(geometry.fx)
    assert robot.rig_path.stat().st_mtime_ns == saved


@both_ways
def test_calibrate_keeps_the_drivers_lens_and_shares_the_other(robot, scene, pictures, good_rig, composed):
    good_rig.save(robot.rig_path)
    robot.camera("left/image_raw", pictures[0], lens=scene.cameras[0].lens)
    robot.camera("right/image_raw", pictures[1])
    panoramas = robot.images()
    robot.launch(composed=composed, size="800x300")
    robot.next(panoramas)

    asked_ns = robot.node.get_clock().now().nanoseconds
    response = robot.calibrate()
    meanwhile = [message for message in panoramas.copy() if stamp_ns(message) > asked_ns]

    rig = Rig.load(robot.rig_path)
    assert (response.success, response.code, response.rig_path) == (True, "ok", str(robot.rig_path))
    assert 0 < response.error_px == pytest.approx(rig.error_px, abs=1e-3)
    assert len(meanwhile) >= 3
    assert rig.canvas.size == (800, 300)
    assert rig.cameras[0].lens.camera_matrix == pytest.approx(scene.cameras[0].lens.camera_matrix)
    assert rig.cameras[1].lens.fov_deg == pytest.approx(scene.cameras[1].lens.fov_deg, abs=1)

    expected = Stitcher(rig)(pictures)
    robot.next_picture(panoramas, lambda picture: likeness(picture, expected) > 0.99)
    assert to_lens(robot.geometry().cameras[1].lens.info).fx == pytest.approx(rig.cameras[1].lens.fx)
    keep = Correction(keep="inside" if composed == "true" else "all")
    expected = Rectifier(rig.cameras[1].lens, keep)(pictures[1])
    robot.next_picture(
        robot.images("right/rect/image_rect"), lambda picture: difference(picture, expected) < 0.1
    )


def test_saved_cameras_go_by_name_and_the_view_by_the_user(robot, scene, pictures, tmp_path):
    rig = calibrate(pictures[::-1], names=["right", "left"], lenses=[c.lens for c in scene.cameras[::-1]])
    rig.save(robot.rig_path)
    params = tmp_path / "my params.yaml"
    params.write_text("/**:\n  ros__parameters:\n    yaw_deg: 10\n    size: 100x100\n    frame_id: mast\n")
    robot.cameras(pictures)
    panoramas = robot.images()
    robot.launch(params_file=str(params), size="0x320")

    expected = Stitcher(rig.with_view(View(yaw_deg=10, size=(0, 320))))(pictures[::-1])
    robot.next_picture(panoramas, lambda picture: difference(picture, expected) < 0.1)
    assert robot.next(panoramas).header.frame_id == "mast"


def test_demo_needs_no_cameras_and_spares_the_robots_rig(robot, scene, good_rig, tmp_path):
    good_rig.save(robot.rig_path)
    before = robot.rig_path.read_bytes()
    params = tmp_path / "params.yaml"
    params.write_text(
        "/**:\n  ros__parameters:\n    rig: default\n    demo_width: 640\n    demo_rate_hz: 5\n"
    )
    panoramas = robot.images()
    robot.launch(demo="true", params_file=str(params))

    truth = true_panorama(scene, robot.geometry())
    # Cars and people have moved since the truth's moment, and move on.
    first = robot.next_picture(panoramas, lambda picture: likeness(picture, truth) > 0.3)
    robot.next_picture(panoramas, lambda picture: (np.abs(picture.astype(int) - first) > 40).sum() > 100)
    assert Rig.load(robot.rig_path.with_name("demo.yaml")).error_px < 1
    assert robot.rig_path.read_bytes() == before


@pytest.mark.skipif(not shutil.which("ros2"), reason="the ros2 command is not installed")
def test_the_real_ros2_command(robot, scene, pictures):
    robot.cameras(pictures)
    panoramas = robot.images()
    arguments = f"namespace:={robot.namespace}", "auto_calibrate:=false", "size:=900x400"
    robot.start("ros2", "launch", "--noninteractive", "wa_stitch", "dual_camera.launch.py", *arguments)

    call = ["ros2", "service", "call", f"/{robot.namespace}/calibrate", "wa_interfaces/srv/Calibrate"]
    answer = subprocess.run(call, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "success=True, code='ok'" in answer
    picture = robot.next_picture(panoramas)
    assert picture.shape == (400, 900, 3)
    assert likeness(picture, true_panorama(scene, robot.geometry())) > 0.6
    assert not any(robot.stop())
    assert "process has finished cleanly" in robot.log()
