from array import array

import numpy as np
import pytest

from ros.harness import Calibrate, CameraInfo, Header, Image
from wa_rectify import InputError, Lens, Refusal
from wa_rectify.media.messages import ENCODINGS, to_bgr, to_lens
from wa_rectify.ros.camera_feed import missing_share
from wa_rectify.ros.lenses import to_camera_info

B, G, R = 40, 110, 220
# That colour in BT.601's video range.
Y, U, V = 132, 81, 181
TILES = {
    "bgr8": [[B, G, R]],
    "rgb8": [[R, G, B]],
    "bgra8": [[B, G, R, 255]],
    "rgba8": [[R, G, B, 255]],
    "mono8": [[G]],
    "uyvy": [[U, Y, V, Y]],
    "yuv422": [[U, Y, V, Y]],
    "yuyv": [[Y, U, Y, V]],
    "yuv422_yuy2": [[Y, U, Y, V]],
    "bayer_rggb8": [[R, G], [G, B]],
    "bayer_bggr8": [[B, G], [G, R]],
    "bayer_gbrg8": [[G, B], [R, G]],
    "bayer_grbg8": [[G, R], [B, G]],
}


def message(encoding="bgr8", padding=0):
    rows = np.tile(np.uint8(TILES[encoding]), (6, 32))[:6, : 8 * ENCODINGS[encoding][0]]
    rows = np.pad(rows, [(0, 0), (0, padding)], constant_values=255)
    return Image(width=8, height=6, encoding=encoding, step=rows.shape[1], data=array("B", rows.tobytes()))


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_right_colour(encoding, padding):
    expected = np.broadcast_to([G, G, G] if encoding == "mono8" else [B, G, R], (6, 8, 3))
    assert to_bgr(message(encoding, padding)).astype(int) == pytest.approx(expected, abs=2)


def test_bgr8_is_not_copied():
    padded = message(padding=4)
    assert np.shares_memory(to_bgr(padded), np.frombuffer(padded.data, np.uint8))


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("encoding", "32FC1", "32FC1.*bgr8"),
        ("height", 7, "corrupt"),
        ("step", 8, "corrupt"),
        ("width", 0, "0×6"),
    ],
)
def test_an_unusable_frame_is_named(field, value, words):
    broken = message()
    setattr(broken, field, value)
    with pytest.raises(InputError, match=words):
        to_bgr(broken)


def test_camera_info_carries_a_lens():
    fisheye = Lens(640, 480, "equidistant", 300.0, 301.0, 320.0, 240.0)
    info = to_camera_info(fisheye, Header())
    assert list(info.k) == [300, 0, 320, 0, 301, 240, 0, 0, 1]
    assert to_lens(info) == fisheye
    assert to_lens(CameraInfo(width=640, height=480)) is None

    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 100, 40, 320, 240
    assert to_lens(info) == Lens(320, 240, "equidistant", 300, 301, 220, 200)
    info.distortion_model = "double_sphere"
    with pytest.raises(InputError, match=r"left/camera_info.*double_sphere"):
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
