"""An image topic and its camera_info, as a `Source`."""

from sensor_msgs.msg import CameraInfo, CompressedImage
from sensor_msgs.msg import Image as ImageMessage

from wa_rectify.camera.lens import Lens
from wa_rectify.errors import InputError
from wa_rectify.io.frames.messages import (
    decompressed,
    deferred_frame,
    info_topic,
    is_rectified,
    stamp_ns,
    to_lens,
)
from wa_rectify.io.sources.capture import Capture
from wa_rectify.io.sources.source import Condition, Source
from wa_rectify.options.topics import TransportOptions
from wa_rectify.ros.node import LiveNode
from wa_rectify.ros.subscription import LazySubscription
from wa_rectify.ros.topic_health import TopicHealth
from wa_rectify.runtime.health import Status
from wa_rectify.runtime.runtime import NewestWorker


class TopicSource(Source):
    """The compressed topic is read if it is preferred, or is the only one. Unusable frames are dropped."""

    def __init__(self, node: LiveNode, name: str, topic: str) -> None:
        super().__init__(name, node.resolve_topic_name(topic))
        self.frame_id = ""
        """The TF frame of the latest image, once one has come."""
        self.rectified_info: CameraInfo | None = None
        """The latest camera_info, if the images are rectified. Its R and P then move them from that frame."""
        self._default_frame_id = node.optical_frame(name)
        self._prefers_compressed = node.declare(TransportOptions).image_transport == "compressed"
        self._local: Source | None = None
        self._lens_conditions: list[Condition] = []
        decoder = NewestWorker(node.runtime, f"{self.address} decoder", self._decode)
        self._raw = LazySubscription(
            node, ImageMessage, topic, lambda: self._reads(False), self._admit, is_busy=True
        )
        compressed = f"{self.address.removesuffix('/compressed')}/compressed"
        self._compressed = LazySubscription(
            node, CompressedImage, compressed, lambda: self._reads(True), decoder.offer, is_busy=True
        )
        self._info = LazySubscription(
            node,
            CameraInfo,
            _info_topic(node, topic),
            lambda: any(needed() for needed in self._lens_conditions),
            self._note_info,
            is_busy=True,
        )
        self._health = TopicHealth(node, self.address)
        node.on_tick(
            lambda: self._health.update(
                self._raw.is_published or self._compressed.is_published, self.is_needed()
            )
        )

    def relay(self, local: Source) -> None:
        """Takes the frames by reference from a source in this process, and not through the topic."""
        self._local, self.frame_id = local, self._default_frame_id
        local.listen(self.deliver, self.is_needed)

    def read_first_frame(self) -> None:
        """Even if nobody needs it, so that a dead link is named at the start."""
        self.listen(lambda _: None, lambda: not self.frame_id)
        self.need_lens_while(lambda: is_rectified(self.address) and self.rectified_info is None)

    def status(self) -> Status:
        return self._local.status() if self._local else self._health.status()

    def frame_fault(self) -> str | None:
        return self._health.frame_fault()

    def lens(self) -> Lens | None:
        return to_lens(self._info.newest, self._info.name, self.address)

    def need_lens_while(self, needed: Condition) -> None:
        self._lens_conditions.append(needed)

    def is_lens_pending(self) -> bool:
        return self._info.is_published and self._info.newest is None

    def _note_info(self, info: CameraInfo) -> None:
        self.rectified_info = info if is_rectified(self.address) else None

    def _reads(self, compressed: bool) -> bool:
        is_compressed = self._compressed.is_published and (
            self._prefers_compressed or not self._raw.is_published
        )
        return compressed == is_compressed and self._local is None and self.is_needed()

    def _admit(self, message: ImageMessage) -> None:
        try:
            frame = deferred_frame(message, f"A frame on {self.address}")
        except InputError as error:
            self._health.note_dropped(stamp_ns(message), str(error))
        else:
            self._deliver(message, Capture(frame, stamp_ns(message)))

    def _decode(self, message: CompressedImage) -> None:
        try:
            image = decompressed(message, f"A frame on {self._compressed.name}")
        except InputError as error:
            self._health.note_dropped(stamp_ns(message), str(error))
        else:
            self._deliver(message, Capture.of(image, stamp_ns(message)))

    def _deliver(self, message: ImageMessage | CompressedImage, capture: Capture) -> None:
        self.frame_id = message.header.frame_id or self._default_frame_id
        if self._health.admit(capture.stamp_ns):
            self.deliver(capture)


def _info_topic(node: LiveNode, image_topic: str) -> str:
    """It follows the images to wherever they are remapped, unless it is remapped itself."""
    own = info_topic(image_topic)
    is_remapped = node.resolve_topic_name(own) != node.resolve_topic_name(own, only_expand=True)
    return own if is_remapped else info_topic(node.resolve_topic_name(image_topic))
