"""A downstream node: finds objects in /panorama, and reports the bearing of each, and where it stands.

wa-python -m pip install torch timm transformers "numpy<2"
wa-python examples/bearings.py
"""

from __future__ import annotations

import contextlib
import math
import os

import rclpy
import torch
from cv_bridge import CvBridge
from PIL import Image as Picture
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from transformers import pipeline
from wa_interfaces.msg import PanoramaGeometry

from wa_rectify.ros.node import LATCHED
from wa_stitch import Rig
from wa_stitch.ros.geometry import from_geometry

# The detector is slower than the panorama, so only the newest frame waits for it.
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class Bearings(Node):
    def __init__(self) -> None:
        super().__init__("bearings")
        self._detect = pipeline(
            "object-detection", self.declare_parameter("model", "facebook/detr-resnet-50").value
        )
        self._bridge = CvBridge()
        self._rig: Rig | None = None
        self.create_subscription(PanoramaGeometry, "panorama/geometry", self._keep_geometry, LATCHED)
        self.create_subscription(Image, "panorama", self._report, NEWEST)

    def _keep_geometry(self, message: PanoramaGeometry) -> None:
        self._rig = from_geometry(message)

    def _report(self, message: Image) -> None:
        if self._rig is None:
            return
        for found in self._detect(
            Picture.fromarray(self._bridge.imgmsg_to_cv2(message, "rgb8")), threshold=0.9
        ):
            box = found["box"]
            middle = (box["xmin"] + box["xmax"]) / 2, (box["ymin"] + box["ymax"]) / 2
            right, down, forward = self._rig.canvas.rays([middle])[0] @ self._rig.canvas.rig_from_view
            bearing_deg, elevation_deg = (
                math.degrees(math.atan2(right, forward)),
                -math.degrees(math.asin(down)),
            )
            said = f"{found['label']}: {bearing_deg:+.1f}° right, {elevation_deg:+.1f}° up"
            # Only its feet are on the ground. They have no place if they are far off, or the rig has none.
            forward_m, left_m = self._rig.view_to_ground([(middle[0], box["ymax"])])[0]
            if math.isfinite(forward_m):
                said += f", at {forward_m:.1f} m forward and {left_m:.1f} m left"
            self.get_logger().info(said)


if __name__ == "__main__":
    # The stitcher goes first.
    os.nice(10)
    torch.set_num_threads(1)
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Bearings())
