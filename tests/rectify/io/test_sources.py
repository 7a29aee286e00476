import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import BytesIO
from itertools import pairwise

import av
import pytest

from loopback import LOGIN, PASSWORD, NetworkCamera, free_port
from rectify.io.test_video_files import ORANGE, number, numbered, record
from support.live import LiveCameras, error_of, until
from wa_rectify import InputError
from wa_rectify.io.address import CAMERA_SCHEMES, Url
from wa_rectify.io.sources.network_camera import network_captures
from wa_rectify.io.sources.synchronizer import Synchronizer
from wa_rectify.options.video import DecoderOptions


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_network_camera_is_read_and_comes_back(server, keep, pictures, codec, monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)
    camera = keep(NetworkCamera(server.url("rtsp", "private", LOGIN), [pictures[0]] * 10, 10, codec))
    cameras = keep(LiveCameras(server.url("rtsp", "private", "admin:${PASSWORD}")))
    for _ in range(2):
        until(lambda: cameras.status().level == "ok")
        assert error_of(cameras.first()[0], pictures[0]) < 5
        camera.close()
        until(lambda: "no stream at that path" in cameras.status().message)
        camera.start()


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("rtsp://admin:s3cret@127.0.0.1:{rtsp}/private", "refused the user name or password"),
        ("rtsp://127.0.0.1:{rtsp}/cam/s3cret", "no stream at that path"),
        ("rtsp://admin:s3cret@127.0.0.1:{closed}/cam", "Nothing listens at rtsp://127.0.0.1"),
        ("rtmps://127.0.0.1:{rtmps}/cam/s3cret", "not trusted"),
        ("rtps://admin:s3cret@127.0.0.1/cam", "must begin with one of rtsp://"),
        ("gst:nosuchsrc password=s3cret", 'no element "nosuchsrc"'),
        ("videotestsrc pattern=s3cret ! queue", "could not set property"),
        ('videotestsrc pattern="my own s3cret" ! queue', "could not set property"),
        ("/dev/video99", "Cannot read /dev/video99: No such file"),
    ],
)
def test_a_wrong_address_is_named_without_its_secret(server, url, words):
    with (
        pytest.raises(InputError, match=words) as caught,
        closing(LiveCameras(url.format(**server.ports, closed=free_port()))) as cameras,
    ):
        cameras.first()
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("ending", ["", " ! appsink drop=1"])
def test_a_pipeline_gives_its_picture(keep, ending):
    colour = int.from_bytes(bytes([*ORANGE, 255]), "little")
    source = f"gst:videotestsrc is-live=true pattern=solid-color foreground-color={colour}"
    (image,) = keep(LiveCameras(f"{source} ! video/x-raw,format=RGB,width=321,height=241{ending}")).first()
    assert image.shape == (241, 321, 3) and (image == ORANGE).all()


def test_recordings_play_in_step_with_no_frame_lost_and_start_again(tmp_path, keep):
    names = [record(tmp_path / f"{count}.mp4", numbered(count), 100) for count in (20, 30)]
    seen = [[], []]
    cameras = keep(LiveCameras(*names))
    for source, frames in zip(cameras.sources, seen, strict=True):
        source.listen(
            lambda capture, frames=frames: frames.append((capture.stamp_ns, number(capture.image())))
        )
    until(lambda: len(seen[1]) > 60)
    assert set(seen[1][1:50]) <= set(seen[0])
    assert {(b - a) % 20 for (_, a), (_, b) in pairwise(seen[0])} == {1}


def test_a_slow_reader_gets_the_newest_frames(server, keep):
    keep(NetworkCamera(server.url("rtsp", "cam"), numbered(900), 30))
    cameras = keep(LiveCameras(server.url("rtsp", "cam")))
    arrived = []
    cameras.sources[0].listen(arrived.append)
    synchronizer = Synchronizer([0], timeout_s=60)
    synchronizer.listen_to(cameras.sources, lambda: True)
    for _ in range(3):
        (capture,) = until(lambda: synchronizer.take(time.monotonic()))
        assert capture in arrived[-3:]
        until(lambda: capture not in arrived[-10:])  # noqa: B023


def test_a_camera_that_loses_power_gives_no_late_frame(pictures):
    with av.open(clip := BytesIO(), "w", "mpegts") as container:
        stream = container.add_stream("libx264", 10, {"tune": "zerolatency"}, width=640, height=480)
        for _ in range(10):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pictures[0], format="bgr24")))

    def send_and_hang():
        connection, _ = listener.accept()
        connection.recv(4096)
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + clip.getvalue())
        return connection

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        sent, stamps_ns = pool.submit(send_and_hang), []
        url = Url.parse(f"http://127.0.0.1:{listener.getsockname()[1]}/cam", CAMERA_SCHEMES)
        with pytest.raises(InputError, match="does not answer"):
            for capture in network_captures(url, DecoderOptions()):
                stamps_ns.append(capture.stamp_ns)
        sent.result().close()
    assert stamps_ns[-1] - stamps_ns[0] < 2e9
