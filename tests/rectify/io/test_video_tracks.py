"""Tracks, rates, sound and times of filming."""

from datetime import datetime, timezone
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import PIL.Image
import pytest

from camcorder import GREY, RATE_HZ, write_clip
from rectify.io.test_video_files import number, numbered, record
from wa_rectify.errors import InputError
from wa_rectify.io.files.filming_time import filmed_at, timecode_s
from wa_rectify.io.files.image_file import to_jpeg
from wa_rectify.io.files.sound import SOUND_RATE_HZ
from wa_rectify.io.files.video import Video

UTC = timezone.utc


def record_tracks(path, tracks, first_ticks=(0, 0, 0, 0)):
    """Each track is (width, frames, disposition), and shows its place in the file as its brightness."""
    with av.open(str(path), "w") as container:
        streams = [
            container.add_stream("mjpeg", 10, width=w, height=w, pix_fmt="yuvj420p") for w, *_ in tracks
        ]
        for stream, (*_, disposition) in zip(streams, tracks, strict=True):
            stream.disposition = disposition
        for index, (stream, (width, count, _)) in enumerate(zip(streams, tracks, strict=True)):
            for tick in range(count):
                frame = av.VideoFrame.from_ndarray(np.full((width, width, 3), 50 * index, np.uint8), "bgr24")
                frame.pts, frame.time_base = first_ticks[index] + tick, Fraction(1, 10)
                container.mux(stream.encode(frame))
    return path


def pips(seconds, times_s):
    """Silence, but for a short 500 Hz pip around each time."""
    clock_s = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    return sum(
        0.5 * np.exp(-(((clock_s - at_s) / 0.004) ** 2)) * np.cos(1000 * np.pi * (clock_s - at_s))
        for at_s in times_s
    )


def played(video, start_s):
    frames = list(video.sound(start_s))
    assert {(f.format.name, f.layout.name, f.sample_rate) for f in frames} == {
        ("fltp", "stereo", SOUND_RATE_HZ)
    }
    assert [frame.pts for frame in frames] == np.cumsum([0] + [f.samples for f in frames[:-1]]).tolist()
    samples = np.hstack([frame.to_ndarray() for frame in frames])
    assert samples.shape == (2, round((video.duration_s - start_s) * SOUND_RATE_HZ))
    return samples[1]


def pip_times_s(samples):
    loud = np.flatnonzero(samples > 0.3)
    return [run.mean() / SOUND_RATE_HZ for run in np.split(loud, np.flatnonzero(np.diff(loud) > 1000) + 1)]


@pytest.mark.parametrize(
    ("name", "tracks", "cameras", "note_count"),
    [
        ("two.mkv", [(64, 5, 0), (64, 5, 0)], [0, 1], 0),
        ("cover.mp4", [(64, 5, 0), (96, 1, av.stream.Disposition.attached_pic.value)], [0], 0),
        ("thumbnail.mov", [(96, 1, 0), (64, 5, 0)], [1], 0),
        ("preview.mkv", [(32, 5, 0), (64, 5, 0), (64, 5, 0)], [1, 2], 1),
        ("front and rear.mkv", [(64, 5, 0), (32, 5, 0)], [0, 1], 0),
        ("one and a preview.mkv", [(96, 5, 0), (16, 5, 0)], [0], 1),
    ],
)
def test_only_cameras_count_as_tracks(tmp_path, name, tracks, cameras, note_count):
    path = record_tracks(tmp_path / name, tracks)
    assert (Video(path).track_count, len(Video(path).notes)) == (len(cameras), note_count)
    for track, index in enumerate(cameras):
        video = Video(path, track)
        luma = next(video.timed_frames()).frame.to_ndarray(format="gray")
        assert (video.frame_count, luma.mean()) == (5, pytest.approx(50 * index, abs=3))
    with pytest.raises(InputError, match="too few video tracks"):
        Video(path, len(cameras))


@pytest.mark.parametrize(
    ("name", "codec", "has_rate"),
    [
        ("a.mjpeg", "mjpeg", False),
        ("a.mjpg", "mjpeg", False),
        ("a.avi", "mjpeg", True),
        ("a.h264", "libx264", True),
    ],
)
def test_a_bare_stream_has_a_rate_only_if_it_states_one(tmp_path, name, codec, has_rate):
    path = Path(record(tmp_path / name, numbered(30), 10, codec, "yuvj420p"))
    assert Video(path).has_rate == has_rate
    video = Video(path, rate_hz=15)
    assert (video.has_rate, video.rate, video.duration_s) == (True, 15, 2)
    assert list(map(number, video.images_at([0, 1, 1.4]))) == [0, 15, 21]


def test_a_saved_http_stream_may_end_anywhere(tmp_path):
    parts = [
        b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
        for jpeg in (to_jpeg(image, 90) for image in numbered(5))
    ]
    (tmp_path / "saved").write_bytes(b"".join(parts)[:-100])
    video = Video(tmp_path / "saved", rate_hz=1)
    assert list(map(number, video.images_at(range(9)))) == [0, 1, 2, 3]


def test_a_given_rate_replaces_uneven_stamps(tmp_path):
    path = Path(record(tmp_path / "a.mp4", numbered(100), 30, ticks=[*range(50), *range(200, 250)]))
    video = Video(path, rate_hz=2)
    assert video.duration_s == 50
    assert list(map(number, video.images_at([0, 10, 24.5, 25, 40, 49.5]))) == [0, 20, 49, 50, 80, 99]
    with pytest.raises(InputError, match="rate of 0 Hz"):
        Video(path, rate_hz=0)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "aac"), ("a.mkv", "libopus"), ("a.mov", "pcm_s16le"), ("a.mp4", "libmp3lame")],
)
@pytest.mark.parametrize("start_s", [0, 0.25, 5.1])
def test_sound_starts_where_it_is_asked_to(tmp_path, name, codec, start_s):
    video = Video(write_clip(tmp_path / name, [GREY] * 12, 2, pips(7, [0.5, 5.2, 5.7, 6.5]), codec=codec))
    expected_s = [at_s - start_s for at_s in (0.5, 5.2, 5.7) if at_s > start_s]
    samples = played(video, start_s)
    assert video.has_sound and pip_times_s(samples) == pytest.approx(expected_s, abs=0.002)
    assert samples.max() == pytest.approx(0.5, abs=0.1)


def test_late_sound_and_gaps_become_silence(tmp_path):
    sound = pips(2, [0.1, 1.5])
    sound[RATE_HZ // 2 : RATE_HZ] = np.nan
    video = Video(write_clip(tmp_path / "a.mkv", [GREY] * 6, 2, sound, codec="pcm_s16le", sound_start_s=0.4))
    assert pip_times_s(played(video, 0)) == pytest.approx([0.5, 1.9], abs=0.002)


def test_a_video_with_no_sound_is_silent(tmp_path):
    video = Video(write_clip(tmp_path / "a.mp4", [GREY] * 4, 2))
    assert not video.has_sound and not played(video, 0.5).any()


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("a.mp4", {"creation_time": "2024-05-06T07:08:09Z"}, datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)),
        (
            "a.mkv",
            {"creation_time": "2026-01-01T00:00:00Z", "DATE_RECORDED": "2024-05-06T09:08:09.5+0200"},
            datetime(2024, 5, 6, 7, 8, 9, 500000, UTC),
        ),
        ("000012_2024-05-06_07-08-09.ts", {}, datetime(2024, 5, 6, 7, 8, 9)),
        ("VID_20240506_070809-0001.mp4", {}, datetime(2024, 5, 6, 7, 8, 9)),
        ("a.mp4", {"creation_time": "1970-01-01T00:00:10Z"}, None),
        ("20241399_999999.mp4", {}, None),
    ],
)
def test_a_video_says_when_it_was_filmed(tmp_path, name, tags, expected):
    assert Video(write_clip(tmp_path / name, [GREY] * 3, 10, tags=tags)).filmed_at == expected


def test_a_photograph_says_when_it_was_taken(tmp_path):
    path, exif = tmp_path / "a.jpg", PIL.Image.Exif()
    PIL.Image.fromarray(GREY).save(path)
    assert filmed_at(path) is None
    exif[0x0132] = "2026:01:01 00:00:00"
    exif[0x8769] = {0x9003: "2024:05:06 07:08:09", 0x9291: "25", 0x9011: "-05:00"}
    PIL.Image.fromarray(GREY).save(path, exif=exif)
    assert filmed_at(path).isoformat() == "2024-05-06T07:08:09.250000-05:00"


def test_drop_frame_timecode_keeps_to_the_clock():
    rate = Fraction(30000, 1001)
    assert timecode_s({"timecode": "01:00:00;00"}, rate) == pytest.approx(3600, abs=0.004)
    assert timecode_s({"TIMECODE": "01:00:00:00"}, rate) == pytest.approx(3603.6)
