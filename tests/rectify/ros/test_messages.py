import sys
from itertools import count

import numpy as np
import pytest

from ros_images import to_message
from support.robot import Calibrate, CameraInfo, Header, Image
from wa_rectify import InputError, Lens, Refusal
from wa_rectify.io.frames.messages import to_bgr, to_lens
from wa_rectify.ros.lenses import to_camera_info
from wa_rectify.ros.topic_health import missing_share


def test_a_picture_goes_into_a_message_and_out_with_no_work_for_each_element(monkeypatch):
    # Humble always checks each element of a field that is given as bytes. Jazzy does so on request.
    monkeypatch.setattr(sys.modules[Image.__module__], "ros_python_check_fields", "1", raising=False)
    picture, calls = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8), count()
    sys.setprofile(lambda *_: next(calls))
    try:
        message = to_message(picture, Header())
        found = to_bgr(message)
    finally:
        sys.setprofile(None)
    assert next(calls) < 2000
    assert (found == picture).all() and np.shares_memory(found, np.frombuffer(message.data, np.uint8))


def test_camera_info_carries_a_lens():
    fisheye = Lens(640, 480, "equidistant", 300.0, 301.0, 320.0, 240.0)
    info = to_camera_info(fisheye, Header())
    assert list(info.k) == [300, 0, 320, 0, 301, 240, 0, 0, 1]
    assert to_lens(info) == fisheye
    assert to_lens(CameraInfo(width=640, height=480)) is None

    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 100, 40, 320, 240
    assert to_lens(info) == Lens(320, 240, "equidistant", 300, 301, 220, 200)
    info.distortion_model = "mirror_ball"
    with pytest.raises(InputError, match=r"left/camera_info.*mirror_ball"):
        to_lens(info, "left/camera_info")


def test_every_refusal_has_its_code_in_the_service():
    assert [getattr(Calibrate.Response, refusal.name) for refusal in Refusal] == [r.value for r in Refusal]


def test_lost_frames_are_told_from_jitter():
    random = np.random.default_rng(0)
    stamps_ns = (np.arange(120) + random.uniform(-0.15, 0.15, 120)) * 33e6
    assert missing_share(stamps_ns) == 0
    assert missing_share(stamps_ns[np.arange(120) % 4 > 0]) == pytest.approx(0.25, abs=0.03)
    assert missing_share(stamps_ns[random.random(120) < 0.2]) > 0.5
    assert missing_share([0] * 60) == 0
