"""Cameras that share a source, or are cropped, mirrored or turned."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from support.known import BARREL, WIDE, photograph
from support.live import EPOCH_S, LiveCameras, compressed, error_of, write_bag
from wa_rectify import InputError, Yuv
from wa_rectify.io.camera_address import CameraAddress
from wa_rectify.io.files.video import Video
from wa_rectify.io.files.video_writer import write_video
from wa_rectify.io.frames.cutout import Box, Cell, Cutout
from wa_rectify.io.frames.yuv import as_bgr
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.io.sources.shared_input import recognised_layout, shared_among

PICTURE = photograph(WIDE.resized(160, 120))


def cutout(words):
    return CameraAddress.parse(f"camera.mp4{words}").cutout


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("#cell=2/2x1", PICTURE[:, 80:]),
        ("#cell=3/2x2", PICTURE[60:, :80]),
        ("#crop=51x31+6+8", PICTURE[8:39, 6:57]),
        ("#Mirror", PICTURE[:, ::-1]),
        ("#turn=-90", np.rot90(PICTURE)),
        ("#turn=90#crop=40x20+2+4#mirror#cell=4/2x2", np.rot90(PICTURE[64:84, 82:122][:, ::-1], -1)),
    ],
)
def test_words_choose_the_same_picture_in_bgr_and_yuv(words, expected):
    np.testing.assert_array_equal(cutout(words)(PICTURE), expected)
    assert cutout(words).size(160, 120) == expected.shape[1::-1]
    luma, v, u = cv2.split(cv2.cvtColor(PICTURE, cv2.COLOR_BGR2YCrCb))
    for rows in (60, 120):
        chroma = tuple(cv2.resize(plane, (80, rows), interpolation=cv2.INTER_AREA) for plane in (u, v))
        assert error_of(as_bgr(cutout(words)(Yuv(luma, chroma, is_full_range=True))), expected) < 5


def test_a_cell_is_not_copied():
    whole = Yuv.for_encoder(64, 32)
    assert all(map(np.shares_memory, cutout("#cell=2/2x1")(whole).planes, whole.planes))


@pytest.mark.parametrize("seed", range(8))
def test_a_drivers_lens_follows_its_picture(seed):
    rng = np.random.default_rng(seed)
    box = Box(*rng.integers(100, 300, 2).tolist(), *rng.integers(0, 150, 2).tolist())
    part = Cutout(None, box, seed % 2 == 1, 90 * (seed // 2))
    places = part(np.dstack(np.meshgrid(range(640), range(480))).astype(np.float32))
    points = rng.integers(0, 100, (20, 2))
    before, after = (
        BARREL.rays(places[points[:, 1], points[:, 0]]),
        part.lens(BARREL, (640, 480)).rays(points),
    )
    assert after @ after.T == pytest.approx(before @ before.T, abs=1e-7)


@pytest.mark.parametrize(
    ("count", "size", "last"),
    [
        (2, (1920, 1080), (960, 1080, 960, 0)),
        (2, (704, 528), (352, 528, 352, 0)),
        (2, (1280, 1440), (1280, 720, 0, 720)),
        (3, (1920, 1080), (960, 540, 0, 540)),
        (4, (1920, 1080), (960, 540, 960, 540)),
        (4, (5120, 720), (1280, 720, 3840, 0)),
    ],
)
def test_a_known_number_of_cameras_gives_the_grid(count, size, last):
    assert Cell(count - 1, count).box(*size) == last


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.mp4#miror", "did you mean 'mirror'"),
        ("a.mp4#flip", "takes no #flip"),
        ("a.mp4#turn=45", "#turn=90"),
        ("a.mp4#mirror#mirror", "once"),
        ("a.mp4#rate=0", "#rate=29.97"),
        ("a.mp4#cell=5/2x2", "no cell 5"),
        ("rtsp://me:secret@127.0.0.1/a#track=2", "is for a file"),
    ],
)
def test_a_wrong_word_is_named(text, message):
    with pytest.raises(InputError, match=message) as error:
        CameraAddress.parse(text)
    assert "secret" not in str(error.value)


def test_a_hash_in_a_name_or_a_password_is_no_word(tmp_path):
    (path := tmp_path / "take#mirror").touch()
    for text in (str(path), "take#2.mp4", "rtsp://127.0.0.1/a#key", "rtsp://me:a#mirror@127.0.0.1"):
        assert CameraAddress.parse(text) == CameraAddress(text)


@pytest.fixture
def counting(tmp_path):
    """Its left half counts up by 4 levels a frame, and its right half down."""
    frames = [np.repeat(np.uint8([[[4 * i] * 3, [240 - 4 * i] * 3]]), 32, 1).repeat(32, 0) for i in range(30)]
    write_video(tmp_path / "both.mp4", frames, Fraction(10))
    return tmp_path / "both.mp4"


def test_a_shared_file_is_decoded_once_from_its_start_time(counting, monkeypatch):
    reads, images_at = [], Video.images_at
    monkeypatch.setattr(Video, "images_at", lambda *own: reads.append(own) or images_at(*own))
    addresses = shared_among(["a", "b"], CameraAddress(str(counting)), (2, 1)).values()
    levels = [[as_bgr(own).mean() for own in pair] for pair in Recordings(addresses, start_s=2).frames()]
    assert np.array(levels) == pytest.approx(np.array([[4 * i, 240 - 4 * i] for i in range(20, 30)]), abs=2)
    assert len(reads) == 1


def test_a_calibration_keeps_to_the_chosen_span(counting):
    (images,) = Recordings([f"{counting}#cell=1/2x1"], start_s=1, length_s=0.5).samples().images
    assert [image.mean() for image in images] == pytest.approx([40, 44, 48, 52, 56], abs=2)
    with pytest.raises(InputError, match=r"ends at 3\.0 s"):
        Recordings([str(counting)], start_s=3)
    with pytest.raises(InputError, match="does not fit in 64×32"):
        Recordings([f"{counting}#crop=64x32+1+0"])


def test_a_bag_starts_later_too(tmp_path):
    rows = [("/image", compressed, np.full((16, 16, 3), 20 * i, np.uint8), i / 10, i / 10) for i in range(8)]
    frames = Recordings([f"{write_bag(tmp_path / 'bag', rows)}:/image"], start_s=0.5).frames()
    assert [image.mean() for (image,) in frames] == pytest.approx([100, 120, 140], abs=1)


def test_a_bag_with_a_late_camera_starts_at_its_first_frame(tmp_path):
    pictures = [np.full((16, 16, 3), 20 * i, np.uint8) for i in range(8)]
    rows = [
        (topic, compressed, pictures[i], i, i)
        for topic, first in (("/a", 0), ("/b", 3))
        for i in range(first, 8)
    ]
    bag = write_bag(tmp_path / "bag", rows)
    recordings = Recordings([f"{bag}:/a", f"{bag}:/b"], start_s=1)
    assert [first.mean() for first, _ in recordings.frames()] == pytest.approx(range(20, 160, 20), abs=1)
    assert recordings.filmed_at.timestamp() == pytest.approx(EPOCH_S + 1)


def test_a_recording_plays_beside_a_live_camera(keep, counting):
    cameras = keep(
        LiveCameras("gst:videotestsrc is-live=true ! video/x-raw,width=80,height=60", str(counting))
    )
    assert [image.shape for image in cameras.first()] == [(60, 80, 3), (32, 64, 3)]


def test_two_cameras_share_one_live_source(keep):
    pipeline = "gst:videotestsrc is-live=true pattern=smpte75 ! video/x-raw,width=140,height=60"
    cameras = keep(LiveCameras(f"{pipeline}#cell=1/2x1", f"{pipeline}#cell=2/2x1#mirror"))
    left, right = cameras.first()
    assert left.shape == right.shape == (60, 70, 3)
    # The bars run from grey to blue.
    assert [*left[5, 5], *right[5, 5]] == pytest.approx([191, 191, 191, 191, 0, 0], abs=6)


@pytest.mark.parametrize("stretch", [1, 0.75])
def test_two_image_circles_are_recognised(stretch):
    texture = photograph(WIDE.resized(240, 240))
    disc = texture * cv2.circle(np.zeros_like(texture), (120, 120), 118, (1, 1, 1), cv2.FILLED)
    disc = cv2.resize(disc, None, fx=stretch, fy=1, interpolation=cv2.INTER_AREA)
    assert recognised_layout(np.hstack([disc, disc])) == (2, 1)
    assert recognised_layout(np.vstack([disc, disc])) == (1, 2)
    assert recognised_layout(disc) is recognised_layout(np.hstack([texture, texture])) is None
    assert recognised_layout(np.hstack([texture, texture]), [(240, 240)] * 2) == (2, 1)
    assert recognised_layout(texture, [(120, 120)] * 2) is None
