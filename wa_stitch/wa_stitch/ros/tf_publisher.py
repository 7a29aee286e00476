"""The rig on /tf_static. It only adds to the robot's own tree, and gives no frame a second parent."""

import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import TransformStamped
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from wa_rectify import InputError
from wa_rectify.arrays import Array
from wa_rectify.io.frames.messages import rectified_from_optical
from wa_rectify.ros.node import LATCHED, LiveNode
from wa_rectify.ros.topic_source import TopicSource
from wa_rectify.ros.transforms import to_transform
from wa_stitch import Rig
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.frames import RIG_LINK, link_from_camera, pose_matrix
from wa_stitch.ros.tf_tree import TfTree

# How long to listen for the robot's own transforms, at the start and then once in each period.
_LISTEN_S, _LISTEN_PERIOD_S = 3.0, 60.0


class TfPublisher:
    def __init__(
        self, node: LiveNode, sources: Sequence[TopicSource], tree: TfTree, with_cameras: bool
    ) -> None:
        self._node, self._sources, self._tree = node, sources, tree
        self._out, self._lock = node.create_publisher(TFMessage, "/tf_static", LATCHED), threading.Lock()
        self._start_s = time.monotonic() if with_cameras else math.inf
        self._views: tuple[Rig, Mapping[str, str]] | None = None
        self._published: object = None
        self._placed: object = None
        self._camera_links: list[TransformStamped] = []
        self._every_camera_link: list[TransformStamped] = []
        tree.is_ours = self._every_camera_link.__contains__
        tree.follow_moving_frames_while(self._is_listening)
        for source in sources if with_cameras else sources[:1]:
            source.read_first_frame()

    def publish(self, rig: Rig, frame_ids: Mapping[str, str]) -> None:
        """`frame_ids` are those of the views, by name."""
        self._views = rig, frame_ids
        self.refresh()

    def refresh(self) -> None:
        """A camera's frame is known only once an image has come, and the robot may give it a parent later."""
        with self._lock:
            if self._views is None:
                return
            rig, parents = self._views[0], self._camera_parents()
            if self._placed != (rig.cameras, parents):
                self._placed, self._camera_links = (rig.cameras, parents), list(self._place(rig, parents))
                self._every_camera_link += self._camera_links
            first = self._sources[0]
            if self._published != (state := (rig, parents, first.frame_id, first.rectified_info is None)):
                if links := [*self._view_links(*self._views), *self._camera_links]:
                    self._out.publish(TFMessage(transforms=links))
                self._published = state

    def _is_listening(self) -> bool:
        elapsed_s = time.monotonic() - self._start_s
        is_open = elapsed_s < _LISTEN_S or bool(self._camera_links)
        return is_open and elapsed_s >= 0 and elapsed_s % _LISTEN_PERIOD_S < _LISTEN_S

    def _camera_parents(self) -> dict[TopicSource, TopicSource | None]:
        """Each camera with no parent hangs from one in the robot's tree, or else from the rig's link."""
        if time.monotonic() - self._start_s < _LISTEN_S:
            return {}
        frames = [source.frame_id.lstrip("/") for source in self._sources]
        # Cameras whose drivers share a frame_id cannot be told apart.
        named = {
            own: frame
            for own, frame in zip(self._sources, frames, strict=True)
            if frame and frames.count(frame) == 1
        }
        anchor = next((own for own, frame in named.items() if self._tree.root_of(frame) not in frames), None)
        return {own: anchor for own, frame in named.items() if self._tree.root_of(frame) == frame}

    def _place(
        self, rig: Rig, parents: Mapping[TopicSource, TopicSource | None]
    ) -> Iterator[TransformStamped]:
        for source, anchor in parents.items():
            pose = link_from_camera(_camera(rig, source))
            if anchor:
                parent, pose = anchor.frame_id, np.linalg.inv(link_from_camera(_camera(rig, anchor))) @ pose
            else:
                parent = f"{self._node.get_namespace()}/{RIG_LINK}".lstrip("/")
            yield self._link(parent, source.frame_id, pose)

    def _view_links(self, rig: Rig, frame_ids: Mapping[str, str]) -> Iterator[TransformStamped]:
        parent, camera = self._sources[0].frame_id, _camera(rig, self._sources[0])
        camera_from_rig = np.linalg.inv(pose_matrix(camera.rig_from_camera, camera.position_m))
        for name, frame_id in frame_ids.items():
            # The renderer reports a view that cannot be framed.
            with suppress(InputError):
                if parent not in ("", frame_id):
                    canvas = rig.canvas_of(name)
                    yield self._link(
                        parent,
                        frame_id,
                        camera_from_rig @ pose_matrix(canvas.rig_from_view, canvas.position_m),
                    )

    def _link(self, parent: str, child: str, pose: Array) -> TransformStamped:
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=parent)
        return to_transform(header, child, pose[:3, :3], pose[:3, 3])


def _camera(rig: Rig, source: TopicSource) -> Camera:
    """Turned to the frame_id of its images, which rectified ones are turned from by R."""
    camera = next(camera for camera in rig.cameras if camera.name == source.name)
    if source.rectified_info is None:
        return camera
    return replace(
        camera, rig_from_camera=camera.rig_from_camera @ rectified_from_optical(source.rectified_info)
    )
