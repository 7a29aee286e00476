"""`sensor_msgs/Image` to and from arrays, with no work for each element and no needless copy."""

from __future__ import annotations

from array import array

import cv2
import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from wa_rectify.arrays import Image, check_size
from wa_rectify.errors import InputError

# Bytes a pixel, and the conversion to BGR. OpenCV names a Bayer pattern from its second row and column.
ENCODINGS = {
    "bgr8": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "mono8": (1, cv2.COLOR_GRAY2BGR),
    "uyvy": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2BGR),
}

# Reliable, which serves best-effort subscribers too. A short history keeps a slow one from lagging.
QUEUE_DEPTH = 2


def to_bgr(message: ImageMessage, what: str = "The frame") -> Image:
    """The picture in `message`. For bgr8 it is a view of the message's own bytes."""
    if message.encoding not in ENCODINGS:
        raise InputError(
            f"{what} has the encoding {message.encoding!r}. Set the camera to one of: {', '.join(ENCODINGS)}."
        )
    channels, conversion = ENCODINGS[message.encoding]
    width, height, step = message.width, message.height, message.step
    check_size(width, height, what)
    if step < width * channels or len(message.data) < step * height or (channels == 2 and width % 2):
        raise InputError(
            f"{what} is corrupt: {len(message.data)} bytes in rows of {step} are not a "
            f"{width}×{height} {message.encoding} image. Check the camera's driver."
        )
    pixels: Image = np.ndarray((height, width, channels), np.uint8, message.data, 0, (step, channels, 1))
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def blank_message(width: int, height: int) -> ImageMessage:
    """A black bgr8 image. Draw into `to_bgr` of it."""
    message = ImageMessage(width=width, height=height, encoding="bgr8", step=3 * width)
    # The constructor would copy this, and `bytes` would be checked one by one.
    message.data = array("B", [0]) * (3 * width * height)
    return message


def to_message(image: Image, header: Header) -> ImageMessage:
    message = blank_message(image.shape[1], image.shape[0])
    message.header = header
    to_bgr(message)[:] = image
    return message


class ImagePublisher:
    """Publishes pictures that are drawn straight into one reused message."""

    def __init__(self, node: Node, topic: str) -> None:
        self._publisher = node.create_publisher(ImageMessage, topic, QUEUE_DEPTH)
        self._message = ImageMessage()

    def has_listeners(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def canvas(self, size: tuple[int, int]) -> Image:
        if (self._message.width, self._message.height) != size:
            self._message = blank_message(*size)
        return to_bgr(self._message)

    def publish_canvas(self, header: Header) -> None:
        self._message.header = header
        self._publisher.publish(self._message)


def stamp_ns(message: ImageMessage) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
