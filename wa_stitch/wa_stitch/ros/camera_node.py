"""The camera node: streams, devices, recordings or the demo scene, as each camera's `image_raw`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from tf2_msgs.msg import TFMessage

from wa_rectify import InputError
from wa_rectify.io.camera_address import CameraAddress
from wa_rectify.io.frames.messages import info_topic
from wa_rectify.io.sources.opening import open_sources
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.io.sources.shared_input import shared_among
from wa_rectify.io.sources.source import Source
from wa_rectify.options.inputs import InputOptions
from wa_rectify.options.video import DecoderOptions, TimingOptions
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
        texts = options.sources * len(options.cameras) if options.is_shared else options.sources
        addresses = {camera: text for camera, text in zip(options.cameras, texts, strict=False) if text}
        if not addresses:
            raise InputError(
                "The camera node has nothing to read. Give -p cameras:=[left] -p sources:=[SOURCE]."
            )
        real = {camera: text for camera, text in addresses.items() if text not in (DEMO, DEMO_VEHICLE)}
        sources = self._open(real, options.is_shared)
        if drawn := [camera for camera, text in addresses.items() if text == DEMO]:
            from wa_stitch.demo.source import demo_sources

            sources += demo_sources(self.runtime, drawn, options.cameras, demo)
        if driven := [camera for camera, text in addresses.items() if text == DEMO_VEHICLE]:
            sources += self._drive_demo_vehicle(driven, demo)
        relays = {source.name: source for source in local}
        for source in sources:
            header = partial(to_header, self.optical_frame(source.name))
            image_topic = f"{source.name}/image_raw"
            if source.lens() or source.name in self._with_driver_lens:
                publish_camera_info(self, info_topic(self.resolve_topic_name(image_topic)), source, header)
            ImagePublisher(self, image_topic, source, header)
            if source.name in relays:
                relays[source.name].relay(source)
            else:
                source.report_to(self.runtime.health)

    def _open(self, texts: Mapping[str, str], is_shared: bool) -> list[Source]:
        chosen, offsets_s = self.declare(InputOptions), self.read(TimingOptions).time_offsets_s
        addresses = {name: CameraAddress.typed(text) for name, text in texts.items()}
        if is_shared:
            addresses = shared_among(list(addresses), next(iter(addresses.values())), chosen.split)
        elif chosen.split:
            raise InputError("split is for one source that holds all the cameras. Give it as source:=.")
        self._with_driver_lens = {
            name for name, own in addresses.items() if own.is_topic and not own.cutout.cell
        }

        def open_recordings(recorded: list[CameraAddress]) -> Recordings:
            # Offsets that were given are applied by the stitch node.
            recordings = Recordings(recorded, start_s=chosen.start_s, lined_up=not any(offsets_s))
            for note in recordings.notes:
                self.get_logger().info(note)
            return recordings

        def open_topic(name: str, topic: str) -> Source:
            if self.resolve_topic_name(topic) in (
                self.resolve_topic_name(f"{own}/image_raw") for own in texts
            ):
                raise InputError(f"The camera node would read and publish {topic}. Rename its camera.")
            return TopicSource(self, name, topic)

        return open_sources(
            self.runtime, addresses, self.declare(DecoderOptions), open_recordings, open_topic
        )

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
