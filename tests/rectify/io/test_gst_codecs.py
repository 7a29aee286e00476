"""The path that a Jetson's codecs take, with GStreamer's software elements in their place."""

import time
from contextlib import closing

import av
import numpy as np
import pytest

from loopback import NetworkCamera, Viewer
from rectify.io.test_stream_sender import fed, frames_in
from rectify.io.test_video_files import CORNERS, QUARTERS, corners, number, numbered
from support.live import LiveCameras, error_of, until
from wa_rectify.io.codecs.colour_probe import decoded_colour_space
from wa_rectify.io.codecs.decoders import open_decoder
from wa_rectify.io.frames.colour import ColourSpace, to_planes
from wa_rectify.io.frames.yuv import BT709, Yuv, as_bgr
from wa_rectify.options.video import RecordingOptions
from wa_stitch.doctor.sample_video import camera_video, time_decoding

ENCODER = "openh264enc bitrate={bps} gop-size={keyframes}"
# What a Jetson's nvvidconv does to colours.
TO_LIMITED_BT601 = "videoconvert ! video/x-raw,format=NV12,colorimetry=bt601 ! videoconvert"


def open_camera(url, decoder):
    return LiveCameras(url, decoder=decoder)


@pytest.mark.parametrize(
    ("scheme", "codec", "decoder"),
    [
        ("rtsp", "libx264", "openh264dec"),
        ("rtmp", "libx264", "openh264dec"),
        ("rtsp", "libx265", "libde265dec"),
    ],
)
def test_a_camera_is_decoded(server, keep, pictures, scheme, codec, decoder):
    picture = np.ascontiguousarray(pictures[0][:334, :502])
    camera_stream = keep(NetworkCamera(server.url("rtsp", "cam"), [picture] * 10, 10, codec))
    cameras = keep(open_camera(server.url(scheme, "cam"), f"{decoder} ! videoconvert"))
    for _ in range(2):
        until(lambda: cameras.status().level == "ok")
        assert error_of(cameras.first()[0], picture) < 5
        camera_stream.close()
        until(lambda: cameras.status().level == "error")
        camera_stream.start()


def test_frames_keep_their_stamps_and_colour_tags_through_an_element_that_holds_some_back(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream(
            "libx264", 10, {"preset": "ultrafast", "colorspace": "bt709", "color_range": "pc"}
        )
        stream.codec_context.height, stream.codec_context.width = next(iter(numbered(1))).shape[:2]
        for picture in numbered(12):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(to_planes(picture), format="yuv420p")))
        container.mux(stream.encode())
    with av.open(str(tmp_path / "a.mp4")) as container:
        elements, start_ns = "openh264dec ! queue min-threshold-buffers=3", time.time_ns()
        with open_decoder(container.streams.video[0], "a.mp4", elements) as decode:
            packets = enumerate(packet for packet in container.demux() if packet.size)
            captures = [capture for i, packet in packets for capture in decode(packet, start_ns + i * 10**8)]
    assert [capture.stamp_ns - start_ns for capture in captures[:6]] == [i * 10**8 for i in range(6)]
    assert (captures[0].frame().standard, captures[0].frame().is_full_range) == (BT709, True)
    frame = captures[5].frame()
    assert number(as_bgr(Yuv(frame.luma, frame.chroma))) == 5


def test_a_decoder_that_converts_the_colour_space_gives_the_cameras_colours():
    video = camera_video((160, 120))
    converted, true = (
        time_decoding(video, decoder)[0][0] for decoder in (f"openh264dec ! {TO_LIMITED_BT601}", "ffmpeg")
    )
    assert error_of(converted.frame().luma[..., None], true.frame().luma[..., None]) > 4
    assert error_of(converted.image(), true.image()) < 2


@pytest.mark.parametrize(
    ("codec", "elements", "is_full_range", "expected"),
    [
        ("h264", "openh264dec", True, "full-range BT.709"),
        ("h264", f"openh264dec ! {TO_LIMITED_BT601}", False, "limited-range BT.601"),
        ("hevc", f"libde265dec ! {TO_LIMITED_BT601}", True, "limited-range BT.601"),
        (
            "h264",
            f"openh264dec ! videoscale ! video/x-raw,width=90 ! {TO_LIMITED_BT601}",
            True,
            "limited-range BT.601",
        ),
        (
            "h264",
            "openh264dec ! videoconvert ! video/x-raw,format=GRAY8 ! videoconvert",
            True,
            "full-range BT.709",
        ),
    ],
)
def test_the_decoders_colour_space_is_measured(codec, elements, is_full_range, expected):
    assert str(decoded_colour_space(codec, ColourSpace(BT709, is_full_range), elements)) == expected


@pytest.mark.parametrize("scheme", ["rtmp", "rtsp"])
def test_a_stream_is_encoded(server, keep, scheme):
    options = {"encoder": ENCODER, "stream_rate_hz": 10, "keyframe_s": 0.5, "stream_size": "202x150"}
    with fed(server.url(scheme, "live/a"), QUARTERS, **options) as (sender, _):
        viewer = keep(Viewer(server.url("rtmp", "live/a")))
        until(lambda: len(viewer.frames) > 16)
        assert viewer.picture().shape == (150, 202, 3) and sender.status.level == "ok"
        assert corners(viewer.picture()) == pytest.approx(CORNERS, abs=4)
        frames = list(viewer.frames)
    assert np.median(np.diff([frame.time for frame in frames])) == pytest.approx(0.1, abs=0.002)
    assert set(np.diff(np.flatnonzero([frame.key_frame for frame in frames]))) == {5}


def test_each_recorded_segment_plays(tmp_path, pictures):
    with fed(
        RecordingOptions(record=str(tmp_path), segment_s=1), pictures[0], encoder=ENCODER, bitrate_kbps=4000
    ):
        until(lambda: list(tmp_path.glob("000003_*")))
    assert all(error_of(frames_in(path)[-1], pictures[0]) < 4 for path in sorted(tmp_path.glob("*.ts"))[:2])


def test_elements_that_are_missing_or_mute_are_named(server, keep):
    with fed(server.url("rtmp", "live/a"), QUARTERS, encoder="nosuchenc") as (sender, _):
        until(
            lambda: "nosuchenc" in sender.status.message and "set encoder to ffmpeg" in sender.status.message
        )
    keep(NetworkCamera(server.url("rtsp", "cam"), [QUARTERS] * 10, 10))
    for decoder, words in [("nosuchdec", "nosuchdec"), ("openh264dec ! valve drop=true", "gives none")]:
        with closing(open_camera(server.url("rtsp", "cam"), decoder)) as cameras:
            until(lambda: words in cameras.status().message)  # noqa: B023
