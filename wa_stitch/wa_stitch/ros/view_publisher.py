"""One view's topics: its images, and what tells other nodes how to read them."""

from array import array
from collections.abc import Sequence

import numpy as np
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from wa_interfaces.msg import PanoramaGeometry

from wa_rectify.arrays import Image
from wa_rectify.io.sources.source import Source
from wa_rectify.options.topics import EncodingOptions
from wa_rectify.ros.node import LATCHED, LiveNode
from wa_rectify.ros.publishers import ImagePublisher, publish_camera_info, to_header
from wa_rectify.views.canvas import Canvas
from wa_stitch import Rig, Stitcher
from wa_stitch.ros.geometry import to_geometry
from wa_stitch.ros.topics import image_topic, view_namespace


class ViewPublisher:
    def __init__(self, node: LiveNode, source: Source, frame_id: str) -> None:
        self._node, self._name, self.frame_id = node, source.name, frame_id
        beside = view_namespace(source.name)
        self._geometry_out = node.create_publisher(PanoramaGeometry, f"{beside}/geometry", LATCHED)
        self._mask_out = node.create_publisher(ImageMessage, f"{beside}/mask", LATCHED)
        self._described: Canvas | None = None
        self._masked: tuple[Canvas, frozenset[str]] | None = None
        publish_camera_info(node, f"{beside}/camera_info", source, self._header)
        encoding = node.declare(EncodingOptions).view_encoding
        # The publisher lends its message to the renderer, which draws straight into it.
        ImagePublisher(node, image_topic(source.name), source, self._header, encoding)

    def publish_geometry(self, rig: Rig) -> None:
        if (canvas := rig.canvas_of(self._name)) is not self._described:
            self._geometry_out.publish(to_geometry(rig.showing(self._name), self._header(0)))
            self._described = canvas

    def publish_mask(self, rig: Rig, missing: frozenset[str]) -> None:
        """It waits for a subscriber."""
        state = rig.canvas_of(self._name), missing
        if state != self._masked and self._mask_out.get_subscription_count():
            self._masked, mask = state, _camera_mask(rig.showing(self._name), missing)
            height, width = mask.shape
            message = ImageMessage(
                header=self._header(0), width=width, height=height, encoding="mono8", step=width
            )
            message.data = array("B", mask.tobytes())
            self._mask_out.publish(message)

    def _header(self, stamp_ns: int) -> Header:
        return to_header(self.frame_id, stamp_ns or self._node.get_clock().now().nanoseconds)


def _camera_mask(rig: Rig, missing: frozenset[str]) -> Image:
    """Drawn by the kernel itself, so that it is exact. The vehicle's icon is the same in both pictures."""
    white: Sequence[Image | None] = [
        None if camera.name in missing else np.full((camera.lens.height, camera.lens.width, 3), 255, np.uint8)
        for camera in rig.cameras
    ]
    stitcher = Stitcher(rig, "cpu")
    return (stitcher(white) != stitcher([None] * len(white))).any(axis=2) * np.uint8(255)
