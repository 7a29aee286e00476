"""What a node says about itself, both in the log and on /diagnostics."""

from __future__ import annotations

import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

_REPEAT_AFTER_S = 60.0


class Health:
    """One status for each subject. Safe from any thread, and cheap enough to call for every frame."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._statuses: dict[str, tuple[bytes, str, dict[str, object]]] = {}
        self._logged_at_s: dict[str, float] = {}

    def ok(self, subject: str, message: str, **values: object) -> None:
        if self._is_news(subject, DiagnosticStatus.OK, message, values):
            self._node.get_logger().info(message)

    def warn(self, subject: str, message: str, **values: object) -> None:
        if self._is_news(subject, DiagnosticStatus.WARN, message, values):
            self._node.get_logger().warning(message)

    def error(self, subject: str, message: str, **values: object) -> None:
        if self._is_news(subject, DiagnosticStatus.ERROR, message, values):
            self._node.get_logger().error(message)

    def publish(self) -> None:
        node_name = f"{self._node.get_namespace()}/{self._node.get_name()}".lstrip("/")
        report = DiagnosticArray()
        report.header.stamp = self._node.get_clock().now().to_msg()
        report.status = [
            DiagnosticStatus(
                level=level,
                name=f"{node_name}: {subject}",
                message=message,
                hardware_id="none",
                values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
            )
            for subject, (level, message, values) in self._statuses.copy().items()
        ]
        if report.status:
            self._publisher.publish(report)

    def _is_news(self, subject: str, level: bytes, message: str, values: dict[str, object]) -> bool:
        """Records the status. It is news if it has changed, unless it keeps coming and going."""
        previous = self._statuses.get(subject)
        self._statuses[subject] = level, message, values
        if previous and previous[1] == message:
            return False
        now_s = time.monotonic()
        recent = {text: at for text, at in self._logged_at_s.items() if now_s - at < _REPEAT_AFTER_S}
        self._logged_at_s = {message: now_s} | recent
        return message not in recent
