"""What ROS's camera messages hold. No ROS import, so that they may come from a topic or from a bag."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import cv2
import numpy as np

from wa_rectify.arrays import Array, Image, rescale
from wa_rectify.camera.formats.models import Intrinsics, model_named
from wa_rectify.camera.lens import Lens
from wa_rectify.errors import InputError
from wa_rectify.io.files.image_file import decoded
from wa_rectify.io.frames.pixel_formats import PIXEL_FORMATS, planes
from wa_rectify.io.frames.yuv import Frame, as_bgr

OUR_PICTURES = re.compile(r"/panorama(/|$)|/rect/image_rect|/views/\w+/(image|mask)(/|$)|/view/image(/|$)")
"""The topics that our nodes draw, which are no camera's."""
# As in image_rect_color, RealSense's image_rect_raw and ZED's color/rect/image.
_RECTIFIED = re.compile(
    r"(^|[/_])(rect|rectified|undistorted)(_\w*)?$|(^|/)(rect|rectified|undistorted)/\w+$"
)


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
    """The lens of the images on `image_topic`, from their `CameraInfo`, or None for an uncalibrated camera.

    By REP 104 the calibration is of the whole sensor, which is cut to `roi` and then binned.
    """
    if info is None:
        return None
    matrix, model, coefficients = np.reshape(info.k, (3, 3)), info.distortion_model, tuple(map(float, info.d))
    if is_rectified(image_topic):
        projection = np.reshape(info.p, (3, 4))[:, :3]
        # image_proc passes a fisheye with no coefficients through unchanged, and ours can stay a fisheye.
        is_ideal_fisheye = model == "equidistant" and not any(coefficients) and (projection == matrix).all()
        matrix = projection if _is_calibrated(projection) else matrix
        model, coefficients = model if is_ideal_fisheye else "", ()
    if not _is_calibrated(matrix):
        return None
    roi, binning = info.roi, np.array([info.binning_x or 1, info.binning_y or 1])
    width, height = ([roi.width or info.width, roi.height or info.height] // binning).tolist()
    centre = matrix[:2, 2] - [roi.x_offset, roi.y_offset]
    centre = rescale(centre, 1 / binning) if binning.max() > 1 else centre
    rows = np.column_stack([matrix[:2, :2] / binning[:, None], centre])
    try:
        return _lens((width, height), (*rows.ravel().tolist(), 0, 0, 1), model, coefficients)
    except InputError as error:
        raise InputError(f"{what} cannot be used. {error}") from None


@lru_cache(64)
def _lens(size: tuple[int, int], matrix: tuple[float, ...], model: str, numbers: tuple[float, ...]) -> Lens:
    """Cached, since the message comes with every frame, and a fit takes longer than a frame lasts."""
    return Intrinsics(size, matrix, model_named(model or "plumb_bob"), numbers).lens()


def _is_calibrated(matrix: Array) -> bool:
    """Zeros and an identity matrix are the two common ways to say that there is no calibration."""
    return matrix[0, 0] not in (0, 1)


def is_rectified(image_topic: str) -> bool:
    """Only the topic's name tells: one `CameraInfo` serves a camera's raw and rectified images."""
    return bool(_RECTIFIED.search(image_topic.removesuffix("/compressed").lower()))


def rectified_from_optical(info: Any) -> Array:
    """A `CameraInfo`'s R. Some drivers leave it as zeros."""
    rotation = np.reshape(info.r, (3, 3))
    is_rotation = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) and np.linalg.det(rotation) > 0
    return rotation if is_rotation else np.eye(3)


def stereo_position_m(info: Any) -> Array:
    """Where P puts a stereo pair's second camera, in the first one's rectified frame."""
    projection = np.reshape(info.p, (3, 4))
    if not (projection.diagonal()[:2] > 0).all():
        return np.zeros(3)
    return np.append(-projection[:2, 3] / projection.diagonal()[:2], 0)


def info_topic(image_topic: str) -> str:
    """The `camera_info` beside an image topic or its compressed form, as image_transport pairs them."""
    namespace, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{namespace}{slash}camera_info"


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
