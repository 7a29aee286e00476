"""What the tests of live video share."""

import time

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from wa_rectify.io.camera_address import CameraAddress
from wa_rectify.io.sources.collector import FrameCollector
from wa_rectify.io.sources.opening import open_sources
from wa_rectify.options.video import DecoderOptions, TimingOptions
from wa_rectify.runtime.runtime import Runtime

TYPES = get_typestore(Stores.ROS2_HUMBLE)
EPOCH_S = 1_700_000_000


class LiveCameras:
    """One or two running sources, called left and right."""

    def __init__(self, *addresses, **decoding):
        runtime = Runtime(lambda status: None)
        named = dict(zip(["left", "right"], addresses, strict=False))
        self.sources, self.close = (
            open_sources(
                runtime,
                {name: CameraAddress.typed(text) for name, text in named.items()},
                DecoderOptions(**decoding),
            ),
            runtime.close,
        )
        self.first, self.status = (
            FrameCollector(runtime, self.sources, TimingOptions()).first,
            self.sources[0].status,
        )


def until(condition, patience_s=60):
    deadline_s = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "Gave up waiting."
        time.sleep(0.05)
    return result


def error_of(picture, expected):
    """Mean absolute difference in grey levels, without the row or column that an encoder adds."""
    if np.abs(np.subtract(picture.shape, expected.shape)).max() > 1:
        return np.inf
    return cv2.absdiff(picture[: len(expected), : expected.shape[1]], expected).mean()


def make(kind, *fields):
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def header(stamp_ns):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), "optical")


def raw(image, stamp_ns):
    height, width = image.shape[:2]
    return make(
        "sensor_msgs/Image", header(stamp_ns), height, width, "rgb8", 0, 3 * width, image[..., ::-1].ravel()
    )


def compressed(image, stamp_ns):
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 97])[1].ravel()
    return make("sensor_msgs/CompressedImage", header(stamp_ns), "rgb8; jpeg compressed bgr8", data)


def camera_info(lens, stamp_ns):
    roi = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = np.array(lens.distortion), lens.camera_matrix.ravel(), np.eye(3).ravel(), np.zeros(12)
    return make(
        "sensor_msgs/CameraInfo", header(stamp_ns), lens.height, lens.width, lens.model, *matrices, 0, 0, roi
    )


def write_bag(path, rows, storage="MCAP"):
    """A row is a topic, how to make its message, its content, and the seconds of its stamp and arrival."""
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        connections = {}
        for topic, maker, content, stamp_s, logged_s in sorted(rows, key=lambda row: row[4]):
            message = maker(content, 0 if stamp_s is None else EPOCH_S * 10**9 + round(stamp_s * 1e9))
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=TYPES)
            data = TYPES.serialize_cdr(message, message.__msgtype__)
            writer.write(connections[topic], EPOCH_S * 10**9 + round(logged_s * 1e9), data)
    return path
