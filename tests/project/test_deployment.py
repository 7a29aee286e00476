"""What can be checked of the images, the profiles and the doctor with no Docker and no Jetson."""

import os
import re
import runpy
import string
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import av
import pytest
import yaml
from packaging.requirements import Requirement

from loopback import MEDIAMTX, Viewer, free_port
from rectify.io.test_gst_codecs import TO_LIMITED_BT601
from rectify.io.test_stream_sender import fed
from rectify.io.test_video_files import CORNERS, QUARTERS, corners
from support.live import LiveCameras, until
from wa_rectify.io.codecs.gstreamer import GstPipeline
from wa_stitch.ros.launch.plan import plan

ROOT = Path(__file__).parents[2]
PINNING = runpy.run_path(str(ROOT / "scripts/pin_images.py"))
COMPOSE = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]


def program(name):
    return str(Path(sys.executable).with_name(name))


@pytest.mark.parametrize("name", ["Dockerfile", "orin.Dockerfile", "tx2nx.Dockerfile"])
def test_a_dockerfile_passes_the_linter_and_names_files_that_exist(name):
    text = (ROOT / "docker" / name).read_text()
    linted = subprocess.run([program("hadolint"), "-"], input=text, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")
    assert all((ROOT / each).is_file() for each in re.findall(r"docker/[\w./]+", text))
    assert all(os.access(ROOT / each, os.X_OK) for each in re.findall(r"docker/\w+\.sh", text))
    assert (ROOT / f"config/platforms/{re.search('WA_PLATFORM=(.*)', text)[1]}.yaml").is_file()


@pytest.mark.parametrize("image", PINNING["IMAGES"])
def test_an_images_pins_are_all_that_it_needs_and_have_wheels_for_it(image):
    pins = PINNING["pinned_file"](image)
    assert PINNING["resolved"](image, f"--constraints={pins}").split() == pins.read_text().splitlines()[1:]


@pytest.mark.parametrize(("python", "allowed"), [("3.10", ["1.18.1"]), ("3.12", ["1.27.0"])])
def test_pip_on_arm_gets_no_onnx_runtime_that_aborts_with_cores_offline(python, allowed):
    lines = re.findall(r'"(onnxruntime.*)"', (ROOT / "pyproject.toml").read_text())
    arm = {"platform_machine": "aarch64", "python_version": python}
    releases = ["1.18.1", "1.19.0", "1.26.0", "1.27.0"]
    for requirement in map(Requirement, lines):
        if not requirement.marker or requirement.marker.evaluate(arm):
            releases = list(requirement.specifier.filter(releases))
    assert releases == allowed


def profile(arguments):
    (process,) = plan(["left", "right"], arguments)
    path = process.ros_arguments[process.ros_arguments.index("--params-file") + 1]
    return yaml.safe_load(Path(path).read_text())["/**"]["ros__parameters"]


@pytest.mark.parametrize(
    ("platform", "codecs"),
    [
        ("tx2nx", "jetson jetson"),
        ("orin", "jetson jetson"),
        ("orin_nano", "jetson ffmpeg"),
        ("x86", "ffmpeg ffmpeg"),
    ],
)
def test_a_platform_chooses_its_codecs_also_under_a_copy_of_the_parameter_file(platform, codecs):
    values = profile({"platform": platform, "params_file": str(ROOT / "config/params.yaml")})
    assert f"{values['decoder']} {values['encoder']}" == codecs


def test_the_users_file_and_arguments_win_over_the_platform(tmp_path):
    (tmp_path / "mine.yaml").write_text("/**: {ros__parameters: {encoder: ffmpeg}}")
    values = profile({"platform": "orin", "params_file": str(tmp_path / "mine.yaml"), "device": "cpu"})
    assert values == {"decoder": "jetson", "encoder": "ffmpeg"}


def test_the_compose_files_launch_arguments_keep_the_cameras_secret(monkeypatch):
    for name in ("LEFT", "RIGHT"):
        monkeypatch.setenv(name, "rtsp://admin:${CAMERA_PASSWORD}@127.0.0.1/main")
    monkeypatch.setenv("CAMERA_PASSWORD", "s3cret")
    words = [re.sub(r"\$\{\w+:-\$(.*)\}", r"\1", word) for word in COMPOSE["stitch"]["command"][5:]]
    (process,) = plan(["left", "right"], dict(word.split(":=") for word in words))
    assert 'sources:=["${LEFT}", "${RIGHT}"]' in process.ros_arguments


@pytest.mark.skipif(not MEDIAMTX.exists(), reason="needs MediaMTX, which `make test` installs")
def test_the_media_server_shows_the_panorama_only_for_the_password(tmp_path):
    password = f"é {string.punctuation}\\n ".replace(":", "")
    rtmp, rtsp = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    settings = dict.fromkeys(COMPOSE["media"]["environment"], password)
    settings |= {"MTX_RTMPADDRESS": rtmp, "MTX_RTSPADDRESS": rtsp, "MTX_RTSPTRANSPORTS": "tcp"}
    settings |= {f"MTX_{name}": "no" for name in ("HLS", "WEBRTC", "SRT", "MOQ")}
    shell, script, _ = COMPOSE["media"]["entrypoint"]
    command = [shell, f"{ROOT}/docker{script}", MEDIAMTX, ROOT / "docker/mediamtx.yaml"]
    server = subprocess.Popen(command, env=settings | {"PATH": os.defpath}, cwd=tmp_path)
    try:
        url, encoded = f"rtmp://{rtmp}/panorama", quote(password, safe="")
        with fed(url, QUARTERS):
            for login in (f"{url}?user=viewer&pass={encoded}", f"rtsp://viewer:{encoded}@{rtsp}/panorama"):
                with closing(Viewer(login)) as viewer:
                    until(lambda: viewer.frames, 20)
                    assert corners(viewer.picture()) == pytest.approx(CORNERS, abs=4)
            with pytest.raises(av.FFmpegError), av.open(url, timeout=5) as stranger:
                next(stranger.decode(video=0))
    finally:
        server.kill()
        server.wait()


def doctor(folder, *options):
    command = [program("wa-stitch"), "doctor", "-o", folder / "doctor.txt", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, {
        line[6:20].strip(): (line[:4].strip(), line[22:]) for line in done.stdout.splitlines()
    }


def test_the_doctor_measures_a_rig_through_gstreamer(good_rig, tmp_path):
    good_rig.save(tmp_path / "rig.yaml")
    codecs = "--decoder", f"openh264dec ! {TO_LIMITED_BT601}", "--encoder", "openh264enc bitrate={bps}"
    _, found = doctor(tmp_path, "--rig", tmp_path / "rig.yaml", *codecs)
    assert {found[subject][0] for subject in ("Model", "Decoder", "Encoder", "Rate")} == {"ok"}
    assert "2 cameras into {}×{}".format(*good_rig.canvas.size) in found["Drawing"][1]
    assert "turns full-range BT.709 into limited-range BT.601" in found["Decoder"][1]
    drawing_hz, streaming_hz = map(int, re.findall(r"(\d+) Hz", found["Rate"][1]))
    assert drawing_hz > streaming_hz > 0


def test_the_doctor_names_each_fault_and_goes_on(tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"half a download")
    spoiling = "openh264dec ! videobalance contrast=0.5"
    status, found = doctor(
        tmp_path, "--model", tmp_path / "model.onnx", "--encoder", "nosuchenc", "--decoder", spoiling
    )
    assert status == 1 and found["Rate"][0] == "ok"
    for subject, words in [("Model", "damaged"), ("Encoder", "nosuchenc"), ("Decoder", "does not come back")]:
        assert found[subject][0] == "FIX" and words in found[subject][1]


def test_the_manuals_csi_pipeline_passes_the_launch_and_gives_frames_with_stand_in_elements(keep):
    (address,) = re.findall(r"^gst:nvarguscamerasrc .*", (ROOT / "docs/sources.md").read_text(), re.MULTILINE)
    (process,) = plan(["left", "right"], {"left": address, "right": address.replace("id=0", "id=1")})
    assert address in process.additional_env.values()
    # Only NVIDIA's elements have NVMM memory. With `identity` for both, GStreamer still reads those caps.
    unlinked = re.sub(r"nvarguscamerasrc sensor-id=0|nvvidconv .*", "identity", address)
    GstPipeline(unlinked.removeprefix("gst:")).close()
    stand_ins = {
        "nvarguscamerasrc sensor-id=0": "videotestsrc is-live=true pattern=red",
        "(memory:NVMM)": "",
        "nvvidconv": "videoconvert",
    }
    for real, stand_in in stand_ins.items():
        address = address.replace(real, stand_in)
    (image,) = keep(LiveCameras(address)).first()
    assert image.shape == (1232, 1640, 3) and image[0, 0] == pytest.approx([0, 0, 255], abs=3)
