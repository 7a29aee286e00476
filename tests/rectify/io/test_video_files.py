import struct
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from wa_rectify.errors import InputError
from wa_rectify.io.files.image_file import write_image
from wa_rectify.io.files.video_writer import write_video
from wa_rectify.io.frames.yuv import as_bgr
from wa_rectify.io.sources.recordings import Recordings
from wa_rectify.runtime.prefetch import prefetched

ORANGE = (30, 120, 230)
CORNERS = np.array([[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), ORANGE]], np.uint8)
QUARTERS = CORNERS.repeat(24, axis=0).repeat(32, axis=1)


def corners(image):
    height, width = image.shape[:2]
    return image[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def numbered(count):
    """Frames that spell their number in binary stripes."""
    bits = np.arange(count)[:, None] >> np.arange(10) & 1
    return [np.tile((255 * row).astype(np.uint8).repeat(16)[:, None], (32, 1, 3)) for row in bits]


def number(image):
    return int((as_bgr(image)[16, 8::16, 0] > 127) @ (1 << np.arange(10)))


def record(path, frames, rate=25, codec="libx264", pix_fmt="yuv420p", ticks=None, options=None, **tags):
    """Writes a video with PyAV alone."""
    frames = [
        av.VideoFrame.from_ndarray(f, format="bgr24") if isinstance(f, np.ndarray) else f for f in frames
    ]
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate, {"g": "30", "qp": "5"} if codec == "libx264" else {})
        layout = {"width": frames[0].width, "height": frames[0].height, "pix_fmt": pix_fmt}
        for name, value in (layout | tags).items():
            setattr(stream.codec_context, name, value)
        for frame, tick in zip(frames, ticks or range(len(frames)), strict=True):
            frame.pts, frame.time_base = tick, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return str(path)


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = Path(record(tmp_path / "clip.mkv", numbered(3)))
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert [number(images[0]) for images in Recordings([str(path)]).frames()] == [0, 1, 2]


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv"])
@pytest.mark.parametrize("size", [(64, 48), (63, 45)])
def test_written_video_is_plain_h264_with_the_right_rate_and_colours(tmp_path, suffix, size):
    path, rate = tmp_path / f"out{suffix}", Fraction(30000, 1001)
    write_video(path, [QUARTERS[: size[1], : size[0]]] * 12, rate)

    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        frames = list(container.decode(stream))
        assert (stream.codec_context.name, frames[0].format.name) == ("h264", "yuv420p")
    assert (frames[0].colorspace, frames[0].color_range) == (6, 1)
    assert (frames[0].width, frames[0].height) == (64, size[1] + size[1] % 2)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(12) / float(rate), abs=1e-3)
    assert corners(frames[5].to_ndarray(format="bgr24")) == pytest.approx(CORNERS, abs=4)
    image = Recordings([str(path)]).first()[0]
    assert corners(image) == pytest.approx(CORNERS, abs=2)
    assert image[-1, -1].tolist() == pytest.approx(ORANGE, abs=3)


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv444p"])
@pytest.mark.parametrize(
    ("colorspace", "color_range", "yuv"),
    # ORANGE by the formulas of BT.709 and BT.601, in limited and in full range.
    [(1, 1, (134, 77, 180)), (1, 2, (137, 70, 187)), (6, 1, (138, 72, 183)), (6, 2, (143, 64, 190))],
)
def test_matrix_and_range_are_followed(tmp_path, pix_fmt, colorspace, color_range, yuv):
    frames = [av.VideoFrame(64, 48, pix_fmt) for _ in range(3)]
    for frame in frames:
        frame.colorspace, frame.color_range = colorspace, color_range
        for plane, value in zip(frame.planes, yuv, strict=True):
            plane.update(bytes([value]) * plane.buffer_size)
    path = record(tmp_path / "a.mp4", frames, pix_fmt=pix_fmt, colorspace=colorspace, color_range=color_range)
    assert Recordings([path]).first()[0][20, 20].tolist() == pytest.approx(ORANGE, abs=2)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("ten_bit.mkv", "ffv1", "yuv420p10le"),
        ("webcam.avi", "mjpeg", "yuvj422p"),
        ("bare.mjpeg", "mjpeg", "yuvj420p"),
        ("rgb.mov", "png", "rgb24"),
        ("old.mp4", "mpeg4", "yuv420p"),
        ("raw.h264", "libx264", "yuv420p"),
        ("broadcast.ts", "libx264", "yuv420p"),
        ("stream.flv", "libx264", "yuv420p"),
    ],
)
def test_other_kinds_of_video(tmp_path, name, codec, pix_fmt):
    path = record(tmp_path / name, [QUARTERS] * 50, 25, codec, pix_fmt)
    recordings = Recordings([path + "#rate=25" * name.endswith(".mjpeg")])
    frames = list(recordings.frames())
    assert (recordings.rate, recordings.duration_s, len(frames)) == (25, pytest.approx(2), 50)
    assert corners(recordings.samples().images[0][-1]) == pytest.approx(CORNERS, abs=5)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), np.rot90(CORNERS, -1)),
        ((-1, 0, 0, -1), np.rot90(CORNERS, 2)),
        ((0, -1, 1, 0), np.rot90(CORNERS, 1)),
    ],
)
def test_video_is_turned_as_its_header_says(tmp_path, matrix, shown):
    path = tmp_path / "phone.mp4"
    record(path, [QUARTERS] * 3)
    data = bytearray(path.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)

    recordings = Recordings([str(path)])
    image = recordings.first()[0]
    assert recordings.files[0].size == image.shape[1::-1] == ((64, 48) if a else (48, 64))
    assert corners(image) == pytest.approx(shown, abs=4)


@pytest.mark.parametrize("name", ["a.JPG", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photograph_is_turned_by_its_exif_tag(tmp_path, name, orientation):
    photograph = PIL.Image.fromarray(QUARTERS[..., ::-1])
    photograph.getexif()[0x0112] = orientation
    photograph.save(tmp_path / name, exif=photograph.getexif(), lossless=True)
    upright = np.asarray(PIL.ImageOps.exif_transpose(photograph))[..., ::-1]
    image = Recordings([str(tmp_path / name)]).first()[0]
    assert image.shape == upright.shape == ((48, 64, 3) if orientation < 5 else (64, 48, 3))
    assert corners(image) == pytest.approx(corners(upright), abs=3)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(
    ("stored", "read"),
    [
        (QUARTERS[..., 1], QUARTERS[..., [1, 1, 1]]),
        (QUARTERS.astype(np.uint16) * 257, QUARTERS),
        (QUARTERS[..., 1].astype(np.uint16) * 257, QUARTERS[..., [1, 1, 1]]),
        (np.rint(QUARTERS * (4095 / 255)).astype(np.uint16), QUARTERS),
        (np.rint(QUARTERS[..., 1] * (1023 / 255)).astype(np.uint16), QUARTERS[..., [1, 1, 1]]),
        (cv2.cvtColor(QUARTERS, cv2.COLOR_BGR2BGRA), QUARTERS),
    ],
)
def test_grey_deep_and_alpha_images_become_bgr(tmp_path, name, stored, read):
    cv2.imwrite(str(tmp_path / name), stored)
    np.testing.assert_array_equal(Recordings([str(tmp_path / name)]).first()[0], read)


def test_image_of_fractions_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "a.tif"), QUARTERS[..., 0].astype(np.float32) / 255)
    with pytest.raises(InputError, match="8 or 16 bits"):
        Recordings([str(tmp_path / "a.tif")])


def test_image_with_no_suffix_is_still_an_image(tmp_path):
    (tmp_path / "snapshot").write_bytes(cv2.imencode(".png", QUARTERS)[1].tobytes())
    recordings = Recordings([str(tmp_path / "snapshot")])
    assert not recordings.videos
    np.testing.assert_array_equal(recordings.first()[0], QUARTERS)


@pytest.mark.parametrize("stem", ["caméra 左", "tcp:12:30", "100%d [bold]", "-dash"])
def test_awkward_names_are_only_names(tmp_path, monkeypatch, stem):
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / f"{stem}.png", QUARTERS)
    write_video(tmp_path / stem / f"{stem}.mp4", [QUARTERS] * 3, Fraction(25))
    for name in (f"{stem}.png", f"{stem}/{stem}.mp4"):
        assert corners(Recordings([name]).first()[0]) == pytest.approx(CORNERS, abs=2)


def test_unequal_rates_and_lengths_pair_by_time(tmp_path):
    slow, quick = record(tmp_path / "a.mp4", numbered(20), 10), record(tmp_path / "b.mkv", numbered(90), 30)
    recordings = Recordings([slow, quick])
    assert recordings.rate == 30
    pairs = [(number(a), number(b)) for a, b in recordings.frames()]
    assert pairs == [(min(round(tick / 3), 19), tick) for tick in range(60)]


def test_dropped_frames_do_not_shift_time(tmp_path):
    ticks = [tick for tick in range(60) if not 20 <= tick < 30]
    frames = numbered(60)
    recordings = Recordings([record(tmp_path / "a.mp4", [frames[tick] for tick in ticks], 30, ticks=ticks)])
    expected = [*range(20), *[19] * 5, *[30] * 5, *range(30, 60)]
    assert [number(image) for (image,) in recordings.frames()] == expected


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.h264"])
def test_frames_stored_out_of_order_come_once_each_in_order(tmp_path, name):
    recordings = Recordings([record(tmp_path / name, numbered(40), max_b_frames=3)])
    assert [number(image) for (image,) in recordings.frames()] == list(range(40))


def test_joined_recordings_play_on(tmp_path):
    frames = numbered(100)
    for part in (0, 1):
        record(tmp_path / f"{part}.ts", frames[50 * part :][:50])
    (tmp_path / "all.ts").write_bytes((tmp_path / "0.ts").read_bytes() + (tmp_path / "1.ts").read_bytes())
    assert [number(image) for (image,) in Recordings([str(tmp_path / "all.ts")]).frames()] == list(range(100))


@pytest.mark.parametrize("name", ["a.ts", "a.h264"])
def test_recording_that_begins_between_key_frames_plays_from_the_first_one(tmp_path, name):
    path = tmp_path / name
    record(path, numbered(100))
    path.write_bytes(path.read_bytes()[path.stat().st_size // 188 // 3 * 188 :])
    numbers = [number(image) for (image,) in Recordings([str(path)]).frames()]
    assert 0 < numbers[0] <= 60 and numbers == list(range(numbers[0], 100))


@pytest.mark.parametrize("name", ["b.mp4", "b.mkv", "b.ts", "b.h264", "b.avi"])
def test_samples_are_spread_out_and_simultaneous(tmp_path, name):
    slow, quick = record(tmp_path / "a.mp4", numbered(205), 5), record(tmp_path / name, numbered(500), 10)
    numbers = [[number(image) for image in camera] for camera in Recordings([slow, quick]).samples().images]
    assert numbers == [[20, 61, 102, 143, 184], [40, 122, 204, 286, 368]]


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_video_that_was_cut_short_is_refused_at_once(tmp_path, name, options):
    path = tmp_path / name
    record(path, np.random.default_rng(0).integers(0, 255, (50, 48, 64, 3), np.uint8), options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="copy it again"):
        Recordings([str(path)])


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_image_that_was_cut_short_is_refused(tmp_path, suffix):
    data = cv2.imencode(suffix, np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8))[1].tobytes()
    (tmp_path / f"a{suffix}").write_bytes(data[: len(data) // 2])
    with pytest.raises(InputError, match="damaged"):
        Recordings([str(tmp_path / f"a{suffix}")])


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.mp4", "a.txt", "a"])
@pytest.mark.parametrize("content", [b"", b"Not a picture.\n" * 200])
def test_what_is_no_picture_is_refused_by_name(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{tmp_path / name} "):
        Recordings([str(tmp_path / name)])


def test_failure_half_way_keeps_the_earlier_video(tmp_path):
    def frames():
        yield from numbered(80)
        raise InputError("The camera fell off.")

    path = tmp_path / "out.mp4"
    path.write_bytes(b"earlier")
    with pytest.raises(InputError, match="fell off"):
        write_video(path, prefetched(frames()), Fraction(25))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]
