"""The vehicle's recent odometry, heard only while a calibration reads the cameras."""

from collections import deque

import numpy as np
from nav_msgs.msg import Odometry as OdometryMessage

from wa_rectify.errors import InputError
from wa_rectify.io.sources.source import Condition
from wa_rectify.ros.node import LiveNode
from wa_rectify.ros.subscription import LazySubscription
from wa_stitch.calibration.drive.odometry import Odometry, row_of

_MAX_POSES = 30_000


class OdometryFeed:
    def __init__(self, node: LiveNode, topic: str, needed: Condition) -> None:
        self._rows: deque[list[float]] = deque(maxlen=_MAX_POSES)
        self._subscription = LazySubscription(node, OdometryMessage, topic, needed, self._add, depth=20)

    def __call__(self) -> Odometry:
        if not (rows := self._rows.copy()):
            raise InputError(
                f"No odometry came on {self._subscription.name}. Check odometry_topic, or leave it empty."
            )
        return Odometry(np.array(rows))

    def _add(self, message: OdometryMessage) -> None:
        row = row_of(message)
        # After a replay starts again, the earlier poses would pass for those of this drive.
        if self._rows and row[0] < self._rows[-1][0]:
            self._rows.clear()
        self._rows.append(row)
