"""The camera node: a source of frames, as `image_raw`."""

from __future__ import annotations

import time
from typing import Any

from rclpy.time import Time
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from wa_rectify import InputError
from wa_rectify.arrays import Image
from wa_rectify.ros.feed import Feed
from wa_rectify.ros.images import QUEUE_DEPTH, to_message
from wa_rectify.ros.node import LiveNode, run
from wa_rectify.ros.settings import WhichCamera
from wa_stitch.demo import DemoRig
from wa_stitch.ros.settings import DemoSettings, Source

_DEMO_LOOP_S = 3600


class DemoSource:
    """One camera of the demo scene. Its shutter follows the wall clock, so separate processes agree."""

    def __init__(self, camera: str, settings: DemoSettings) -> None:
        names, size = settings.demo_cameras, (settings.demo_width, settings.demo_width * 3 // 4)
        self._rig = DemoRig(size, count=len(names), yaw_deg=360 / len(names) if len(names) > 3 else None)
        if camera not in names:
            raise InputError(f"The demo scene has no camera {camera!r}. Use {' or '.join(names)}.")
        self._index = names.index(camera)
        self._period_ns = round(1e9 / settings.demo_rate_hz)
        # The first frame ever compiles the renderer, which a running node would take for a dead camera.
        self._rig.frame(self._index)

    def read(self) -> tuple[Image, int]:
        """Waits for the next frame. Returns it with the wall time of its capture, in nanoseconds."""
        now_ns = time.time_ns()
        wait_ns = -now_ns % self._period_ns
        time.sleep(wait_ns / 1e9)
        captured_ns = now_ns + wait_ns
        return self._rig.frame(self._index, captured_ns / 1e9 % _DEMO_LOOP_S), captured_ns


class CameraNode(LiveNode):
    """Composed, it hands its frames straight to the `local` feed, and publishes them only for others."""

    def __init__(self, name: str = "camera", local: Feed | None = None, **parameters: Any) -> None:
        super().__init__(name, **parameters)
        self._camera = self.declare(WhichCamera).camera
        self.declare(Source)
        self._source = DemoSource(self._camera, self.declare(DemoSettings))
        self._publisher = self.create_publisher(ImageMessage, f"{self._camera}/image_raw", QUEUE_DEPTH)
        self._local = local
        if local:
            local.is_local = True
        self._worker = self.start_worker("source", self._pass_frame)
        self.on_tick(self._worker.wake)

    def _pass_frame(self) -> None:
        has_subscribers = self._publisher.get_subscription_count() > 0
        if not has_subscribers and not (self._local and self._local.is_wanted()):
            return
        image, captured_ns = self._source.read()
        stamp = Time(nanoseconds=captured_ns).to_msg()
        message = to_message(image, Header(stamp=stamp, frame_id=f"{self._camera}_optical_frame"))
        if self._local:
            self._local.deliver(message)
        if has_subscribers:
            self._publisher.publish(message)
        self.health.ok("source", f"Showing the demo scene as {self._camera}.")
        self._worker.wake()


def main() -> None:
    run(lambda: [CameraNode()])
