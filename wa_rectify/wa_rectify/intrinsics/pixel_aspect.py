"""Pixels that are not square. A stream is stretched from its sensor's shape, which is 4:3 or 16:9."""

from collections.abc import Sequence

import cv2
import numpy as np

from wa_rectify.arrays import Image
from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.intrinsics.image_circle import find_stretch

_SENSOR_SHAPES = np.array([4 / 3, 16 / 9])
# As logs: a smaller stretch is left to the lens model, and the solver does not find a larger one unaided.
_MIN_STRETCH, _LARGE_STRETCH = 0.04, 0.35
_SHAPE_TOLERANCE = 0.03
_CIRCLE_SIDE = 512
# As a log. Glare in the lens barrel widens an ellipse by up to this much.
_CIRCLE_TOLERANCE = 0.05
# The sizes of ITU-R BT.601 video that sensors with square pixels do not have.
_BY_SIZE = {
    (720, 576): 12 / 11,
    (704, 576): 12 / 11,
    (704, 480): 10 / 11,
}


def usual_aspect(size: tuple[int, int]) -> float:
    """A pixel's width over its height, for a frame with no tag."""
    return _BY_SIZE.get(size, 1.0)


def aspect_by_circle(images: Sequence[Image]) -> float | None:
    """Of a fisheye whose image circle was stretched to an ellipse."""
    height, width = images[0].shape[:2]
    step = max(1, max(width, height) // _CIRCLE_SIDE)
    greys = [cv2.cvtColor(image[::step, ::step], cv2.COLOR_BGR2GRAY) for image in images]
    if not (aspect := find_stretch(np.max(greys, axis=0))):
        return None
    # Each lens of a 360° camera has a square picture, or one that is half of 16:9.
    exact = np.r_[1, 8 / 9, _SENSOR_SHAPES] * height / width
    nearest = float(exact[np.abs(np.log(exact / aspect)).argmin()])
    return nearest if abs(np.log(nearest / aspect)) < _CIRCLE_TOLERANCE else round(aspect, 2)


def is_stretched(lens: ParametricLens) -> bool:
    return bool(abs(np.log(lens.pixel_aspect)) > _MIN_STRETCH)


def has_sensor_shape(lens: ParametricLens) -> bool:
    """Whether its image has a sensor's shape, on either side, once the pixels are square."""
    log_shape = abs(np.log(lens.pixel_aspect * lens.width / lens.height))
    return bool(np.abs(log_shape - np.log(_SENSOR_SHAPES)).min() < _SHAPE_TOLERANCE)


def likely_aspects(lens: ParametricLens) -> list[float]:
    """Where to start the search. A frame of an odd shape may have half its columns or rows."""
    aspects = [] if has_sensor_shape(lens) else (_SENSOR_SHAPES * lens.height / lens.width).tolist()
    return [1.0, *(aspect for aspect in aspects if abs(np.log(aspect)) > _LARGE_STRETCH)]
