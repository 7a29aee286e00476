"""What ROS's camera messages hold. No ROS import, so that they may come from a topic or from a bag."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from wa_rectify.arrays import Image, check_size
from wa_rectify.errors import InputError
from wa_rectify.lens import Lens
from wa_rectify.media.still import decoded
from wa_rectify.yuv import Frame, Yuv, as_bgr

# Bytes a pixel, and the conversion to BGR. OpenCV names a Bayer pattern from its second row and column.
ENCODINGS = {
    "bgr8": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "mono8": (1, cv2.COLOR_GRAY2BGR),
    "uyvy": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2BGR),
}


@dataclass(frozen=True)
class LocalImage:
    """Stands in for an `Image` inside one process, where a decoder's frame can pass as it is."""

    header: Any
    frame: Frame

    @property
    def width(self) -> int:
        return self.frame.shape[1]

    @property
    def height(self) -> int:
        return self.frame.shape[0]


def to_bgr(message: Any, what: str = "The frame") -> Image:
    return as_bgr(to_frame(message, what))


def to_frame(message: Any, what: str = "The frame") -> Frame:
    """The picture in an `Image`. BGR, YUV and mono are views of the message's own bytes."""
    if isinstance(message, LocalImage):
        return message.frame
    if message.encoding not in ENCODINGS:
        raise InputError(
            f"{what} has the encoding {message.encoding!r}. Set the camera to one of: {', '.join(ENCODINGS)}."
        )
    channels, conversion = ENCODINGS[message.encoding]
    width, height, step = message.width, message.height, message.step
    check_size(width, height, what)
    if step < width * channels or len(message.data) < step * height or (channels == 2 and width % 2):
        raise InputError(
            f"{what} is corrupt: {len(message.data)} bytes in rows of {step} are not a "
            f"{width}×{height} {message.encoding} image. Check the camera's driver."
        )
    pixels: Image = np.ndarray((height, width, channels), np.uint8, message.data, 0, (step, channels, 1))
    if channels == 2:
        luma = int(conversion == cv2.COLOR_YUV2BGR_UYVY)
        return Yuv(pixels[..., luma], (pixels[:, ::2, 1 - luma], pixels[:, 1::2, 1 - luma]))
    if conversion == cv2.COLOR_GRAY2BGR:
        return Yuv(pixels[..., 0], is_full_range=True)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decompressed(message: Any, what: str = "The frame") -> Image:
    """The picture in a `CompressedImage`, whose format reads like "rgb8; jpeg compressed bgr8"."""
    encoding, _, stored = message.format.partition(";")
    is_mosaic = encoding.startswith("bayer") and encoding in ENCODINGS and "bgr" not in stored
    mode = cv2.IMREAD_GRAYSCALE if is_mosaic else cv2.IMREAD_COLOR
    image = decoded(bytes(message.data), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    if image is None:
        raise InputError(f"{what} is damaged, or its format {message.format!r} is not JPEG or PNG.")
    check_size(image.shape[1], image.shape[0], what)
    if is_mosaic or "compressed rgb" in stored:
        return cv2.cvtColor(image, ENCODINGS[encoding if is_mosaic else "rgb8"][1])
    return image


def to_lens(info: Any, what: str = "The camera_info") -> Lens | None:
    """The lens of the image that goes with a `CameraInfo`, or None for an uncalibrated camera."""
    if info is None or info.k[0] == 0:
        return None
    fx, _, cx, _, fy, cy, *_ = map(float, info.k)
    roi = info.roi
    width, height = roi.width or info.width, roi.height or info.height
    model: Any = info.distortion_model or "plumb_bob"
    try:
        return Lens(width, height, model, fx, fy, cx - roi.x_offset, cy - roi.y_offset, tuple(info.d))
    except InputError as error:
        raise InputError(f"{what} cannot be used. {error}") from None


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
