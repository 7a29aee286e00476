"""The stream node: a view to an RTMP, RTSP or SRT server, and into files."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from std_srvs.srv import Trigger

from wa_rectify.io.sinks.microphone import NO_CAMERAS, Cameras
from wa_rectify.io.sinks.outputs import OUTPUT_SETTINGS, LiveOutputs, OutputName
from wa_rectify.io.sources.source import Source
from wa_rectify.options.video import OutputOptions
from wa_rectify.ros.node import LiveNode
from wa_rectify.ros.topic_source import TopicSource
from wa_stitch.options.nodes import SourceOptions, StitchNodeOptions
from wa_stitch.options.views import OutputViews
from wa_stitch.rig.store import rig_path
from wa_stitch.ros.topics import image_topic
from wa_stitch.views.view import PANORAMA


class StreamNode(LiveNode):
    """Composed, it is given the pipeline's own views, by name, and its cameras for their sound."""

    def __init__(
        self,
        name: str = "stream",
        view: Callable[[str], Source] | None = None,
        cameras: Cameras = NO_CAMERAS,
        **parameters: Any,
    ) -> None:
        super().__init__(name, **parameters)
        view = view or cache(lambda name: TopicSource(self, name, image_topic(name)))
        shown = self.declare(OutputViews)
        streamed, recorded = view(shown.stream_view or PANORAMA), view(shown.record_view or PANORAMA)
        rig = self.read(StitchNodeOptions).rig or self.read(SourceOptions).default_rig()
        self._outputs = LiveOutputs(
            self.runtime,
            streamed,
            self.declare(OutputOptions),
            recorded,
            cameras,
            rig_path(rig, self.get_namespace()),
        )
        for output in OUTPUT_SETTINGS:
            self.create_service(Trigger, f"start_{output}", partial(self._switch, output, True))
            self.create_service(Trigger, f"stop_{output}", partial(self._switch, output, False))

    def _switch(self, output: OutputName, on: bool, _request: object, _response: object) -> Trigger.Response:
        status = self._outputs.switch(output, on)
        self.publish_diagnostics()
        return Trigger.Response(success=status.level == "ok", message=status.message)
