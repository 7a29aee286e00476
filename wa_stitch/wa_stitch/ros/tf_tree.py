"""The robot's own TF tree, and the cameras' poses in it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from wa_rectify import InputError
from wa_rectify.arrays import Array
from wa_rectify.io.frames.messages import rectified_from_optical, stereo_position_m
from wa_rectify.io.sources.source import Condition
from wa_rectify.ros.node import LiveNode
from wa_rectify.ros.subscription import LazySubscription
from wa_rectify.ros.transforms import from_quaternion
from wa_stitch.rig.frames import RIG_FROM_ROBOT, pose_matrix
from wa_stitch.rig.hints import pose_hint

_FOOTPRINT = "base_footprint"
# A base frame that is nearer than this below a camera is on its mount, and not on the ground.
_MIN_HEIGHT_M = 0.1


class TfTree:
    """Cameras do not move on their rig, so the newest transforms serve, and no tf2 buffer is needed."""

    def __init__(self, node: LiveNode) -> None:
        self.is_ours: Callable[[TransformStamped], bool] = lambda _: False
        self._by_child: dict[str, TransformStamped] = {}
        self._conditions: list[Condition] = []
        every_static = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(TFMessage, "/tf_static", self._keep, every_static)
        LazySubscription(node, TFMessage, "/tf", lambda: any(own() for own in self._conditions), self._keep)

    def follow_moving_frames_while(self, needed: Condition) -> None:
        """/tf is too busy to read all the time."""
        self._conditions.append(needed)

    def root_of(self, frame: str) -> str:
        return self._to_root(frame)[0]

    def hints(
        self,
        frames: Sequence[str],
        base_frame: str,
        ground_frame: str,
        rectified: Sequence[CameraInfo | None] = (),
    ) -> list[dict[str, Any]]:
        """The poses of the cameras' images, and their heights if `ground_frame` gives them.

        `rectified` has the camera_info of each camera whose images are rectified.
        """
        poses = [
            RIG_FROM_ROBOT @ self.pose(base_frame, frame, "the frame_id of a camera's images")[:3] @ step
            for frame, step in zip(frames, frame_from_images(frames, rectified), strict=True)
        ]
        hints = list(map(pose_hint, poses))
        if ground_frame == "none":
            return hints
        is_guess = ground_frame == "auto"
        if is_guess:
            footprint = "/".join([*base_frame.split("/")[:-1], _FOOTPRINT])
            ground_frame = footprint if self.root_of(footprint) == self.root_of(base_frame) else base_frame
        ground_m = -self.pose(base_frame, ground_frame, "the ground_frame")[2, 3]
        heights_m = [float(ground_m - pose[1, 3]) for pose in poses]
        if is_guess and min(heights_m) < _MIN_HEIGHT_M:
            return hints
        return [hint | {"height_m": height_m} for hint, height_m in zip(hints, heights_m, strict=True)]

    def pose(self, base_frame: str, frame: str, what: str) -> Array:
        """`what` says what the frame is, for the error if TF does not join the two."""
        (root, root_from_frame), (base_root, root_from_base) = map(self._to_root, (frame, base_frame))
        if root != base_root:
            raise InputError(
                f"TF does not join {base_frame} to {frame!r}, {what}. "
                f"It has {', '.join(sorted(self._by_child)[:20]) or 'no frames'}. "
                "Check base_frame and the driver."
            )
        return np.linalg.inv(root_from_base) @ root_from_frame

    def _keep(self, message: TFMessage) -> None:
        self._by_child = self._by_child | {
            link.child_frame_id.lstrip("/"): link for link in message.transforms if not self.is_ours(link)
        }

    def _to_root(self, frame: str) -> tuple[str, Array]:
        frame, root_from_frame, links = frame.lstrip("/"), np.eye(4), self._by_child.copy()
        while link := links.pop(frame, None):
            shift = link.transform.translation
            step = pose_matrix(from_quaternion(link.transform.rotation), [shift.x, shift.y, shift.z])
            frame, root_from_frame = link.header.frame_id.lstrip("/"), step @ root_from_frame
        return frame, root_from_frame


def frame_from_images(frames: Sequence[str], rectified: Sequence[CameraInfo | None]) -> list[Array]:
    """Where each camera's images are seen from, in their TF frame. Rectifying turns them by R.

    A stereo pair may share its first camera's frame. Then that camera's R holds for both, and P's last column
    gives the baseline. With a frame for each camera, TF has the baseline already.
    """
    cameras = list(zip(frames, rectified or [None] * len(frames), strict=True))
    poses = []
    for frame, info in cameras:
        sharing = [own for own_frame, own in cameras if own_frame == frame and own is not None]
        if info is None:
            poses.append(np.eye(4))
            continue
        first = next((own for own in sharing if not stereo_position_m(own).any()), info)
        rotation = rectified_from_optical(first).T
        poses.append(pose_matrix(rotation, rotation @ (stereo_position_m(info) - stereo_position_m(first))))
    return poses
