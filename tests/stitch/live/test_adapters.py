"""The nodes and the command behave alike. Each is driven through its console."""

import json
import signal
from dataclasses import replace
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import pytest

from loopback import NetworkCamera, Viewer, free_port
from support.commands import start, status_of
from support.known import WIDE, photograph, rig_of, through
from support.live import error_of, until
from wa_rectify.camera.rotations import from_yaw_pitch_roll
from wa_stitch import Rig


class Console:
    def __init__(self, address):
        self._address = address

    def ask(self, path, arguments=None):
        data = None if arguments is None else json.dumps(arguments).encode()
        request = Request(f"http://{self._address}/api/{path}", data, {"X-Console-Token": "none"})
        with build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response) if "json" in response.headers.get("content-type", "") else {}

    def press(self, action, **arguments):
        return self.ask(action, arguments)

    def calibrate(self):
        self.press("calibrate")
        return self.says("rig", "ok", "Calibrated to")

    def says(self, subject, level, words):
        def matching():
            self.ask("views/panorama")
            self.state = state = self.ask("state")
            notes = [*state.get("notes", []), *state.get("cameras", [])]
            return [
                n["message"]
                for n in notes
                if (n["name"], n["level"]) == (subject, level) and words in n["message"]
            ]

        return until(matching)[0]


@pytest.fixture(params=["nodes", "command"])
def launch(request, server):
    """Starts either with the same cameras and settings. The command is told no camera's name."""
    processes, address = [], f"127.0.0.1:{free_port()}"

    def launch(cameras, **settings):
        settings = {name: str(value) for name, value in {"console_address": address, **settings}.items()}
        if request.param == "nodes":
            request.getfixturevalue("robot").launch(list(cameras), console="true", **cameras, **settings)
        else:
            options = [
                f"--no-{name.replace('_', '-')}"
                if value == "false"
                else f"--{name.replace('_', '-')}={value}"
                for name, value in settings.items()
            ]
            processes.append(start("wa-stitch", "run", *cameras.values(), "--console", *options))
        until(lambda: status_of(f"http://{address}"))
        return Console(address)

    yield launch
    for process in processes:
        process.send_signal(signal.SIGINT)
        output = "".join(process.communicate(timeout=60))
        assert process.returncode == 0 and "Traceback" not in output, output


def only(host):
    """For what the other host's own tests cover."""
    return pytest.mark.parametrize("launch", [host], indirect=True)


def as_files(folder, **pictures):
    for name, picture in pictures.items():
        cv2.imwrite(str(folder / f"{name}.png"), picture)
    return {name: str(folder / f"{name}.png") for name in pictures}


@only("command")
def test_a_stream_waits_and_going_back_does_not_swap_the_cameras(
    launch, server, keep, pictures, good_rig, good_panorama, tmp_path
):
    good_rig.save(tmp_path / "rig.yaml")
    url, cameras = server.url("rtmp", "live/a"), as_files(tmp_path, right=pictures[1], left=pictures[0])
    console = launch(cameras, rig=tmp_path / "rig.yaml", stream=url, stream_at_start="false")
    viewer = keep(Viewer(url))
    console.says("streaming", "ok", "Not streaming")
    console.calibrate()
    assert [camera.name for camera in Rig.load(tmp_path / "rig.yaml").cameras] == ["right", "left"]
    console.press("use_rig", rig=console.press("rigs")[1]["id"])
    assert not viewer.frames
    console.press("start_streaming")
    until(lambda: error_of(viewer.picture(), good_panorama) < 6)


@only("command")
def test_a_knocked_camera_is_noticed(launch, scene, pictures, good_rig, tmp_path):
    good_rig.save(tmp_path / "rig.yaml")
    lens = scene.cameras[1].lens
    cameras = as_files(
        tmp_path, left=pictures[0], right=through(pictures[1], lens, lens, from_yaw_pitch_roll(pitch_deg=3))
    )
    console = launch(cameras, rig=tmp_path / "rig.yaml")
    assert "right" in console.says("seams", "error", "knocked by about 3°")


def test_a_damaged_rig_is_reported_and_kept(launch, pictures, tmp_path):
    path = tmp_path / "rig.yaml"
    path.write_text("cameras: [left,")
    console = launch(as_files(tmp_path, left=pictures[0], right=pictures[1]), rig=path)
    assert str(path) in console.says("rig", "error", "damaged")
    assert path.read_text() == "cameras: [left,"
    message = console.calibrate()
    (kept,) = tmp_path.glob("rig.history/*")
    assert str(kept) in message and kept.read_text() == "cameras: [left,"
    assert Rig.load(path).error_px < 1


def test_a_dead_network_camera_has_the_rigs_name_for_it(launch, server, keep, tmp_path):
    lens, names = WIDE.resized(160, 120), [f"cam{number}" for number in range(1, 9)]
    rig = rig_of(range(0, 360, 45), lens)
    cameras = tuple(replace(camera, name=name) for camera, name in zip(rig.cameras, names, strict=True))
    replace(rig, cameras=cameras).save(tmp_path / "rig.yaml")
    keep(NetworkCamera(server.url("rtsp", "cam/alive"), [photograph(lens)] * 5, 5))
    urls = {name: server.url("rtsp", "cam/dead" if name == "cam6" else "cam/alive") for name in names}
    console = launch(urls, rig=tmp_path / "rig.yaml")
    assert console.says("cam6", "error", "no stream at that path").startswith("cam6: rtsp://")
    only_cam6 = "cam6 is silent, so its part of the panorama is black."
    until(lambda: console.says("panorama", "error", "silent") == only_cam6)
    assert [camera["name"] for camera in console.ask("state")["cameras"]] == names


@only("nodes")
def test_the_console_adds_a_view_that_outlasts_a_calibration(launch, pictures, good_rig, tmp_path):
    cameras = {name: str(tmp_path / f"{name}.png") for name in ("left", "right")}
    for path, picture in zip(cameras.values(), pictures, strict=True):
        cv2.imwrite(path, picture)
    good_rig.save(tmp_path / "rig.yaml")
    console = launch(cameras, rig=tmp_path / "rig.yaml")
    console.says("rig", "ok", "Using the rig")
    console.press("change_view", view="zoom", changes={"projection": "planar", "fov_deg": "40x0"})
    assert not Rig.load(tmp_path / "rig.yaml").views
    console.calibrate()
    assert Rig.load(tmp_path / "rig.yaml").canvas_of("zoom").fov_deg[0] == pytest.approx(40)
