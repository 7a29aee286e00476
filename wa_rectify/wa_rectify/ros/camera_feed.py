"""A camera's two topics, and a watch that says why its frames are not arriving."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Sequence

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage
from sensor_msgs.msg import Image as ImageMessage

from wa_rectify.errors import InputError
from wa_rectify.lens import Lens
from wa_rectify.media.messages import LocalImage, decompressed, stamp_ns, to_lens
from wa_rectify.ros.feed import Feed
from wa_rectify.ros.node import LiveNode

_PATIENCE_S = 2.0
_WINDOW_FRAMES = 60
_TOLERATED_LOSS = 0.15
_PROFILE_ADVICE = (
    "Large images get lost unless their publisher, too, runs with FASTRTPS_DEFAULT_PROFILES_FILE "
    "set to wa_stitch's config/fastdds.xml."
)


class CameraFeed:
    """`images`, and the `infos` beside them after any remapping, as image_transport pairs them.

    If nothing publishes the topic as it is, the images are decoded from its compressed form.
    """

    def __init__(self, node: LiveNode, image_topic: str, *, is_watched: bool = True) -> None:
        self.images = Feed(node, ImageMessage, image_topic)
        base = self.images.name.removesuffix("/compressed")
        self.infos = Feed(node, CameraInfo, base.rpartition("/")[0] + "/camera_info")
        self._compressed = Feed(node, CompressedImage, f"{base}/compressed")
        self._compressed.want_while(lambda: not self.images.is_published and self.images.is_wanted())
        decoder = node.start_worker(self._compressed.name, self._decode_newest)
        self._compressed.listen(lambda _: decoder.wake())
        self._decoded_last: object = None
        self._fault: str | None = None
        self._node = node
        self._stamps_ns: deque[int] = deque(maxlen=_WINDOW_FRAMES)
        self._fine_at_s = time.monotonic()
        self._has_delivered = self._was_published = False
        if is_watched:
            self.images.listen(self._count)
            node.on_tick(self._report)

    @property
    def is_published(self) -> bool:
        return self.images.is_published or self._compressed.is_published

    def prove_link(self) -> None:
        """Takes one frame even if nobody wants it, so that a dead link is named at the start."""
        self.images.want_while(lambda: not self._has_delivered)

    def lens(self) -> Lens | None:
        """The lens that the publisher has given, if any."""
        return to_lens(self.infos.newest, self.infos.name)

    def _decode_newest(self) -> None:
        message = self._compressed.newest
        if message is None or message is self._decoded_last:
            return
        self._decoded_last = message
        try:
            image, self._fault = decompressed(message, f"The frame on {self._compressed.name}"), None
        except InputError as error:
            self._fault = str(error)
        else:
            self.images.deliver(LocalImage(message.header, image))

    def _count(self, message: ImageMessage) -> None:
        self._stamps_ns.append(stamp_ns(message))
        self._fine_at_s = time.monotonic()
        self._has_delivered = True

    def _report(self) -> None:
        health, topic = self._node.health, self.images.name
        if self.is_published != self._was_published:
            self._was_published, self._fine_at_s = self.is_published, time.monotonic()
        if self.is_published and not self.images.is_wanted():
            self._fine_at_s = time.monotonic()
            self._stamps_ns.clear()
            health.ok(topic, f"Found {topic}. It is read only while needed.")
        elif time.monotonic() - self._fine_at_s > _PATIENCE_S:
            self._stamps_ns.clear()
            health.error(topic, self._why_silent())
        elif stamps_ns := self._stamps_ns.copy():
            missing = missing_share(stamps_ns)
            if missing > _TOLERATED_LOSS and not self.images.is_local:
                message = f"Frames go missing on {topic}. Is this computer overloaded? {_PROFILE_ADVICE}"
                health.warn(topic, message, missing_percent=round(100 * missing))
            else:
                health.ok(topic, f"Receiving {topic}.", missing_percent=round(100 * missing))

    def _why_silent(self) -> str:
        topic = self.images.name
        if self.images.is_local:
            return f"The camera node for {topic} gives no frames."
        if self._fault:
            return self._fault
        if self.is_published:
            return f"{topic} has a publisher, but no frames arrive. Has the camera stopped? {_PROFILE_ADVICE}"
        if publishers := self._node.get_publishers_info_by_topic(topic):
            return f"{topic} carries {publishers[0].topic_type}. Give an image topic, or set transport."
        others = [
            name
            for name, types in sorted(self._node.get_topic_names_and_types())
            if {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"} & set(types)
            and not name.removesuffix("/compressed").endswith(("/rect/image_rect", "/panorama"))
            and self._node.count_publishers(name)
        ]
        if others:
            return f"Nothing publishes {topic}. Start its node, or use one of these: {', '.join(others)}."
        return f"Nothing publishes {topic}, or any other image. Start the camera, and check ROS_DOMAIN_ID."


def missing_share(stamps_ns: Sequence[int]) -> float:
    """The share of frames lost, judged from the gaps that they leave. Stamps that tell nothing give 0."""
    gaps = np.diff(stamps_ns)
    gaps = gaps[(gaps > 0) & (gaps < _PATIENCE_S * 1e9)]
    if len(gaps) < 10:
        return 0.0
    periods = gaps / np.percentile(gaps, 25)
    lost = np.rint(periods[periods > 1.75] - 1).sum()
    return float(lost / (lost + len(gaps)))
