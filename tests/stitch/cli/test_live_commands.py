import os
import signal

import cv2
import pytest
from typer.testing import CliRunner

from loopback import LOGIN, NetworkCamera, Viewer
from rectify.io.test_video_files import number, numbered, record
from support.commands import decoded, start, succeed
from support.live import compressed, error_of, raw, until, write_bag
from wa_rectify import InputError
from wa_rectify.io.sources.recordings import Recordings
from wa_stitch import Rig, Stitcher
from wa_stitch.cli.main import app as wa_stitch


@pytest.fixture
def rig(good_rig, tmp_path):
    good_rig.save(tmp_path / "rig.yaml")
    return tmp_path / "rig.yaml"


@pytest.fixture
def cameras(server, keep, pictures):
    urls = [server.url("rtsp", f"private/{name}", LOGIN) for name in ("left", "right")]
    for url, picture in zip(urls, pictures, strict=True):
        keep(NetworkCamera(url, [picture] * 10, 10))
        viewer = Viewer(url)
        until(lambda viewer=viewer: viewer.frames)
        viewer.close()
    return urls


@pytest.fixture
def run():
    processes = []
    yield (
        lambda *arguments, **options: (
            processes.append(start("wa-stitch", "run", *arguments, **options)) or processes[-1]
        )
    )
    for process in processes:
        process.kill()
        process.communicate()


def interrupted(process):
    process.send_signal(signal.SIGINT)
    output = "".join(process.communicate(timeout=60))
    assert process.returncode == 0 and "hunter2" not in output and "Traceback" not in output, output
    return output


def test_rtsp_in_rtmp_out(cameras, server, keep, run, rig, good_panorama, tmp_path):
    process = run(
        *cameras, "--rig", rig, "-o", server.url("rtmp", "live/hunter2"), "--record", tmp_path / "kept"
    )
    viewer = keep(Viewer(server.url("rtmp", "live/hunter2")))
    until(lambda: error_of(viewer.picture(), good_panorama) < 6 and len(viewer.frames) > 30)
    assert "left: Reading rtsp://127.0.0.1" in interrupted(process)
    (segment,) = (tmp_path / "kept").glob("*.ts")
    assert error_of(decoded(segment)[0][-1], good_panorama) < 9


def test_live_cameras_are_calibrated_and_filmed(cameras, tmp_path, pictures):
    succeed(wa_stitch, "calibrate", *cameras, "-o", tmp_path / "rig.yaml")
    assert not any("hunter2" in path.read_text() for path in tmp_path.iterdir())
    succeed(
        wa_stitch, "run", *cameras, "--rig", tmp_path / "rig.yaml", "-o", tmp_path / "a.mp4", "--seconds", 1.5
    )
    frames, _ = decoded(tmp_path / "a.mp4")
    assert len(frames) > 10 and error_of(frames[-1], Stitcher(Rig.load(tmp_path / "rig.yaml"))(pictures)) < 7


def test_live_cameras_of_another_shape_leave_an_earlier_video_alone(run, rig, tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"earlier")
    camera = "gst:videotestsrc is-live=true ! video/x-raw,width=640,height=360"
    process = run(camera, camera, "--rig", rig, "-o", tmp_path / "a.mp4", "--seconds", 1)
    assert process.wait(60) == 1 and "left is 640×360" in process.stderr.read()
    assert (tmp_path / "a.mp4").read_bytes() == b"earlier"


def test_a_live_run_that_cannot_draw_stops_with_the_reason(rig, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise InputError("The GPU has failed.")

    (tmp_path / "a.mp4").write_bytes(b"earlier")
    monkeypatch.setattr(Stitcher, "__call__", fail)
    camera = "gst:videotestsrc is-live=true ! video/x-raw,width=640,height=480"
    result = CliRunner().invoke(
        wa_stitch, ["run", camera, camera, "--rig", str(rig), "-o", str(tmp_path / "a.mp4")]
    )
    assert result.exit_code == 1 and "Error: The GPU has failed." in result.output
    assert (tmp_path / "a.mp4").read_bytes() == b"earlier"


def test_a_bag_is_streamed_and_converted(server, keep, run, rig, pictures, good_panorama, tmp_path):
    rows = [("/left/image_raw", raw, pictures[0], i / 5, i / 5) for i in range(50)]
    rows += [("/right/image_raw/compressed", compressed, pictures[1], i / 5, i / 5) for i in range(50)]
    bag = write_bag(tmp_path / "bag", rows)
    topics = f"{bag}:/left/image_raw", f"{bag}:/right/image_raw/compressed"
    viewer = keep(Viewer(server.url("rtmp", "live/a")))
    assert (
        run(
            *topics,
            "--rig",
            rig,
            "--stream-rate-hz",
            10,
            "--bitrate-kbps",
            3000,
            "-o",
            server.url("rtmp", "live/a"),
        ).wait(60)
        == 0
    )
    # The last frame may be a key frame, which the bitrate leaves coarser.
    assert error_of(viewer.picture(), good_panorama) < 8
    succeed(wa_stitch, "run", *topics, "--rig", rig, "-o", tmp_path / "a.mp4")
    frames, rate = decoded(tmp_path / "a.mp4")
    assert (len(frames), rate) == (50, 5) and error_of(frames[-1], good_panorama) < 4


def test_videos_are_moved_by_their_time_offsets(tmp_path):
    names = [record(tmp_path / name, numbered(30)) for name in ("a.mp4", "b.mp4")]
    assert [tuple(map(number, images)) for images in Recordings(names, [0, -0.2]).frames()] == [
        (i, i + 5) for i in range(25)
    ]


def test_an_open_address_needs_a_token(run, tmp_path, pictures, rig):
    cv2.imwrite(str(camera := tmp_path / "camera.png"), pictures[0])
    options = "--console", "--console-address", "0.0.0.0:0"
    process = run(camera, camera, "--rig", rig, *options, env=os.environ | {"WA_CONSOLE_TOKEN": ""})
    assert process.wait(60) == 1 and "export WA_CONSOLE_TOKEN" in process.stderr.read()
