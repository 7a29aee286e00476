"""Whether an image topic's frames are arriving, and if not, why."""

import math
import time
from collections import deque
from collections.abc import Sequence

import numpy as np
from rclpy.node import Node
from rclpy.utilities import get_rmw_implementation_identifier

from wa_rectify.io.frames.messages import OUR_PICTURES
from wa_rectify.ros.middleware import Middleware
from wa_rectify.runtime.health import Status

_PATIENCE_S = 2.0
_WARN_OF_DROP_S = 10.0
# A coarse clock gives a few frames in a row the same stamp.
_SAME_STAMP_S = 0.25
_WINDOW_FRAMES = 60
_TOLERATED_LOSS = 0.15


class TopicHealth:
    def __init__(self, node: Node, topic: str) -> None:
        self._node, self._topic = node, topic
        self._middleware = Middleware(get_rmw_implementation_identifier(), node.context.get_domain_id())
        self._is_published: bool | None = None
        self._is_idle = False
        self._stamps_ns: deque[int] = deque(maxlen=_WINDOW_FRAMES)
        self._fine_at_s = math.inf
        self._stamp_ns, self._stamp_since_s, self._repeated_at_s = 0, 0.0, -math.inf
        self._dropped, self._dropped_at_s, self._dropped_why = 0, -math.inf, ""

    def update(self, is_published: bool, is_needed: bool) -> None:
        """Silence counts only from when there is both a publisher and a need."""
        self._is_idle = is_published and not is_needed
        if self._is_idle or is_published != self._is_published:
            self._fine_at_s = time.monotonic()
        if self._is_idle or self._is_silent():
            self._stamps_ns.clear()
        self._is_published = is_published

    def admit(self, stamp_ns: int) -> bool:
        """Notes a frame. One that keeps repeating a stamp is stale, and counts as silence."""
        now_s = time.monotonic()
        if stamp_ns != self._stamp_ns:
            self._stamp_ns, self._stamp_since_s = stamp_ns, now_s
        if stamp_ns and now_s - self._stamp_since_s > _SAME_STAMP_S:
            self._repeated_at_s = now_s
            return False
        self._stamps_ns.append(stamp_ns)
        self._fine_at_s = now_s
        return True

    def note_dropped(self, stamp_ns: int, why: str) -> None:
        self._dropped, self._dropped_at_s, self._dropped_why = self._dropped + 1, time.monotonic(), why
        # It did arrive, so it must not count as lost in transport.
        self._stamps_ns.append(stamp_ns)

    def frame_fault(self) -> str | None:
        """Why the latest frame was dropped, if it was."""
        is_current = self._dropped_at_s > max(self._fine_at_s, time.monotonic() - _WARN_OF_DROP_S)
        return self._dropped_why if is_current else None

    def status(self) -> Status:
        topic, stamps_ns = self._topic, self._stamps_ns.copy()
        missing = missing_share(stamps_ns)
        values = {"dropped_frames": self._dropped, "missing_percent": round(100 * missing)}
        if self._is_idle:
            return Status("ok", f"Found {topic}. It is read only while needed.", values)
        if self._is_silent():
            return Status("error", self._why_silent(), values)
        if not stamps_ns:
            return Status("warn", f"Waiting for frames on {topic}.", values)
        if time.monotonic() - self._dropped_at_s < _WARN_OF_DROP_S:
            return Status("warn", f"Dropping frames that cannot be used. {self._dropped_why}", values)
        if missing > _TOLERATED_LOSS:
            advice = f"Is this computer overloaded? {self._middleware.delivery_advice()}"
            return Status("warn", f"Frames go missing on {topic}. {advice}", values)
        return Status("ok", f"Receiving {topic}.", values)

    def _is_silent(self) -> bool:
        return time.monotonic() - self._fine_at_s > _PATIENCE_S

    def _why_silent(self) -> str:
        topic = self._topic
        if fault := self.frame_fault():
            return fault
        if time.monotonic() - self._repeated_at_s < _PATIENCE_S:
            return f"{topic} keeps repeating one stamp. Restart the camera's driver, or the clock."
        if self._is_published:
            advice = self._middleware.delivery_advice()
            return f"{topic} has a publisher, but no frames arrive. Has the camera stopped? {advice}"
        if publishers := self._node.get_publishers_info_by_topic(topic):
            return f"{topic} carries {publishers[0].topic_type}. Give an image topic, or set transport."
        others = [
            name
            for name, types in sorted(self._node.get_topic_names_and_types())
            if {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"} & set(types)
            and not OUR_PICTURES.search(name)
            and self._node.count_publishers(name)
        ]
        if others:
            return f"Nothing publishes {topic}. Start its node, or use one of these: {', '.join(others)}."
        advice = self._middleware.user_conflict() or self._middleware.discovery_advice()
        return f"Nothing publishes {topic}, or any other image. Start the camera. {advice}"


def missing_share(stamps_ns: Sequence[int]) -> float:
    """The share of frames lost, judged from the gaps that they leave. Stamps that tell nothing give 0."""
    gaps = np.diff(stamps_ns)
    gaps = gaps[(gaps > 0) & (gaps < _PATIENCE_S * 1e9)]
    if len(gaps) < 10:
        return 0.0
    periods = gaps / np.percentile(gaps, 25)
    lost = np.rint(periods[periods > 1.75] - 1).sum()
    return float(lost / (lost + len(gaps)))
