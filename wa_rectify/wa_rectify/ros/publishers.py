"""Publishes a `Source` on topics, with no needless copy."""

from array import array
from collections.abc import Callable

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import CameraInfo, CompressedImage
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from wa_rectify.arrays import Image
from wa_rectify.errors import InputError
from wa_rectify.io.files.image_file import to_jpeg
from wa_rectify.io.frames.messages import to_bgr
from wa_rectify.io.frames.yuv import Frame, Yuv, as_bgr
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.source import RenderedSource, Source
from wa_rectify.options.topics import CompressionOptions
from wa_rectify.ros.lenses import to_camera_info
from wa_rectify.ros.node import QUEUE_DEPTH, LiveNode
from wa_rectify.runtime.runtime import NewestWorker


def to_header(frame_id: str, stamp_ns: int) -> Header:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame_id)


def blank_message(width: int, height: int) -> ImageMessage:
    """A black bgr8 image. Draw into `to_bgr` of it."""
    message = ImageMessage(width=width, height=height, encoding="bgr8", step=3 * width)
    # The constructor would copy this, and `bytes` would be checked one by one.
    message.data = array("B", [0]) * (3 * width * height)
    return message


def _nv12_message(width: int, height: int) -> tuple[ImageMessage, Yuv]:
    """A message with even sides, and the view of its bytes to draw into."""
    width, height = width + width % 2, height + height % 2
    message = ImageMessage(width=width, height=height, encoding="nv12", step=width)
    message.data = array("B", [0]) * (width * height * 3 // 2)
    return message, Yuv.of_nv12(np.frombuffer(message.data, np.uint8).reshape(-1, width))


def publish_camera_info(node: LiveNode, topic: str, source: Source, header: Callable[[int], Header]) -> None:
    """The source's lens, with the stamp of each frame."""
    publisher = node.create_publisher(CameraInfo, topic, QUEUE_DEPTH)

    has_failed = False

    def publish(capture: Capture) -> None:
        nonlocal has_failed
        try:
            lens = source.lens()
        except InputError as error:
            has_failed = True
            node.runtime.health.error(topic, str(error))
            return
        if lens:
            publisher.publish(to_camera_info(lens, header(capture.stamp_ns)))
            if has_failed:
                node.runtime.health.ok(topic, f"Publishing {publisher.topic_name}.")

    source.listen(publish, lambda: publisher.get_subscription_count() > 0)


class ImagePublisher:
    """On TOPIC, and as JPEG on TOPIC/compressed. A rendered source draws straight into the message."""

    def __init__(
        self,
        node: LiveNode,
        topic: str,
        source: Source,
        header: Callable[[int], Header],
        encoding: str = "bgr8",
    ) -> None:
        """`header` is given each frame's stamp. A rendered source's `encoding` may be nv12."""
        self._raw = node.create_publisher(ImageMessage, topic, QUEUE_DEPTH)
        self._compressed = node.create_publisher(
            CompressedImage, f"{self._raw.topic_name}/compressed", QUEUE_DEPTH
        )
        self._header, self._quality = header, node.declare(CompressionOptions).jpeg_quality
        self._compressor = NewestWorker(node.runtime, f"{topic}/compressed", self._compress)
        self._message = ImageMessage()
        self._is_nv12 = encoding == "nv12"
        self._pixels: Frame | None = None
        """A view of the message's bytes."""
        self._is_rendered = isinstance(source, RenderedSource)
        if isinstance(source, RenderedSource):
            source.allocate = self._allocate
        source.listen(self._publish, self._has_subscribers)

    def _has_subscribers(self) -> bool:
        return self._raw.get_subscription_count() + self._compressed.get_subscription_count() > 0

    def _allocate(self, width: int, height: int) -> Frame:
        if not self._has_subscribers():
            # The picture is for an encoder in this process.
            return Yuv.for_encoder(width, height)
        if not self._is_nv12:
            return self._bgr_pixels(width, height)
        # A new one each time, because listeners may keep a `Yuv`.
        self._message, self._pixels = _nv12_message(width, height)
        return self._pixels

    def _bgr_pixels(self, width: int, height: int) -> Image:
        if not isinstance(self._pixels, np.ndarray) or self._pixels.shape[:2] != (height, width):
            self._message = blank_message(width, height)
            self._pixels = to_bgr(self._message)
        return self._pixels

    def _publish(self, capture: Capture) -> None:
        if self._is_rendered and capture.frame() is not self._pixels:
            # The first subscriber came while this frame was being drawn for an encoder.
            return
        header = self._header(capture.stamp_ns)
        if self._raw.get_subscription_count():
            if not self._is_rendered:
                self._bgr_pixels(*capture.size)[:] = capture.image()
            self._message.header = header
            self._raw.publish(self._message)
        if self._compressed.get_subscription_count():
            frame = capture.frame()
            self._compressor.offer((frame if isinstance(frame, Yuv) else frame.copy(), header))

    def _compress(self, stamped: tuple[Frame, Header]) -> None:
        message = CompressedImage(header=stamped[1], format="bgr8; jpeg compressed bgr8")
        message.data = array("B", to_jpeg(as_bgr(stamped[0]), self._quality))
        self._compressed.publish(message)
