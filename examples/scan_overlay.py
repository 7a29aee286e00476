"""A downstream node: draws a laser scan into a view, as dots on the ground, and publishes scan_overlay.

wa-python examples/scan_overlay.py --ros-args -p view:=top -r scan:=/lidar/scan
"""

import cv2
import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image, LaserScan
from wa_interfaces.msg import PanoramaGeometry

from wa_rectify import InputError
from wa_rectify.io.frames.messages import to_bgr
from wa_rectify.ros.node import LATCHED, LiveNode
from wa_rectify.ros.process import run
from wa_stitch import Rig
from wa_stitch.rig.frames import RIG_FROM_ROBOT, pose_matrix
from wa_stitch.ros.geometry import from_geometry
from wa_stitch.ros.tf_tree import TfTree
from wa_stitch.ros.topics import image_topic, view_namespace


class ScanOverlay(LiveNode):
    def __init__(self) -> None:
        super().__init__("scan_overlay")
        view = self.given_parameters().get("view", "top")
        self._tf = TfTree(self)
        self._rig: Rig | None = None
        self._scan: LaserScan | None = None
        self._out = self.create_publisher(Image, "scan_overlay", 2)
        self.create_subscription(
            PanoramaGeometry, f"{view_namespace(view)}/geometry", self._keep_rig, LATCHED
        )
        self.create_subscription(LaserScan, "scan", self._keep_scan, qos_profile_sensor_data)
        self.create_subscription(Image, image_topic(view), self._draw, 2)

    def _keep_rig(self, message: PanoramaGeometry) -> None:
        self._rig = from_geometry(message)

    def _keep_scan(self, message: LaserScan) -> None:
        self._scan = message

    def _draw(self, message: Image) -> None:
        if (rig := self._rig) is None or (scan := self._scan) is None:
            return
        try:
            view_from_laser = self._tf.pose(
                message.header.frame_id, scan.header.frame_id, "the laser's frame"
            )
        except InputError as error:
            self.runtime.health.warn("tf", str(error))
            return
        self.runtime.health.ok("tf", "TF joins the laser to the view.")
        ranges = np.asarray(scan.ranges)
        hits = np.flatnonzero((ranges >= scan.range_min) & (ranges <= scan.range_max))
        ranges, angles = ranges[hits], scan.angle_min + scan.angle_increment * hits
        points = [ranges * np.cos(angles), ranges * np.sin(angles), np.zeros(len(hits)), np.ones(len(hits))]
        in_rig = pose_matrix(rig.canvas.rig_from_view, rig.canvas.position_m) @ view_from_laser @ points
        # A view is exact on the ground, so each hit is drawn at the foot of what it struck.
        pixels = rig.ground_to_view((RIG_FROM_ROBOT.T @ in_rig[:3])[:2].T)
        picture = to_bgr(message)
        for x, y in pixels[np.isfinite(pixels[:, 0])].round().astype(int).tolist():
            cv2.circle(picture, (x, y), 3, (0, 0, 255), cv2.FILLED)
        self._out.publish(message)


if __name__ == "__main__":
    run(ScanOverlay)
