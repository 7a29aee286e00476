"""The camera node: streams, devices, recordings or the demo scene, as each camera's `image_raw`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tf2_msgs.msg import TFMessage

from wa_rectify import InputError
from wa_rectify.io.sources.opening import open_sources
from wa_rectify.io.sources.source import Source
from wa_rectify.options.video import DecoderOptions
from wa_rectify.ros.node import LATCHED, LiveNode
from wa_rectify.ros.publishers import ImagePublisher, publish_camera_info, to_header
from wa_rectify.ros.topic_source import TopicSource
from wa_rectify.ros.transforms import to_transform
from wa_stitch.options.nodes import DEMO, DEMO_VEHICLE, DemoOptions, SourceOptions
from wa_stitch.rig.frames import RIG_FROM_ROBOT


class CameraNode(LiveNode):
    """Composed, it hands its frames straight to the `local` sources, and publishes them only for others."""

    def __init__(self, name: str = "camera", local: Sequence[TopicSource] = (), **parameters: Any) -> None:
        super().__init__(name, **parameters)
        options, demo = self.declare(SourceOptions), self.declare(DemoOptions)
        addresses = {
            camera: text for camera, text in zip(options.cameras, options.sources, strict=False) if text
        }
        if not addresses:
            raise InputError(
                "The camera node has nothing to read. Give -p cameras:=[left] -p sources:=[SOURCE]."
            )
        real = {camera: text for camera, text in addresses.items() if text not in (DEMO, DEMO_VEHICLE)}
        sources = open_sources(self.runtime, real, self.declare(DecoderOptions))
        if drawn := [camera for camera, text in addresses.items() if text == DEMO]:
            from wa_stitch.demo.source import demo_sources

            sources += demo_sources(self.runtime, drawn, options.cameras, demo)
        if driven := [camera for camera, text in addresses.items() if text == DEMO_VEHICLE]:
            sources += self._drive_demo_vehicle(driven, demo)
        relays = {source.name: source for source in local}
        for source in sources:
            header = partial(to_header, self.optical_frame(source.name))
            if source.lens():
                publish_camera_info(self, f"{source.name}/camera_info", source, header)
            ImagePublisher(self, f"{source.name}/image_raw", source, header)
            if source.name in relays:
                relays[source.name].relay(source)
            else:
                source.report_to(self.runtime.health)

    def _drive_demo_vehicle(self, names: Sequence[str], options: DemoOptions) -> list[Source]:
        """As a real robot does, it gives its lenses on camera_info and its cameras' poses in TF."""
        from wa_stitch.demo.source import vehicle_sources

        sources, cameras = vehicle_sources(self.runtime, names, options)
        base = to_header("base_link", self.get_clock().now().nanoseconds)
        links = [
            to_transform(
                base,
                self.optical_frame(own.name),
                RIG_FROM_ROBOT.T @ own.world_from_camera,
                RIG_FROM_ROBOT.T @ own.position_m,
            )
            for own in cameras
        ]
        self.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=links))
        return sources
