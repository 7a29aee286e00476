"""What goes wrong in the field is named, and costs as little as it can."""

import math
from itertools import count

import cv2
import numpy as np
import pytest

from support.robot import BEST_EFFORT, ERROR, OK, WARN, difference
from wa_rectify.io.frames.messages import stamp_ns, to_bgr
from wa_stitch import Rig, Stitcher


def test_a_refusal_leaves_the_last_good_rig(robot, scene, pictures, good_rig, good_panorama):
    good_rig.save(robot.rig_path)
    before = robot.rig_path.read_bytes()
    left, right = robot.cameras(pictures)
    panoramas = robot.images()
    robot.launch()

    right.picture = np.full_like(pictures[1], 128)
    blank = robot.calibrate()
    right.picture = None
    robot.says(ERROR, "right is silent")
    silent = robot.calibrate()
    right.picture, left.lens = pictures[1], scene.cameras[0].lens.resized(640, 360)
    misshapen = robot.calibrate()

    assert [r.code for r in (blank, silent, misshapen)] == ["blank_view", "no_frames", "bad_input"]
    assert "right/image_raw" in silent.message and "left/image_raw" not in silent.message
    assert "640×360" in misshapen.message
    assert not blank.success and math.isnan(blank.error_px) and "last good rig" in blank.message
    assert robot.rig_path.read_bytes() == before
    robot.next_picture(panoramas, lambda picture: difference(picture, good_panorama) < 0.1)


def test_names_what_it_waits_for_and_keeps_trying(robot, pictures):
    robot.camera("front/image", pictures[0])
    robot.launch()

    nothing = robot.says(ERROR, f"Nothing publishes /{robot.namespace}/left/image_raw")
    assert f"/{robot.namespace}/front/image" in nothing
    assert "Nothing publishes" in robot.log()

    _, right = robot.cameras([pictures[0], None])
    assert "fastdds_localhost.xml" in robot.says(ERROR, "right/image_raw has a publisher, but no frames")
    right.picture = np.zeros_like(pictures[1])
    robot.says(WARN, "still trying")
    robot.until(lambda: "is blank" in robot.log())
    assert not robot.rig_path.exists()
    right.picture = pictures[1]
    robot.says(OK, "Calibrated")
    assert Rig.load(robot.rig_path).error_px < 1


@pytest.mark.parametrize("composed", ["true", "false"])
def test_a_silent_camera_goes_black_and_comes_back(robot, pictures, good_rig, good_panorama, composed):
    good_rig.save(robot.rig_path)
    left, right = robot.cameras(pictures)
    panoramas = robot.images()
    robot.launch(composed=composed)
    half = Stitcher(good_rig)([pictures[0], None])

    robot.next_picture(panoramas, lambda picture: difference(picture, good_panorama) < 3)
    right.picture = None
    assert not robot.next_picture(panoramas, lambda picture: difference(picture, half) < 3)[:, -100:].any()
    left.picture = None
    robot.next_picture(panoramas, lambda picture: not picture.any())
    left.picture, right.picture = pictures
    robot.next_picture(panoramas, lambda picture: difference(picture, good_panorama) < 3)


def test_rides_out_odd_stamps_and_frames(robot, pictures, good_rig, good_panorama):
    from builtin_interfaces.msg import Time

    good_rig.save(robot.rig_path)
    left, right = robot.cameras(pictures)
    panoramas = robot.images(qos=BEST_EFFORT)
    robot.launch(use_sim_time="true")

    def flows(accept_stamp):
        for _ in range(3):
            robot.next(
                panoramas, lambda m: accept_stamp(stamp_ns(m)) and difference(to_bgr(m), good_panorama) < 0.1
            )

    left.stamp = lambda now: Time(sec=now.sec - 1000, nanosec=7)
    flows(lambda ns: ns % 10**9 == 7)
    left.stamp = right.stamp = lambda now: Time(sec=now.sec % 1000 + 1, nanosec=now.nanosec)
    flows(lambda ns: ns < 2000 * 10**9)
    left.stamp = right.stamp = lambda now: Time()
    flows(lambda ns: ns == 0)

    right.edit = lambda message: setattr(message, "encoding", "32FC1")
    assert "bgr8" in robot.says(ERROR, "32FC1")
    half = Stitcher(good_rig)([pictures[0], None])
    robot.next_picture(panoramas, lambda picture: difference(picture, half) < 0.5)

    right.edit, right.picture = lambda message: None, cv2.resize(pictures[1], (1280, 960))
    robot.next_picture(panoramas, lambda picture: difference(picture, good_panorama) < 3)

    right.picture = pictures[1]
    numbers = (number for number in count(1) if number % 3)
    right.stamp = lambda now: Time(sec=(n := next(numbers)) // 10, nanosec=n % 10 * 10**8)
    assert "fastdds_localhost.xml" in robot.says(
        WARN, f"Frames go missing on /{robot.namespace}/right/image_raw"
    )


def test_a_topic_of_another_type_is_named(robot):
    from sensor_msgs.msg import PointCloud2

    robot.node.create_publisher(PointCloud2, "camera/image_raw", 1)
    robot.run_alone("wa_rectify", "rectify_node")

    assert "camera/image_raw" in robot.says(ERROR, "carries sensor_msgs/msg/PointCloud2")


def test_a_bad_parameter_stops_the_node_with_a_plain_message(robot):
    process = robot.run_alone("wa_stitch", "stitch_node", projection="round")

    assert process.wait(90) == 1
    assert "projection" in robot.log() and "cylindrical" in robot.log()
    robot.stop()


def test_a_parameter_file_that_ros_cannot_read_gets_a_plain_message(robot, tmp_path):
    (tmp_path / "params.yaml").write_text("/**:\n  ros__parameters:\n    qos_overrides: [1, mixed]\n")
    (process,) = robot.launch(params_file=str(tmp_path / "params.yaml"))

    assert process.wait(90) == 1
    assert "Check the arguments and the parameter file" in robot.log()
    robot.stop()
