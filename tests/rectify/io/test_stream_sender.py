import signal
import threading
import time
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import av
import cv2
import numpy as np
import psutil
import pytest

from loopback import Viewer, free_port
from rectify.io.test_video_files import CORNERS, QUARTERS, corners
from support.live import error_of, until
from wa_rectify.io.address import SERVER_SCHEMES, Url
from wa_rectify.io.sinks.live_encoder import LiveEncoder
from wa_rectify.io.sinks.pacer import Pacer
from wa_rectify.io.sinks.stream_sender import StreamSender
from wa_rectify.options.video import EncoderOptions, RecordingOptions
from wa_rectify.runtime.threads import start_thread

NOISE = np.random.default_rng(0).integers(0, 256, (8, 240, 320, 3), np.uint8)


class Output(NamedTuple):
    encoder: LiveEncoder
    sender: StreamSender

    @property
    def status(self):
        return self.encoder.status(self.sender)


def helpers(module):
    return [
        child for child in psutil.Process().children() if f"wa_rectify.io.sinks.{module}" in child.cmdline()
    ]


@contextmanager
def fed(target, *pictures, **encoding):
    """A sender that is offered these pictures in turn, at 20 Hz."""
    target = Url.parse(target, SERVER_SCHEMES) if isinstance(target, str) else target
    encoder, done = LiveEncoder(EncoderOptions(**encoding)), threading.Event()
    sender = encoder.add_output(target)
    sender.switch(True)

    def feed():
        while not done.wait(0.05):
            encoder.offer(pictures[int(time.monotonic() * 20) % len(pictures)])

    start_thread("feed", feed)
    try:
        yield Output(encoder, sender), done
    finally:
        done.set()
        encoder.close()


def frames_in(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]


@pytest.mark.parametrize("scheme", SERVER_SCHEMES)
def test_each_kind_of_url_carries_an_odd_picture(server, keep, pictures, scheme, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    picture = pictures[0][:333, :501]
    url = server.url(scheme, "live/key").replace(
        "/live", "?streamid=publish:live" if scheme == "srt" else "/live"
    )
    with fed(url, picture) as (sender, _):
        viewer = keep(Viewer(server.url("rtmp", "live/key")))
        until(lambda: error_of(viewer.picture(), picture) < 4)
        assert sender.status[:2] == ("ok", f"Streaming to {scheme}://127.0.0.1:{server.ports[scheme]}.")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("rtmp://127.0.0.1:{closed}/live/s3cret", "Nothing listens"),
        ("rtmp://127.0.0.1:{rtmp}/private/s3cret", "Check the URL, the stream key and the password"),
        ("rtmps://127.0.0.1:{rtmps}/live/s3cret", "not trusted"),
        ("rtsp://admin:s3cret@127.0.0.1:{rtsp}/private", "refused the user name or password"),
        ("srt://127.0.0.1:{srt}?streamid=publish:private:admin:s3cret", "does not take the connection"),
        ("srt://127.0.0.1:{closed}?passphrase=s3cret-phrase", "does not take the connection"),
    ],
)
def test_a_refusal_is_named_without_its_secret(server, url, words, capfd):
    with fed(url.format(**server.ports, closed=free_port()), QUARTERS) as (sender, _):
        until(lambda: words in sender.status.message)
        assert "s3cret" not in sender.status.message + str(capfd.readouterr())


def test_a_pause_keeps_the_timestamps_steady_and_turns_black(server, keep):
    with fed(
        server.url("rtmp", "live/a"), QUARTERS, stream_rate_hz=10, keyframe_s=0.5, stream_size="128x0"
    ) as (sender, done):
        viewer = keep(Viewer(server.url("rtmp", "live/a")))
        until(lambda: len(viewer.frames) > 5)
        assert viewer.picture().shape == (96, 128, 3)
        assert corners(viewer.picture()) == pytest.approx(CORNERS, abs=4)
        done.set()
        until(lambda: viewer.picture().max() < 3)
        assert sender.status.level == "warn"
        frames = list(viewer.frames)[3:]
    assert len(frames) > 20 and np.median(np.diff([frame.time for frame in frames])) == pytest.approx(
        0.1, abs=0.002
    )
    assert np.median(np.diff([frame.time for frame in frames if frame.key_frame])) == pytest.approx(
        0.5, abs=0.01
    )


def test_a_frozen_server_is_named_and_costs_the_recording_of_the_same_encoder_nothing(server, keep, tmp_path):
    with fed(server.url("rtmp", "live/a"), *NOISE, bitrate_kbps=100_000, stream_rate_hz=20) as (stream, _):
        until(lambda: stream.status.message.endswith(f"{server.ports['rtmp']}."))
        recording = Output(stream.encoder, stream.encoder.add_output(RecordingOptions(record=str(tmp_path))))
        recording.sender.switch(True)
        until(lambda: recording.status.message == f"Recording into {tmp_path}.")
        assert len(helpers("encoder_process")) == 1
        server.process.send_signal(signal.SIGSTOP)
        until(lambda: "skips pictures" in stream.status.message)
        until(lambda: "stalled" in stream.status.message)
        server.process.send_signal(signal.SIGCONT)
        viewer = keep(Viewer(server.url("rtmp", "live/a")))
        until(lambda: viewer.frames and stream.status.level == "ok")
    (segment,) = tmp_path.glob("*.ts")
    with av.open(str(segment)) as container:
        times_s = [frame.time for frame in container.decode(video=0)]
    assert times_s[-1] - times_s[0] > 5 and np.diff(times_s).max() < 1


def test_a_second_output_does_not_wait_for_a_rare_key_frame_and_outlives_the_encoder(server, tmp_path):
    with fed(server.url("rtmp", "live/a"), QUARTERS, keyframe_s=20) as (stream, _):
        until(lambda: stream.status.message.endswith(f"{server.ports['rtmp']}."))
        stream.encoder.add_output(RecordingOptions(record=str(tmp_path))).switch(True)
        start_s = time.monotonic()
        until(lambda: list(tmp_path.glob("*.ts")))
        assert time.monotonic() - start_s < 10
        helpers("encoder_process")[0].kill()
        until(lambda: "encoder has stalled" in stream.status.message)
        until(lambda: stream.status.level == "ok")
        time.sleep(0.3)
    (segment,) = tmp_path.glob("*.ts")
    with av.open(str(segment)) as container:
        frames = list(container.decode(video=0))
    assert sum(frame.key_frame for frame in frames) == 2
    assert np.diff([frame.time for frame in frames]).min() > 0
    assert corners(frames[-1].to_ndarray(format="bgr24")) == pytest.approx(CORNERS, abs=4)


def test_an_output_that_has_failed_does_not_wait_for_a_rare_key_frame(tmp_path, monkeypatch):
    monkeypatch.setattr("wa_rectify.io.sinks.live_encoder._KEY_FRAME_PATIENCE_S", 0.6)
    (folder := tmp_path / "video").touch()
    with fed(RecordingOptions(record=str(folder)), QUARTERS, keyframe_s=20) as (recording, _):
        until(lambda: "Cannot record into" in recording.status.message)
        folder.unlink()
        start_s = time.monotonic()
        until(lambda: recording.status.level == "ok")
        assert time.monotonic() - start_s < 10


@pytest.mark.parametrize(
    ("asked", "canvas", "size"),
    [
        ("auto", (1401, 700), (1400, 700)),
        ("auto", (16000, 2000), (4096, 512)),
        ("0x720", (3000, 1000), (2160, 720)),
    ],
)
def test_the_size_is_even_and_playable(asked, canvas, size):
    assert EncoderOptions(stream_size=asked).size_for(*canvas) == size


def test_recording_keeps_to_its_limit_and_spares_other_files(tmp_path):
    (tmp_path / "holiday.ts").write_bytes(bytes(2_000_000))
    with fed(
        RecordingOptions(record=str(tmp_path), record_limit_gb=0.001),
        *NOISE,
        bitrate_kbps=4000,
        keyframe_s=0.1,
    ):
        until(lambda: list(tmp_path.glob("000015_*")))
    segments = sorted(tmp_path.glob("0*.ts"))
    assert 700_000 < sum(path.stat().st_size for path in segments) <= 1_000_000
    assert (tmp_path / "holiday.ts").stat().st_size == 2_000_000
    assert np.diff([int(path.name[:6]) for path in segments]).tolist() == [1] * (len(segments) - 1)
    assert all(frames_in(path) for path in segments[:-1])


def test_a_recording_plays_after_a_power_cut_and_goes_on_in_a_new_file(tmp_path, pictures):
    with fed(RecordingOptions(record=str(tmp_path)), pictures[0], cv2.flip(pictures[0], 1)):
        first = until(lambda: [path for path in tmp_path.iterdir() if path.stat().st_size > 150_000])[0]
        (writer,) = helpers("output_process")
        writer.kill()
        until(lambda: list(tmp_path.glob("000002_*")))
    first.write_bytes(first.read_bytes()[:-1001])
    errors = [min(error_of(f, pictures[0]), error_of(f[:, ::-1], pictures[0])) for f in frames_in(first)[:-1]]
    assert len(errors) > 10 and max(errors) < error_of(pictures[0], pictures[0][:, ::-1]) / 2


def test_a_folder_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "file").touch()
    with fed(RecordingOptions(record=str(tmp_path / "file")), QUARTERS) as (sender, _):
        until(lambda: "Cannot record into" in sender.status.message)
    with fed(RecordingOptions(record=str(tmp_path)), QUARTERS):
        until(lambda: list(tmp_path.glob("*.ts")))
        with fed(RecordingOptions(record=str(tmp_path)), QUARTERS) as (second, _):
            until(lambda: "Something else records" in second.status.message)


def test_a_pause_repeats_one_black_array_so_that_it_is_sent_only_once(monkeypatch):
    monkeypatch.setattr("wa_rectify.io.sinks.pacer._STALE_S", -1)
    pacer = Pacer(1000)
    pacer.offer(np.full((72, 64), 200, np.uint8))
    (_, first, _), (_, second, _) = islice(pacer.slots(lambda: True), 2)
    assert first is second and first[:48].max() == 16
