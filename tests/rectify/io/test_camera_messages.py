"""What cameras send, read with no ROS."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from support.image_messages import is_grey, message, samples, to_16_bits
from support.known import BARREL, PINHOLE, WIDE, photograph, true_picture
from wa_rectify import InputError, Lens, Rectifier, load_lens
from wa_rectify.io.frames.messages import decompressed, info_topic, to_bgr, to_frame, to_lens
from wa_rectify.io.frames.pixel_formats import PIXEL_FORMATS
from wa_rectify.io.frames.yuv import Yuv

ROWS, COLUMNS = np.mgrid[:48, :64]
# Each channel is a slope of its own, so a swap, a shear or a shift of rows shows.
PICTURE = np.dstack([30 + COLUMNS + ROWS, 190 - 2 * ROWS, 230 - COLUMNS]).astype(np.uint8)
INSIDE = np.s_[1:-1, 1:-1]


def assert_shows(found, encoding, tolerance=None, picture=PICTURE):
    if tolerance is None:
        is_exact = not encoding.startswith(("nv", "yu", "uy", "bayer"))
        tolerance = 0 if is_exact else 4
    expected = picture[..., [1, 1, 1]] if is_grey(encoding) else picture
    assert (found.shape, found.dtype) == (picture.shape, np.uint8)
    np.testing.assert_allclose(found[INSIDE], expected[INSIDE].astype(int), atol=tolerance)


@pytest.mark.parametrize("encoding", PIXEL_FORMATS)
def test_every_encoding_gives_the_same_picture_as_bgr8(encoding):
    copy = Rectifier(PINHOLE.resized(64, 48))
    for padding, is_bigendian in [(0, False), (0, True), (5, False), (32, True), (128, False)]:
        sent = message(PICTURE, encoding, padding, is_bigendian)
        assert_shows(to_bgr(sent), encoding)
        assert_shows(copy(to_frame(sent)), encoding)


@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("uyvy", [81, 132, 181, 132] * 2),
        ("yuyv", [132, 81, 132, 181] * 2),
        ("nv12", [132] * 4 + [81, 181]),
        ("nv21", [132] * 4 + [181, 81]),
    ],
)
def test_yuv_orders_are_not_taken_for_each_other(encoding, data):
    step = 2 if encoding.startswith("nv") else 4
    sent = SimpleNamespace(width=2, height=2, step=step, encoding=encoding, is_bigendian=0, data=bytes(data))
    np.testing.assert_allclose(to_bgr(sent), np.tile([40, 110, 220], (2, 2, 1)), atol=2)


@pytest.mark.parametrize("encoding", ["bgr8", "mono8", "mono16", "uyvy", "yuyv", "nv12", "nv21"])
def test_bgr_grey_and_yuv_are_not_copied(encoding):
    sent = message(PICTURE, encoding, padding=4)
    frame = to_frame(sent)
    for plane in frame.planes if isinstance(frame, Yuv) else [frame]:
        assert np.shares_memory(plane, np.frombuffer(sent.data, np.uint8))


@pytest.mark.parametrize("encoding", ["nv12", "nv21", "nv24"])
def test_a_step_that_counts_the_chroma_too_is_understood(encoding):
    sent = message(PICTURE, encoding)
    sent.step = len(sent.data) // sent.height
    assert_shows(to_bgr(sent), encoding)


@pytest.mark.parametrize("encoding", ["nv12", "rgb16", "bayer_grbg8"])
def test_sides_may_be_odd(encoding):
    odd = PICTURE[:47, :63]
    assert_shows(to_bgr(message(odd, encoding, padding=1)), encoding, picture=odd)


@pytest.mark.parametrize("encoding", PIXEL_FORMATS)
def test_a_frame_one_byte_short_or_with_short_rows_is_refused(encoding):
    short, narrow = message(PICTURE, encoding), message(PICTURE, encoding)
    short.data = short.data[:-1]
    narrow.step -= 1
    for sent in (short, narrow):
        with pytest.raises(InputError, match=f"Left is short or corrupt.*64×48 {encoding}"):
            to_frame(sent, "Left")


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("encoding", "32FC1", "32FC1.*bgr8"),
        ("encoding", "8UC2", "8UC2.*yuyv"),
        ("width", 63, "corrupt"),
        ("width", 0, "0×48"),
        ("height", 2**32 - 1, "pixels a side"),
        ("step", 2**32 - 1, "corrupt"),
    ],
)
def test_an_unusable_frame_is_named(field, value, words):
    sent = message(PICTURE, "yuyv")
    setattr(sent, field, value)
    with pytest.raises(InputError, match=words):
        to_frame(sent)


def test_any_header_gives_a_picture_of_its_size_or_a_refusal():
    random, pictures = np.random.default_rng(0), 0
    for _ in range(3000):
        width, height, step, length = random.integers([1, 1, 0, 0], [9, 9, 60, 500]).tolist()
        encoding = str(random.choice(list(PIXEL_FORMATS)))
        sent = SimpleNamespace(
            width=width, height=height, step=step, encoding=encoding, is_bigendian=0, data=bytes(length)
        )
        try:
            assert to_bgr(sent).shape == (height, width, 3)
            pictures += 1
        except InputError:
            pass
    assert pictures > 500


@pytest.mark.parametrize(
    ("form", "stored"),
    [
        ("jpeg", "bgr8"),
        ("png", "bgra8"),
        ("rgb8; jpeg compressed bgr8", "bgr8"),
        ("yuv422_yuy2; jpeg compressed bgr8", "bgr8"),
        ("mono16; jpeg compressed mono8", "mono8"),
        ("rgb16; png compressed bgr16", "bgr16"),
        ("bgr16; png compressed rgb16", "rgb16"),
        ("mono16; png compressed ", "mono16"),
        ("bayer_gbrg8; png compressed ", "bayer_gbrg8"),
        ("bayer_bggr16; png compressed ", "bayer_bggr16"),
        ("bayer_rggb8; jpeg compressed bgr8", "bgr8"),
    ],
)
def test_jpeg_and_png_give_the_same_picture_unless_they_are_cut_short(form, stored):
    values = to_16_bits(samples(PICTURE, stored)) if "16" in stored else samples(PICTURE, stored)
    data = cv2.imencode(".jpg" if "jpeg" in form else ".png", values)[1].tobytes()
    found = decompressed(SimpleNamespace(format=form, data=data))
    assert_shows(found, stored, 5 if "jpeg" in form else None)
    for length in (0, 10, len(data) // 2, len(data) - 30):
        with pytest.raises(InputError, match="Left is damaged"):
            decompressed(SimpleNamespace(format=form, data=data[:length]), "Left")


def camera_info(lens, binning=(0, 0), roi=(0, 0, 0, 0)):
    return SimpleNamespace(
        width=lens.width,
        height=lens.height,
        distortion_model=lens.model,
        k=lens.camera_matrix.ravel(),
        d=lens.distortion,
        binning_x=binning[0],
        binning_y=binning[1],
        roi=SimpleNamespace(**dict(zip(["x_offset", "y_offset", "width", "height"], roi, strict=True))),
    )


@pytest.mark.parametrize("roi", [(0, 0, 0, 0), (0, 0, 640, 480), (100, 40, 401, 302)])
@pytest.mark.parametrize("binning", [(0, 0), (1, 1), (2, 2), (2, 1), (3, 4)])
def test_a_cut_and_binned_image_gets_the_lens_that_took_it(binning, roi):
    left, top, width, height = roi if any(roi) else (0, 0, 640, 480)
    across, down = np.maximum(binning, 1)
    columns, rows = width // across, height // down
    cut = true_picture(BARREL)[top : top + rows * down, left : left + columns * across]
    binned = cut.reshape(rows, down, columns, across, 3).mean(axis=(1, 3))

    lens = to_lens(camera_info(BARREL, binning, roi))

    # A quarter of a pixel of the sensor would be an error of 1.
    np.testing.assert_allclose(true_picture(lens), binned, atol=0.3)


def test_a_camera_info_of_another_size_is_scaled_to_the_image():
    # This driver has halved the calibration, and declares the binning all the same.
    twice_binned = camera_info(WIDE.resized(320, 240), binning=(2, 2))
    small = cv2.resize(photograph(WIDE), (320, 240), interpolation=cv2.INTER_AREA)
    for info in (camera_info(WIDE), twice_binned):
        np.testing.assert_allclose(true_picture(to_lens(info).for_frame(320, 240)), small, atol=1.2)
    with pytest.raises(InputError, match="another shape"):
        to_lens(camera_info(WIDE)).for_frame(640, 360)


@pytest.mark.parametrize("matrix", [np.zeros(9), np.eye(3).ravel()], ids=["zeros", "identity"])
def test_a_camera_info_with_no_numbers_means_uncalibrated(matrix):
    info = camera_info(PINHOLE, binning=(2, 2))
    info.k = matrix
    assert to_lens(info) is None


def test_a_fisheye_with_zero_coefficients_is_corrected():
    info = camera_info(WIDE)
    info.d = [0.0] * 4
    rectifier = Rectifier(to_lens(info))
    taken = photograph(rectifier.lens)
    assert rectifier.corrected.model == "plumb_bob"
    np.testing.assert_allclose(rectifier(taken), true_picture(rectifier.corrected), atol=2.5)
    assert cv2.absdiff(rectifier(taken), taken).mean() > 20


def test_the_camera_info_lies_beside_the_image():
    images = "/a/b/image_raw", "/a/image/compressed", "/image", "left/image_raw", "panorama"
    infos = ["/a/b/camera_info", "/a/camera_info", "/camera_info", "left/camera_info", "camera_info"]
    assert list(map(info_topic, images)) == infos


RECTIFIED = Lens(640, 480, "plumb_bob", 250, 251, 322, 236)


def with_projection(info, lens=RECTIFIED):
    info.p = np.column_stack([lens.camera_matrix, [-30, 0, 0]]).ravel()
    return info


def test_only_a_rectified_topic_is_described_by_p():
    info = with_projection(camera_info(BARREL))
    rectified = (
        "image_rect",
        "/a/image_rect_color/compressed",
        "/infra1/image_rect_raw",
        "/rgb/color/rect/image",
    )
    raw = "", "/rect_cam/image_raw", "/left_raw/image_raw_color", "/direct/image", "/a/image_unrectified"
    assert {to_lens(info, "", topic) for topic in rectified} == {RECTIFIED}
    assert {to_lens(info, "", topic) for topic in raw} == {BARREL}


def test_a_rectified_topic_is_cut_and_binned_too():
    window = (2, 3), (100, 40, 400, 300)
    lens = to_lens(with_projection(camera_info(BARREL, *window)), "", "image_rect")
    assert lens == to_lens(camera_info(RECTIFIED, *window))


def test_rectified_topics_that_p_does_not_describe():
    ideal = Lens(640, 480, "equidistant", 250, 250, 320, 240)
    assert to_lens(with_projection(camera_info(ideal), ideal), "", "/left/rect/image_rect") == ideal
    info = camera_info(BARREL)
    info.p = np.zeros(12)
    assert to_lens(info, "", "image_rect") == Lens(640, 480, "plumb_bob", *info.k[[0, 4, 2, 5]])


@pytest.mark.parametrize(
    ("model", "d", "in_file"),
    [
        ("Fisheye", [0.1, -0.02, 0, 0, 0], "distortion_model: equidistant\nD: [0.1, -0.02, 0, 0]"),
        ("plumb_bob", [0.1, *[0] * 12, 0.01], f"D: {[0.1, *[0] * 12, 0.01]}"),
        ("omni", [1.2, -0.1, 0.05, 0.001, 0], "xi: 1.2\nD: [-0.1, 0.05, 0.001, 0]"),
        ("mei", [-0.1, 0.05, 0.001, 0, 1.2], "xi: 1.2\nD: [-0.1, 0.05, 0.001, 0]"),
        ("double_sphere", [-0.2, 0.6], "camera_model: ds\nxi: -0.2\nalpha: 0.6"),
        ("eucm", [0.6, 1.1, 0, 0, 0], "camera_model: eucm\nalpha: 0.6\nbeta: 1.1"),
    ],
    ids=range(6),
)
def test_a_topic_takes_the_models_that_a_file_does(tmp_path, model, d, in_file):
    info = camera_info(BARREL)
    info.distortion_model, info.d, info.k[1] = model, np.array(d), 0.9
    (tmp_path / "file").write_text(f"resolution: [640, 480]\nK: {info.k.tolist()}\n{in_file}")
    lens = to_lens(info)
    assert lens == load_lens(tmp_path / "file")
    assert lens.conversion.error_px <= 0.5
    assert to_lens(info) is lens
