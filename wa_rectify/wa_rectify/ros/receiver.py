"""Receives a busy topic on a thread of its own.

For each message, rclpy's executor goes through every service, timer and event of every node. That costs as
much as drawing a small panorama. This waits for one subscription alone, as `rclpy.wait_for_message` does.
"""

from collections.abc import Callable
from contextlib import suppress

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.exceptions import InvalidHandle
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.subscription import Subscription

from wa_rectify.ros.node import LiveNode
from wa_rectify.ros.sim_time import refresh_clock

_POLL_NS = 100_000_000


class NotByExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


def start_receiving(node: LiveNode, subscription: Subscription, goes_on: Callable[[], bool]) -> None:
    """The subscription's callback group must be a `NotByExecutor`."""

    def receive() -> None:
        # While its handle is entered, destroying the subscription is put off.
        with suppress(InvalidHandle), subscription.handle:
            wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)
            while goes_on() and not node.runtime.stopping.is_set():
                wait_set.clear_entities()
                wait_set.add_subscription(subscription.handle)
                wait_set.wait(_POLL_NS)
                if (taken := subscription.handle.take_message(subscription.msg_type, False)) and goes_on():
                    refresh_clock(node)
                    subscription.callback(taken[0])

    node.runtime.start("receiver", receive)
