"""The relay node: makes a camera's encoded topic reliable, for image_transport's `republish`.

`republish` subscribes as reliable, so a best-effort camera gives it nothing. On Humble, nothing changes that.
"""

from importlib import import_module

from rclpy.publisher import Publisher

from wa_rectify.ros.node import LiveNode
from wa_rectify.ros.subscription import LazySubscription

# A decoder needs every packet, and they are small.
_QUEUE_DEPTH = 30


class RelayNode(LiveNode):
    """The launch starts it. Each topic in the parameter `inputs` goes to its match in `outputs`."""

    def __init__(self) -> None:
        super().__init__("relay")
        given = self.given_parameters()
        for source, target in zip(given.get("inputs", ()), given.get("outputs", ()), strict=True):
            self.on_tick(_Relay(self, source, target).connect)


class _Relay:
    def __init__(self, node: LiveNode, source: str, target: str) -> None:
        self._node, self._source, self._target = node, node.resolve_topic_name(source), target
        self._publisher: Publisher | None = None

    def connect(self) -> None:
        """Each plugin has its own message type, which only the camera's publisher can tell."""
        node, source = self._node, self._source
        offers = node.get_publishers_info_by_topic(source)
        if not offers:
            node.runtime.health.warn(
                source, f"Nothing publishes {source}. Start the camera, with that plugin."
            )
            return
        type_name = offers[0].topic_type
        module, _, name = type_name.replace("/", ".").rpartition(".")
        try:
            message_type = getattr(import_module(module), name)
        except (ImportError, AttributeError):
            node.runtime.health.error(
                source, f"{source} carries {type_name}. Install its image_transport plugin."
            )
            return
        if self._publisher is None:
            self._publisher = out = node.create_publisher(message_type, self._target, _QUEUE_DEPTH)
            LazySubscription(
                node,
                message_type,
                source,
                lambda: out.get_subscription_count() > 0,
                out.publish,
                _QUEUE_DEPTH,
            )
        node.runtime.health.ok(source, f"Relaying {source}.")
