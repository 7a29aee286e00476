"""The stitch node: cameras in, /panorama out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from wa_interfaces.msg import PanoramaGeometry

from wa_rectify import InputError, Lens
from wa_rectify.arrays import Image
from wa_rectify.ros.camera_feed import CameraFeed
from wa_rectify.ros.images import ImagePublisher, stamp_ns, to_bgr
from wa_rectify.ros.node import LATCHED, LiveNode, run
from wa_stitch import Rig, Stitcher, View
from wa_stitch.ros.calibrator import Calibrator
from wa_stitch.ros.frame_sets import FrameSets
from wa_stitch.ros.geometry import to_geometry
from wa_stitch.ros.settings import StitchSettings


class StitchNode(LiveNode):
    """Composed, it draws straight from the raw frames. Alone, it draws from the rectify nodes' images."""

    def __init__(self, name: str = "stitch", *, composed: bool = False, **parameters: Any) -> None:
        super().__init__(name, **parameters)
        self._settings = settings = self.declare(StitchSettings)
        view = self.declare(View, with_defaults=False)
        self._is_composed = composed
        self._rig: Rig | None = None
        self._stitcher: tuple[Rig, list[Lens], Stitcher] | None = None

        self._panorama_out = ImagePublisher(self, "panorama")
        self._geometry_out = self.create_publisher(PanoramaGeometry, "panorama/geometry", LATCHED)
        self._lenses_out = {
            camera: self.create_publisher(CameraInfo, f"{camera}/rig_lens", LATCHED)
            for camera in settings.cameras
        }

        self.raw = {camera: CameraFeed(self, f"{camera}/image_raw") for camera in settings.cameras}
        self._inputs = self.raw if composed else {camera: self._corrected_feed(camera) for camera in self.raw}
        self._sets = FrameSets(list(self._inputs.values()), settings.timeout_s, self._is_drawing)
        worker = self.start_worker("panorama", self._draw_newest)
        for feed in self._inputs.values():
            feed.images.listen(lambda _: worker.wake())
        self.on_tick(worker.wake)
        Calibrator(self, settings, view, self.raw, on_rig=self._use)

    def _corrected_feed(self, camera: str) -> CameraFeed:
        feed = CameraFeed(self, f"{camera}/rect/image_rect")
        feed.infos.want_while(self._is_drawing)
        return feed

    def _is_drawing(self) -> bool:
        return self._rig is not None and self._panorama_out.has_listeners()

    def _use(self, rig: Rig) -> None:
        geometry = to_geometry(rig, self._header([]))
        for camera in geometry.cameras:
            self._lenses_out[camera.name].publish(camera.lens)
        self._geometry_out.publish(geometry)
        self._rig = rig

    def _draw_newest(self) -> None:
        rig, newest = self._rig, self._sets.take()
        if rig is None:
            return
        if self._stitcher is None:
            # Loads the kernel, or compiles it, while the cameras are still being discovered.
            self._stitcher_for(rig, [camera.lens for camera in rig.cameras])([None] * len(rig.cameras))
        if not self._is_drawing():
            self.health.ok("panorama", "The panorama is ready, and is drawn while someone subscribes.")
        elif newest is not None:
            self._draw(rig, dict(zip(self._inputs, newest, strict=True)))

    def _draw(self, rig: Rig, messages: dict[str, ImageMessage | None]) -> None:
        frames: list[Image | None] = [None] * len(rig.cameras)
        lenses = [camera.lens for camera in rig.cameras]
        faults = []
        for index, camera in enumerate(rig.cameras):
            feed, message = self._inputs[camera.name], messages[camera.name]
            if message is None:
                faults.append(f"{camera.name} is silent, so its part of the panorama is black.")
                continue
            what, size = f"The frame on {feed.images.name}", (message.width, message.height)
            try:
                frame = to_bgr(message, what)
                lens = camera.lens.for_frame(*size, what) if self._is_composed else feed.lens()
            except InputError as error:
                faults.append(str(error))
                continue
            if lens is None or lens.size != size:
                # For a moment after a calibration, a corrected image and its lens may be out of step.
                self.health.warn(
                    "panorama", f"Waiting for {feed.infos.name} to describe the image beside it."
                )
                return
            frames[index], lenses[index] = frame, lens

        self._stitcher_for(rig, lenses)(frames, out=self._panorama_out.canvas(rig.canvas.size))
        self._panorama_out.publish_canvas(self._header(filter(None, messages.values())))
        if faults:
            self.health.error("panorama", " ".join(faults))
        else:
            self.health.ok("panorama", "Publishing the panorama at {}x{}.".format(*rig.canvas.size))

    def _stitcher_for(self, rig: Rig, lenses: list[Lens]) -> Stitcher:
        if self._stitcher is None or self._stitcher[0] is not rig or self._stitcher[1] != lenses:
            self._stitcher = rig, lenses, Stitcher(rig, device=self._settings.device, lenses=lenses)
        return self._stitcher[2]

    def _header(self, messages: Iterable[ImageMessage]) -> Header:
        """Bears the oldest stamp of `messages`, or the present if none has one."""
        oldest = min(filter(stamp_ns, messages), key=stamp_ns, default=None)
        stamp = oldest.header.stamp if oldest else self.get_clock().now().to_msg()
        return Header(stamp=stamp, frame_id=self._settings.frame_id)


def main() -> None:
    run(lambda: [StitchNode()])
