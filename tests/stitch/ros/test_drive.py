import pytest

pytest.importorskip("wa_interfaces.srv", reason="needs ROS 2 and the built workspace, as in `make test`")

import numpy as np
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from wa_interfaces.action import CalibrateDrive

from support.drive import DRIVE, NAMES, filmed
from wa_stitch import Rig
from wa_stitch.demo.score import ground_errors_m


class Vehicle:
    """Plays the drive to and fro, with odometry, once it is told to go."""

    def __init__(self, robot):
        self.is_driving, self.tick, self._steps, self._index = False, 0, 0, 0
        self._drivers = [
            robot.camera(f"{name}/image_raw", own[0]) for name, own in zip(NAMES, filmed(), strict=True)
        ]
        self._odometry = robot.node.create_publisher(Odometry, "odom", 10)
        for driver in self._drivers:
            driver.stamp = lambda _: self._stamp()
        self._drivers[-1].edit = self._advance

    def _stamp(self):
        return Time(sec=1000 + self.tick // 4, nanosec=self.tick % 4 * 250_000_000)

    def _advance(self, _message):
        message, (_, x, y, yaw) = Odometry(), DRIVE.odometry()[self._index].tolist()
        message.header.stamp, pose = self._stamp(), message.pose.pose
        pose.position.x, pose.position.y = x, y
        pose.orientation.z, pose.orientation.w = float(np.sin(yaw / 2)), float(np.cos(yaw / 2))
        self._odometry.publish(message)
        last = len(DRIVE.times_s) - 1
        self.tick, self._steps = self.tick + 1, self._steps + self.is_driving
        self._index = last - abs(self._steps % (2 * last) - last)
        for driver, frames in zip(self._drivers, filmed(), strict=True):
            driver.picture = frames[self._index]


def test_the_action_waits_for_a_drive_and_can_be_cancelled(robot):
    vehicle, feedback = Vehicle(robot), []
    robot.launch(NAMES, auto_calibrate="false", odometry_topic="odom", model="none")
    client = ActionClient(robot.node, CalibrateDrive, "calibrate_drive")
    robot.until(client.server_is_ready)

    def begin():
        feedback.clear()
        sent = client.send_goal_async(
            CalibrateDrive.Goal(), lambda message: feedback.append(message.feedback)
        )
        robot.until(lambda: sent.done() and feedback)
        return sent.result(), sent.result().get_result_async()

    goal, ended = begin()
    assert (feedback[0].progress, feedback[0].needs) == (0, "Drive forward at walking pace.")
    goal.cancel_goal_async()
    robot.until(ended.done)
    assert (ended.result().status, ended.result().result.code) == (GoalStatus.STATUS_CANCELED, "cancelled")
    assert not robot.rig_path.exists()

    # A bag that is played in a loop steps back in time.
    _, ended = begin()
    vehicle.tick = 0
    robot.until(ended.done)
    assert "did not drive" in ended.result().result.message

    _, ended = begin()
    vehicle.is_driving = True
    robot.until(lambda: feedback[-1].progress == 1)
    robot.until(ended.done)
    result = ended.result().result
    assert result.success, result.message
    assert result.gap_m < 0.08
    assert np.median(ground_errors_m(Rig.load(robot.rig_path), DRIVE.vehicle)) < 0.08
