"""Finding a fisheye's image circle, and the field of view within it."""

from dataclasses import astuple

import cv2
import numpy as np
import pytest

from support.known import street
from wa_rectify import Lens
from wa_rectify.camera.lens import Uncertainty
from wa_rectify.intrinsics.field_of_view import estimate_message
from wa_rectify.intrinsics.image_circle import ImageCircle, find_image_circle

SIZE = 1024, 576


def lit_picture():
    return cv2.resize(street()[1][0], SIZE) // 2 + 100


def within(circle):
    return np.where(circle.outside(SIZE, 1)[..., None], 10, lit_picture()).astype(np.uint8)


def test_dark_corners_are_no_circle_if_the_picture_goes_on_between_them():
    circle = ImageCircle(490, 300, 500)
    grey = within(circle)[..., 1]
    assert astuple(find_image_circle(grey)) == pytest.approx(astuple(circle), abs=4)
    grey[150:430] = lit_picture()[150:430, :, 1]
    assert find_image_circle(grey) is None


def test_the_field_of_view_ends_at_the_image_circle():
    focal = 380 / np.radians(95)
    lens = Lens(*SIZE, "equidistant", focal, focal, 511.5, 287.5, uncertainty=Uncertainty(3, 1))
    assert estimate_message(lens, lit_picture()).endswith("256°×144°, give or take 3°.")
    circular = within(ImageCircle(lens.cx, lens.cy, 380))
    assert estimate_message(lens, circular).endswith("190°×144° within its image circle.")
