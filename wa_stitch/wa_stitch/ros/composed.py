"""All the nodes in one process, where frames pass by reference."""

from collections.abc import Iterator

from wa_rectify.ros.node import LiveNode, run
from wa_rectify.ros.rectify_node import RectifyNode
from wa_stitch.ros.camera_node import CameraNode
from wa_stitch.ros.settings import Composition
from wa_stitch.ros.stitch_node import StitchNode


def composed_nodes() -> Iterator[LiveNode]:
    stitch = StitchNode(composed=True)
    yield stitch
    sources = dict(zip(stitch.raw, stitch.declare(Composition).sources, strict=False))
    for camera, raw in stitch.raw.items():
        yield RectifyNode(f"{camera}_rectify", raw, camera=camera)
        if source := sources.get(camera):
            yield CameraNode(f"{camera}_camera", raw.images, camera=camera, source=source)


def main() -> None:
    run(composed_nodes)
