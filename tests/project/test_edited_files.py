"""Files edited by hand, saved on Windows, or damaged: the same result, or the cause by name."""

import random
import re
from contextlib import suppress

import cv2
import numpy as np
import PIL.Image
import pytest

from rectify.io.test_video_files import QUARTERS, record
from support.calibration_files import EUROC, GYROFLOW, HINTS, INI, KALIBR, PARAMS, ROS, XML
from support.known import rig_of
from wa_rectify import InputError, load_lens
from wa_rectify.io.files.access import read_yaml, write_yaml
from wa_rectify.io.sources.recordings import Recordings
from wa_stitch import Hints, Rig
from wa_stitch.ros.launch.plan import plan


def read_rig(path):
    return [(each.name, each.lens, each.rig_from_camera.tolist()) for each in Rig.load(path).cameras]


def read_params(path):
    words = plan(["left", "right"], {"params_file": str(path)})[0].ros_arguments
    return read_yaml(words[1], "copy") if "--params-file" in words else {}


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    """Each kind of file: a clean one, and its reader."""
    path = tmp_path_factory.mktemp("clean") / "rig.yaml"
    rig_of().save(path)
    lenses = {"ros": ROS, "ini": INI, "xml": XML, "euroc": EUROC, "gyroflow": GYROFLOW}
    return {
        "rig": (path.read_text("utf-8"), read_rig),
        "hints": (HINTS, Hints.load),
        "params": (PARAMS, read_params),
        "kalibr": (KALIBR, lambda path: load_lens(f"{path}:cam1")),
        **{name: (text, load_lens) for name, text in lenses.items()},
    }


each_kind = pytest.mark.parametrize(
    "kind", ["rig", "hints", "params", "kalibr", "ros", "ini", "xml", "euroc", "gyroflow"]
)


@each_kind
def test_windows_and_editors_change_nothing(kinds, kind, tmp_path):
    text, read = kinds[kind]
    path = tmp_path / "file"
    path.write_text(text, "utf-8")
    clean = read(path)
    for data in [
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + text).encode("utf-16-be"),
        text.replace("\n", "\r").encode(),
        text.replace("\n", " \t\n").replace(": ", ":\t").encode(),
        text.replace("0.001", "1e-3").rstrip().encode(),
    ]:
        path.write_bytes(data)
        assert read(path) == clean


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("hints", "    yaw_deg", "\tyaw_deg", "line 4: it is indented with a tab"),
        ("hints", "masks/left.png", "\u201cleft.png\u201d", "line 6: .*left double quotation mark"),
        ("hints", "-45", "\u221245", "line 4: .*minus sign"),
        ("hints", "    mask", "\u00a0\u00a0  mask", "line 6: .*no-break space"),
        ("hints", ": 12.5", ":\u00a012.5", "line 1: .*no-break space"),
        ("hints", "distance_m", "```yaml\ndistance_m", "line 1: ``` is not YAML"),
        ("hints", "masks/left.png", '"C:\\Users\\left.png"', "line 6: a backslash"),
        ("hints", "masks/left.png", "~nobody-here/left.png", "no such user"),
        ("hints", "12.5", "12,5", "distance_m: '12,5' is not a plain number.*decimal point"),
        ("hints", "-45", "-45°", "yaw_deg: '-45°' is not a plain number"),
        ("hints", "-45", "1:30", "'1:30' is not a plain number"),
        ("hints", "45.5", "45,5", "line 7: .*decimal comma"),
        ("hints", "-0.5", "-0,5", "position_m: .*decimal comma"),
        ("hints", "{yaw_deg: 45.5, fixed: true}", "yaw_deg=45", "a colon and a space"),
        ("hints", "0.001]", "0.001", "line 6: .*from line 5"),
        ("rig", "format_version", "format_verison", "did you mean 'format_version'"),
        ("rig", "image_width", "image_widht", "cameras.0.lens: .*did you mean 'image_width'"),
        ("rig", "    image_width", "    offset: {}\n    image_width", "did you mean 'offsets'"),
        ("rig", "rows", "rowes", "did you mean 'rows'"),
        ("params", "timeout_s", "timout_s", r"under /\*\*: .*did you mean 'timeout_s'"),
        ("params", "size", "fov", "did you mean 'fov_deg'"),
        ("params", "use_sim_time", "use_simtime", "did you mean 'use_sim_time'"),
        ("params", "ros__", "ros_", "did you mean 'ros__parameters'"),
        ("params", "stream:", "stream_node:", "did you mean 'stream'"),
        ("params", "  ros__parameters:\n", "", "'time_offsets_s' is out of place"),
        ("params", "timeout_s: 1", "timeout_s:", "timeout_s: it has no value"),
        ("params", "timeout_s: 1", "timeout_s: 100", "timeout_s: .*60"),
    ],
)
def test_a_slip_is_named(kinds, tmp_path, kind, old, new, cause):
    text, read = kinds[kind]
    (tmp_path / "file").write_text(text.replace(old, new, 1), "utf-8")
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "file")


def test_an_old_windows_encoding_is_named(tmp_path):
    (tmp_path / "file").write_text(HINTS + "# 45° each way", "cp1252")
    with pytest.raises(InputError, match=r"Line 8 .* Save the file as UTF-8"):
        Hints.load(tmp_path / "file")


def test_values_mean_what_was_typed(tmp_path):
    text = "cameras:\n  no: &a {yaw_deg: 045, fixed: yes}\n  007: {<<: *a, mask: masks\\a.png}"
    (tmp_path / "file").write_text(text)
    first, second = Hints.load(tmp_path / "file").for_cameras(["no", "007"])
    assert (first.yaw_deg, first.fixed, second.yaw_deg, second.mask) == (
        45,
        True,
        45,
        tmp_path / "masks/a.png",
    )


def test_any_name_that_is_written_is_read_back(tmp_path):
    names = {"names": ["\u201cbow\u201d", "045", "1e3", "no", "true", "2027-01-04", "a\n%YAML:1.0", ""]}
    write_yaml(tmp_path / "file", names)
    assert read_yaml(tmp_path / "file", "list") == names


def test_a_lens_in_a_rig_may_keep_its_other_ros_keys(kinds, tmp_path):
    text = kinds["rig"][0]
    (tmp_path / "a").write_text(text)
    (tmp_path / "b").write_text(text.replace("  lens:\n", "  lens:\n    camera_name: a\n    binning_x: 0\n"))
    assert read_rig(tmp_path / "a") == read_rig(tmp_path / "b")


def test_other_peoples_parameters_are_left_alone(tmp_path):
    (tmp_path / "file").write_text(
        "/**: {ros__parameters: {robot_name: ada, qos_overrides./panorama.publisher.depth: 3}}\n"
        "planner: {ros__parameters: {record: true, speeds: [1, 0.5], size: 3}}\n"
        "/front/camera: {ros__parameters: {device: /dev/video0, pixel_format: yuyv}}\n"
        "boat:\n  left_rectify: {ros__parameters: {keep: all, cameras: [a, b]}}\n"
    )
    assert read_params(tmp_path / "file") == {
        "/**": {"ros__parameters": {"qos_overrides./panorama.publisher.depth": 3}},
        "boat/left_rectify": {"ros__parameters": {"keep": "all"}},
    }


def test_every_documented_parameter_is_known(request):
    path = request.config.rootpath / "config/params.yaml"
    documented = read_yaml(path, "parameter file")["/**"]["ros__parameters"]
    assert read_params(path)["/**"]["ros__parameters"].keys() == documented.keys() - {"cameras"}


def test_ros_reads_the_parameters_as_they_were_meant(tmp_path):
    rclpy = pytest.importorskip("rclpy")
    from support.robot import use_loopback

    text = PARAMS.replace("timeout_s: 1", "timeout_s: &one 1\n    pool_s: *one\n    frame_id: '007'")
    text += "    qos_overrides: {/panorama: {subscription: {depth: 3}}}\n"
    (tmp_path / "file").write_text(text, "utf-16")
    (process,) = plan(["left", "right"], {"params_file": str(tmp_path / "file"), "rig": "mast"})
    with pytest.MonkeyPatch.context() as patch:
        use_loopback(patch)
        context = rclpy.Context()
        context.init(["--ros-args", *process.ros_arguments])
        node = rclpy.create_node(
            "stream", context=context, automatically_declare_parameters_from_overrides=True
        )
        values = {name: each.value for name, each in node.get_parameters_by_prefix("").items()}
        node.destroy_node()
        context.shutdown()
    assert list(values["time_offsets_s"]) == [0, -0.1] and list(values["size"]) == [0, 320]
    assert [values[name] for name in ("pool_s", "frame_id", "record", "rig")] == [1, "007", "kept é", "mast"]
    assert values["use_sim_time"] is True and values["qos_overrides./panorama.subscription.depth"] == 3


_JUNK = (
    "[ ] { } : - , ~ [] {} [[]] .nan .inf -1 0 1e999 true x *a &a !!set !!binary !!float << ? \0 é < \n \t"
)


@each_kind
def test_a_mutated_file_is_read_or_refused(kinds, kind, tmp_path):
    text, read = kinds[kind]
    words, rng = re.findall(r"[\w.-]+|\s+|.", text), random.Random(kind)
    for _ in range(300):
        mutated = words.copy()
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(mutated))
            mutated[at : at + rng.choice([0, 1, 1, 1, 9])] = [
                rng.choice(rng.choice([_JUNK.split(" "), words]))
            ]
        (tmp_path / "file").write_text("".join(mutated), "utf-8")
        with suppress(InputError):
            read(tmp_path / "file")


@pytest.mark.parametrize("kind", ["kalibr", "ros", "ini", "xml", "euroc"])
def test_a_calibration_that_lost_a_line_is_right_or_refused(kinds, kind, tmp_path):
    text, read = kinds[kind]
    lines, lenses = text.splitlines(keepends=True), set()
    for lost in range(len(lines) + 1):
        (tmp_path / "file").write_text("".join(lines[:lost] + lines[lost + 1 :]))
        with suppress(InputError):
            lenses.add(read(tmp_path / "file"))
    assert len(lenses) == 1


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".bmp", ".mp4", ".mkv", ".avi", ".ts"])
def test_a_mutated_picture_is_read_or_refused(suffix, tmp_path):
    path, rng = tmp_path / f"file{suffix}", np.random.default_rng(0)
    if cv2.haveImageWriter(str(path)):
        picture = PIL.Image.fromarray(QUARTERS)
        picture.getexif()[0x0112] = 6
        picture.save(path, exif=picture.getexif())
    else:
        record(path, [QUARTERS] * 4)
    whole = np.fromfile(path, np.uint8)
    for _ in range(40):
        mutated = whole.copy()
        # Headers are at either end.
        mutated[rng.integers(-(reach := min(len(whole), rng.choice([60, 900]))), reach, 4)] = rng.integers(
            256, size=4
        )
        mutated.tofile(path)
        with suppress(InputError):
            (image,) = Recordings([str(path)]).first()
            assert image.dtype == np.uint8 and image.shape[2] == 3
