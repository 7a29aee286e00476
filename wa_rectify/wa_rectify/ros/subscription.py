"""A subscription that exists only while it is needed, with the QoS that its publishers offer."""

from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from wa_rectify.io.sources.source import Condition
from wa_rectify.ros.node import QUEUE_DEPTH, LiveNode
from wa_rectify.ros.receiver import NotByExecutor, start_receiving


class LazySubscription:
    def __init__(
        self,
        node: LiveNode,
        message_type: type,
        topic: str,
        needed: Condition,
        callback: Callable[[Any], None] = lambda _: None,
        depth: int = QUEUE_DEPTH,
        *,
        is_busy: bool = False,
    ) -> None:
        """If it `is_busy`, `callback` runs on a thread of its own."""
        self.name: str = node.resolve_topic_name(topic)
        self.newest: Any = None
        self.is_published = False
        self._node, self._message_type, self._topic, self._depth = node, message_type, topic, depth
        self._needed, self._callback, self._is_busy = needed, callback, is_busy
        self._type_name = f"{message_type.__module__.split('.')[0]}/msg/{message_type.__name__}"
        self._subscription: Subscription | None = None
        self._qos: QoSProfile | None = None
        node.on_tick(self._follow_publishers)

    def _receive(self, message: Any) -> None:
        self.newest = message
        self._callback(message)

    def _follow_publishers(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        offers = [
            publisher.qos_profile for publisher in publishers if publisher.topic_type == self._type_name
        ]
        self.is_published = bool(offers)
        qos = _matching(offers, self._depth) if offers and self._needed() else None
        if self._subscription is not None and (qos is None or qos != self._qos):
            self._node.destroy_subscription(self._subscription)
            self._subscription = self.newest = None
        if self._subscription is None and qos is not None:
            self._subscribe(qos)

    def _subscribe(self, qos: QoSProfile) -> None:
        self.newest, self._qos, group = None, qos, NotByExecutor() if self._is_busy else None
        self._subscription = subscription = self._node.create_subscription(
            self._message_type, self._topic, self._receive, qos, callback_group=group
        )
        if self._is_busy:
            start_receiving(self._node, subscription, lambda: self._subscription is subscription)


def _matching(offers: list[QoSProfile], depth: int) -> QoSProfile:
    """The most that every publisher offers."""
    is_reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
    is_latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
    )
