"""Follows `/clock` without answering each of its messages.

A simulator may send a thousand a second, and rclpy would spend a whole core on them.
"""

import time
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node

_REST_S = 0.02


class _Resting(CallbackGroup):
    """After each callback, the executor leaves this group out until a later timer or frame wakes it."""

    def __init__(self) -> None:
        super().__init__()
        self._due_s = 0.0

    def can_execute(self, entity: object) -> bool:
        return time.monotonic() >= self._due_s

    def beginning_execution(self, entity: object) -> bool:
        return True

    def ending_execution(self, entity: object) -> None:
        self._due_s = time.monotonic() + _REST_S


def read_clock_sparingly(node: Node) -> None:
    """rclpy's subscription keeps only the newest time, so none of those that are skipped is read late."""
    for subscription in node.subscriptions:
        if subscription.topic_name == node.resolve_topic_name("/clock"):
            group = _Resting()
            # With Fast DDS, an unread message wakes whoever waits for the subscription's events, too.
            events: Any = subscription.event_handlers  # A list, though rclpy does not annotate it as one.
            for entity in (subscription, *events):
                entity.callback_group = group
                group.add_entity(entity)


def refresh_clock(node: Node) -> None:
    """Call it for each frame. One with no stamp gets the node's time, which must then be current."""
    if node.get_parameter("use_sim_time").value and node.executor:
        node.executor.wake()
