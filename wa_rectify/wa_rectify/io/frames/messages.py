"""What ROS's camera messages hold. No ROS import, so that they may come from a topic or from a bag."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np

from wa_rectify.arrays import Image, rescale
from wa_rectify.camera.lens import Lens
from wa_rectify.errors import InputError
from wa_rectify.io.files.image_file import decoded
from wa_rectify.io.frames.pixel_formats import PIXEL_FORMATS, planes
from wa_rectify.io.frames.yuv import Frame, as_bgr

OUR_PICTURES = re.compile(r"/panorama(/|$)|/rect/image_rect|/views/\w+/(image|mask)(/|$)|/view/image(/|$)")
"""The topics that our nodes draw, which are no camera's."""


def to_bgr(message: Any, what: str = "The frame") -> Image:
    return as_bgr(to_frame(message, what))


def to_frame(message: Any, what: str = "The frame") -> Frame:
    """The picture in an `Image`. BGR, YUV and mono are views of the message's own bytes."""
    return deferred_frame(message, what)()


def deferred_frame(message: Any, what: str) -> Callable[[], Frame]:
    """Checks an `Image` now, and leaves any conversion until the frame is used."""
    views = planes(message, what)
    return partial(PIXEL_FORMATS[message.encoding].assemble, *views)


def decompressed(message: Any, what: str = "The frame") -> Image:
    """The picture in a `CompressedImage`, whose format reads like "rgb8; jpeg compressed bgr8"."""
    encoding, _, stored = message.format.partition(";")
    is_mosaic = encoding.startswith("bayer") and encoding in PIXEL_FORMATS and "bgr" not in stored
    mode = cv2.IMREAD_GRAYSCALE if is_mosaic else cv2.IMREAD_COLOR
    image = decoded(bytes(message.data), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    if image is None:
        raise InputError(f"{what} is damaged, or its format {message.format!r} is not JPEG or PNG.")
    if is_mosaic or "compressed rgb" in stored:
        return as_bgr(PIXEL_FORMATS[encoding if is_mosaic else "rgb8"].assemble(image))
    return image


def to_lens(info: Any, what: str = "The camera_info", image_topic: str = "") -> Lens | None:
    """The lens of the image that goes with a `CameraInfo`, or None for an uncalibrated camera.

    By REP 104 the calibration is of the whole sensor, which is cut to `roi` and then binned.
    """
    # An identity matrix is the other common way to say that there is no calibration.
    if info is None or info.k[0] in (0, 1):
        return None
    roi, binning = info.roi, np.array([info.binning_x or 1, info.binning_y or 1])
    width, height = ([roi.width or info.width, roi.height or info.height] // binning).tolist()
    matrix = np.reshape(info.k, (3, 3))
    fx, fy = (matrix.diagonal()[:2] / binning).tolist()
    centre = matrix[:2, 2] - [roi.x_offset, roi.y_offset]
    cx, cy = (rescale(centre, 1 / binning) if binning.max() > 1 else centre).tolist()
    model: Any = info.distortion_model or "plumb_bob"
    try:
        return Lens(width, height, model, fx, fy, cx, cy, tuple(info.d))
    except InputError as error:
        raise InputError(f"{what} cannot be used. {error}") from None


def info_topic(image_topic: str) -> str:
    """The `camera_info` beside an image topic or its compressed form, as image_transport pairs them."""
    namespace, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{namespace}{slash}camera_info"


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
