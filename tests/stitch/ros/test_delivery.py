"""Cameras whose messages would never arrive by themselves."""

import os
import sys

import pytest

from support.robot import BEST_EFFORT, ERROR, WARN
from wa_stitch.ros.launch.plan import plan

OTHER_USERS_CAMERA = """
import contextlib, os, sys, rclpy
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import Image

rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
# Shared memory is made with the first node.
os.seteuid(65534)
node = rclpy.create_node("camera", namespace=sys.argv[1])
publisher = node.create_publisher(Image, "camera/image_raw", 2)
image = Image(width=8, height=8, encoding="mono8", step=8, data=[0] * 64)
node.create_timer(0.1, lambda: publisher.publish(image))
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
node.destroy_node()
"""


def test_a_best_effort_camera_reaches_the_reliable_input_of_republish(robot):
    from sensor_msgs.msg import CompressedImage

    _, left, _, relay = plan(["left", "right"], {"transport": "ffmpeg", "namespace": robot.namespace})
    robot.run_planned(relay)
    (topic,) = [word.partition(":=")[2] for word in left.ros_arguments if word.startswith("in/ffmpeg:=")]
    camera = robot.node.create_publisher(CompressedImage, "left/image_raw/ffmpeg", BEST_EFFORT)
    robot.node.create_timer(0.05, lambda: camera.publish(CompressedImage(format="a packet")))

    assert robot.next(robot.listen(CompressedImage, topic, 10)).format == "a packet"
    robot.says(WARN, f"Nothing publishes /{robot.namespace}/right/image_raw/ffmpeg")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be another user")
def test_another_users_camera_is_named_and_not_the_profile(robot):
    robot.start(sys.executable, "-c", OTHER_USERS_CAMERA, robot.namespace)
    robot.run_alone("wa_rectify", "rectify_node")
    assert "fastdds" not in robot.says(ERROR, "runs as user 65534, and this one as root")
