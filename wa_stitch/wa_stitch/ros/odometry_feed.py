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
        self._subscription = LazySubscription(
            node, OdometryMessage, topic, needed, lambda message: self._rows.append(row_of(message)), depth=20
        )

    def __call__(self) -> Odometry:
        if not (rows := self._rows.copy()):
            raise InputError(
                f"No odometry came on {self._subscription.name}. Check odometry_topic, or leave it empty."
            )
        return Odometry(np.array(rows))
