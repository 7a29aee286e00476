"""Plain rclpy nodes on cv2.remap, to compare with: plain_nodes.py RIG ROLE.

A camera's name as the role rectifies it, and `stitch` stitches those corrected images. `direct` is one node
that stitches the raw images. Messages are filled as cv_bridge fills them.
"""

from __future__ import annotations

import contextlib
import sys
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image as ImageMessage

from by_opencv import OpenCvStitcher, rectifying_maps
from wa_rectify import Correction, Rectifier
from wa_rectify.arrays import Image
from wa_rectify.io.frames.messages import to_bgr
from wa_stitch import Rig


def message_of(image: Image, like: ImageMessage) -> ImageMessage:
    height, width = image.shape[:2]
    message = ImageMessage(header=like.header, height=height, width=width, encoding="bgr8", step=3 * width)
    message.data.frombytes(image.tobytes())
    return message


def rectify(node: Node, name: str, rectifier: Rectifier) -> None:
    maps, publisher = rectifying_maps(rectifier), node.create_publisher(ImageMessage, f"{name}/image_rect", 2)

    def correct(raw: ImageMessage) -> None:
        publisher.publish(message_of(cv2.remap(to_bgr(raw), *maps, cv2.INTER_LINEAR), raw))

    node.create_subscription(ImageMessage, f"{name}/image_raw", correct, 2)


def stitch(node: Node, rig: Rig, topic: str) -> None:
    stitcher, publisher = OpenCvStitcher(rig), node.create_publisher(ImageMessage, "panorama", 2)
    out, newest = np.zeros((*rig.canvas.size[::-1], 3), np.uint8), {}

    def receive(camera: int, message: ImageMessage) -> None:
        newest[camera] = to_bgr(message)
        if len(newest) == len(rig.cameras):
            stitcher([newest.pop(index) for index in sorted(newest)], out)
            publisher.publish(message_of(out, message))

    for index, camera in enumerate(rig.cameras):
        node.create_subscription(ImageMessage, f"{camera.name}/{topic}", partial(receive, index), 2)


def main(path: str, role: str) -> None:
    rig = Rig.load(path)
    rectifiers = {camera.name: Rectifier(camera.lens, Correction(keep="all")) for camera in rig.cameras}
    rclpy.init()
    node = Node(f"plain_{role}")
    if role in rectifiers:
        rectify(node, role, rectifiers[role])
    elif role == "direct":
        stitch(node, rig, "image_raw")
    else:
        cameras = tuple(replace(camera, lens=rectifiers[camera.name].corrected) for camera in rig.cameras)
        stitch(node, replace(rig, cameras=cameras), "image_rect")
    # Ctrl-C while a message is being taken gives a RuntimeError.
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException, RuntimeError):
        rclpy.spin(node)


if __name__ == "__main__":
    main(*sys.argv[1:])
