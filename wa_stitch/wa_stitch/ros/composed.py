"""All the nodes in one process, where frames pass by reference."""

from collections.abc import Iterator

from wa_rectify.options.video import OutputOptions, TimingOptions
from wa_rectify.ros.node import LiveNode
from wa_rectify.ros.rectify_node import RectifyNode
from wa_stitch.options.console import ConsoleOptions
from wa_stitch.options.nodes import SourceOptions
from wa_stitch.ros.stitch_node import StitchNode


def composed_nodes() -> Iterator[LiveNode]:
    """A node that is not needed is not even imported, since codecs and a web server take memory."""
    stitch = StitchNode(composed=True)
    yield stitch
    for source in stitch.sources:
        yield RectifyNode(f"{source.name}_rectify", source, camera=source.name)
    if (outputs := stitch.read(OutputOptions)).stream or outputs.record:
        from wa_rectify.io.sinks.microphone import Cameras
        from wa_stitch.ros.stream_node import StreamNode

        offsets_s = stitch.read(TimingOptions).offsets_s(len(stitch.sources))
        yield StreamNode(view=stitch.view, cameras=Cameras(stitch.sources, offsets_s))
    if stitch.read(ConsoleOptions).console:
        from wa_stitch.ros.console_node import ConsoleNode

        yield ConsoleNode(sources=stitch.sources, view=stitch.view, act=stitch.actions)
    if any(stitch.read(SourceOptions).sources):
        from wa_stitch.ros.camera_node import CameraNode

        yield CameraNode(local=stitch.sources)
