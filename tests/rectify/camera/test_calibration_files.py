"""The calibrations that ROS, OpenCV and Kalibr save."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from support.calibration_files import ECHO, EUROC, FISHEYE, INI, KALIBR, PINHOLE, ROS, STEREO_INI, XML
from support.known import rig_of
from wa_rectify import InputError, load_lens
from wa_rectify.cli.main import app as wa_rectify
from wa_stitch import Hints
from wa_stitch.cli.main import app as wa_stitch

EIGHT = (-0.25, 0.07, 0.001, -0.002, 0.0, 0.3, -0.02, 0.01)
RATIONAL = replace(PINHOLE, model="rational_polynomial", distortion=EIGHT)
FOURTEEN = ROS.replace("cols: 5", "cols: 8").replace(
    "-0.002, 0]", "-0.002, 0, 0.3, -0.02, 0.01" + ", 0" * 6 + "]"
)
NO_DISTORTION = EUROC.replace("radial-tangential", "none").replace("-0.25, 0.07, 1e-3, -2e-3", "")


@pytest.fixture
def load(tmp_path):
    def load(text, name=""):
        (tmp_path / "lens é").write_text(text, "utf-8")
        return load_lens(f"{tmp_path}/lens é{name}")

    return load


def by_opencv(suffix, **values):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in values.items():
        storage.write(key, np.array(value) if isinstance(value, tuple) else value)
    return storage.releaseAndGetString()


@pytest.mark.parametrize(
    ("text", "name", "lens"),
    [
        (ROS, "", PINHOLE),
        (ROS, ":front", PINHOLE),
        (FOURTEEN, "", RATIONAL),
        (ECHO, "", PINHOLE),
        (INI, "", PINHOLE),
        (INI.replace("[pair", "[externals]\ntranslation\n0 0 0\nrotation\n0 0 0\n[pair"), "", PINHOLE),
        (INI.replace("-0.002 0.0", "-0.002 0.0 0.3 -0.02 0.01 ; eight"), "", RATIONAL),
        (STEREO_INI, ":left", PINHOLE),
        (STEREO_INI, ":pair/right", replace(PINHOLE, fx=499, width=820)),
        (XML, "", FISHEYE),
        (KALIBR, ":cam0", PINHOLE),
        (KALIBR.replace("cam1", "fisheye1"), ":fisheye1", FISHEYE),
        (EUROC, "", PINHOLE),
        (NO_DISTORTION, "", replace(PINHOLE, distortion=())),
    ],
    ids=range(14),
)
def test_each_tools_file_gives_its_lens(load, text, name, lens):
    assert load(text, name) == lens


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_what_opencv_writes_is_read(load, suffix):
    matrix, size = PINHOLE.camera_matrix, np.int32([800, 600])
    one = by_opencv(suffix, cameraMatrix=matrix, distCoeffs=(*EIGHT, *[0.0] * 6), imageSize=size, k1=0.5)
    assert load(one) == RATIONAL
    sides = {"K1": matrix, "D1": EIGHT[:4], "K2": FISHEYE.camera_matrix, "D2": FISHEYE.distortion}
    assert load(by_opencv(suffix, camera_type="fisheye", width=800, height=600, **sides), ":2") == FISHEYE


@pytest.mark.parametrize(
    ("text", "before"),
    [
        (by_opencv(".yml", K=FISHEYE.camera_matrix, D=FISHEYE.distortion), "K:"),
        (by_opencv(".json", K=FISHEYE.camera_matrix, D=FISHEYE.distortion), '"K"'),
        (by_opencv(".xml", K=FISHEYE.camera_matrix, D=FISHEYE.distortion), "<K "),
    ],
    ids=["yaml", "json", "xml"],
)
def test_adding_what_the_messages_ask_for_settles_an_ambiguous_file(load, text, before):
    for cause, count in (("does not give the size", 2), ("4 distortion coefficients.*ambiguous", 1)):
        with pytest.raises(InputError, match=cause) as caught:
            load(text)
        for entry in re.findall(r"`(.*?)`", str(caught.value))[:count]:
            text = text.replace(before, f"{entry}\n{before}".replace("WIDTH", "800").replace("HEIGHT", "600"))
    assert load(text) == FISHEYE


def test_a_fisheyes_ost_txt_needs_its_model_named(load):
    text = INI.replace("-0.002 0.0", "-0.002")
    with pytest.raises(InputError, match="the line `distortion_model` with the line `equidistant` under it"):
        load(text)
    assert load(text + "distortion_model\nequidistant") == replace(PINHOLE, model="equidistant")


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (KALIBR, "", "cameras cam0, cam1. Choose one, as in .*lens é:cam1"),
        (KALIBR, ":cam2", "cameras cam0, cam1"),
        (STEREO_INI, ":pair", "pair/right, pair/left"),
        (EUROC, ":cam0", "only camera has no name"),
        (ROS.replace("plumb_bob", "equidistant").replace("-0.002, 0]", "0, 0.1]"), "", "has 4 coefficients"),
        (ROS.replace("plumb_bob", "plum_bob"), "", "did you mean 'plumb_bob'"),
        (ROS.replace("401.5, 0, 512.25, 298.75, 0, 0", "0, 0, 512.25, 0, 401.5, 298.75"), "", "row by row"),
        (ROS.replace("image_height", "image_hieght"), "", "'image_hieght'; did you mean 'image_height'"),
        (ROS.replace("camera_matrix", "camera_matirx"), "", "did you mean 'camera_matrix'"),
        (ROS.replace("distortion_model", "distorsion_model"), "", "did you mean 'distortion_model'"),
        (ROS.replace("data", "datta"), "", "did you mean 'data'"),
        (ROS + "ofsets: {x: [], y: []}", "", "did you mean 'offsets'"),
        (KALIBR.replace("intrinsics: [3", "intrinsic: [3"), "", "did you mean 'intrinsics'"),
        (INI.replace("width", "widht"), "", "did you mean 'width'"),
        (INI.replace("510.5", "510,5"), "", "'510,5' is not a plain number"),
        (ROS.replace("-0.25", "-0,25"), "", "decimal comma"),
        (EUROC.replace("-0.25, 0.07, 1e-3, -2e-3", "-0,25, 0,07, 0,001, -0,002"), "", "decimal comma"),
        (EUROC.replace("-0.25", "-0,25"), "", "decimal comma"),
        (ECHO + ECHO, "", "second document"),
        (XML[:-30], "", "damaged.*line 12"),
        ("rate_hz: 200", "", "no camera_matrix"),
    ],
    ids=range(21),
)
def test_what_cannot_be_used_is_named(load, text, name, cause):
    with pytest.raises(InputError, match=cause):
        load(text, name)


def test_a_rig_gives_its_cameras_lenses(tmp_path):
    rig = rig_of()
    rig.save(tmp_path / "rig:2.yaml")
    assert load_lens(tmp_path / "rig:2.yaml:cam1") == rig.cameras[1].lens


def test_hints_choose_a_camera(tmp_path):
    (tmp_path / "ost.txt").write_text(STEREO_INI)
    (tmp_path / "hints.yaml").write_text("cameras:\n- camera_info: ost.txt:pair/left")
    assert load_lens(Hints.load(tmp_path / "hints.yaml").cameras["0"].camera_info) == PINHOLE


def test_commands_choose_a_camera_and_spare_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chain.yaml").write_text(KALIBR)
    cv2.imwrite("a.png", np.zeros((600, 800, 3), np.uint8))
    rectify = "a.png -o b.png --camera-info chain.yaml:cam1 --save-camera-info"
    calibrate = "calibrate a.png a.png --camera-info chain.yaml:cam0 --camera-info auto -o"
    for app, line in ((wa_rectify, rectify), (wa_stitch, calibrate)):
        assert "also an input" in CliRunner().invoke(app, f"{line} chain.yaml").output
    CliRunner().invoke(wa_rectify, f"{rectify} one.yaml")
    assert load_lens("one.yaml") == FISHEYE
