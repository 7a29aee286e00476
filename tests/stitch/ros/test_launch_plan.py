import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.known import rig_of
from wa_rectify import InputError
from wa_stitch.rig.store import RigStore, rig_path
from wa_stitch.ros.launch.arguments import argument_descriptions, camera_names, named_cameras
from wa_stitch.ros.launch.config_files import transport_environment
from wa_stitch.ros.launch.plan import plan

ROOT = Path(__file__).parents[3]
CAMERAS = ["left", "right"]


def parameters(process):
    words = process.ros_arguments
    pairs = [word.split(":=", 1) for flag, word in zip(words[::2], words[1::2], strict=True) if flag == "-p"]
    return {name: yaml.safe_load(value) for name, value in pairs}


def test_unset_arguments_leave_the_parameter_file_alone():
    (process,) = plan(CAMERAS, dict.fromkeys(argument_descriptions(CAMERAS), ""))
    assert parameters(process) == {"cameras": CAMERAS}


def test_a_setting_is_a_launch_argument_unless_it_says_otherwise():
    (process,) = plan(CAMERAS, {"pool_s": "0.5", "jpeg_quality": "70", "frame_id": "another launch file's"})
    assert parameters(process) == {"cameras": CAMERAS, "pool_s": 0.5, "jpeg_quality": 70}


def test_separate_nodes_all_see_the_same_topics():
    processes = plan(CAMERAS, {"composed": "False", "left": "/port/image", "right": "demo"})
    assert [p.executable for p in processes] == ["stitch_node", "camera_node", "rectify_node", "rectify_node"]
    assert all("left/image_raw:=/port/image" in process.ros_arguments for process in processes)
    assert parameters(processes[0])["rig"] == "demo"


def test_the_demo_vehicle_brings_its_own_cameras_poses_and_rig():
    arguments = {"demo": "vehicle", "cameras": ""}
    (process,) = plan(named_cameras(arguments), arguments)
    values = parameters(process)
    assert (values["rig"], values["tf_poses"], values["sources"]) == (
        "demo_vehicle",
        "fixed",
        ["demo:vehicle"] * 4,
    )
    with pytest.raises(InputError, match="cameras of its own"):
        plan(CAMERAS, arguments)


def test_views_in_a_parameter_file_reach_the_node_as_one_text(tmp_path):
    (tmp_path / "own.yaml").write_text(
        "/**:\n  ros__parameters:\n    views:\n      top: {size: 0x320}\n      bowl:\n"
    )
    (process,) = plan(CAMERAS, {"params_file": str(tmp_path / "own.yaml")})
    written = yaml.safe_load(Path(process.ros_arguments[1]).read_text())["/**"]["ros__parameters"]
    assert yaml.safe_load(written["views"]) == {"top": {"size": [0, 320]}, "bowl": {}}


def test_urls_travel_in_the_environment():
    (process,) = plan(
        CAMERAS, {"left": "rtsp://a:hunter2@cam", "stream": "rtmp://far/hunter2", "time_offsets_s": "0,-1"}
    )
    values = parameters(process)
    assert "hunter2" not in repr(process) and values["time_offsets_s"] == [0.0, -1.0]
    assert process.additional_env[values["sources"][0][2:-1]] == "rtsp://a:hunter2@cam"
    assert process.additional_env[values["stream"][2:-1]] == "rtmp://far/hunter2"


def test_a_parameter_file_may_ask_for_nodes(tmp_path):
    (tmp_path / "params.yaml").write_text("/**:\n  ros__parameters: {console: true, record: kept}")
    processes = plan(CAMERAS, {"composed": "false", "params_file": str(tmp_path / "params.yaml")})
    assert [process.executable for process in processes[:3]] == ["stitch_node", "stream_node", "console_node"]


def test_other_transports_go_through_republish():
    ours, left, right, relay, panorama = plan(
        CAMERAS, {"transport": "ffmpeg", "left": "/a/image/ffmpeg", "panorama_transport": "theora"}
    )
    assert {"in/ffmpeg:=/a/image_reliable/ffmpeg", "out:=/a/image_decoded"} < set(left.ros_arguments)
    assert "left/image_raw:=/a/image_decoded" in ours.ros_arguments
    assert parameters(relay)["inputs"] == ["/a/image/ffmpeg", "right/image_raw/ffmpeg"]
    assert right.arguments == ["ffmpeg", "raw"]
    assert {"in:=panorama", "out/theora:=panorama/theora"} < set(panorama.ros_arguments)
    assert len(plan(CAMERAS, {"transport": "compressed", "panorama_transport": "raw"})) == 1


@pytest.mark.parametrize("name", ["007", "yes", 'a "b": [c] # é', "$(env HOME)"])
def test_text_stays_text(name):
    assert parameters(plan(CAMERAS, {"rig": name})[0])["rig"] == name


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"left": "rtps://admin:hunter2@localhost/1"}, "left.*must begin with"),
        ({"right": "rtsp://admin:${NO_SUCH_NAME}@localhost"}, "right.*NO_SUCH_NAME is not set"),
        ({"stream": "localhost/live/hunter2"}, "stream.*must begin with"),
        ({"console_address": "8080"}, "HOST:PORT"),
        ({"record": "rtmp://localhost/live/hunter2"}, "record.*looks like a URL"),
        ({"rig": "rtsp://admin:hunter2@localhost/1"}, "rig.*looks like a URL"),
        ({"size": "big"}, "size.*two numbers"),
        ({"composed": "maybe"}, "composed"),
        ({"namespace": "my robot"}, "namespace"),
        ({"params_file": "nowhere.yaml"}, "nowhere.yaml"),
    ],
)
def test_a_bad_argument_is_named(arguments, words):
    with pytest.raises(InputError, match=words) as caught:
        plan(CAMERAS, arguments)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("text", ["a,b,c", "a, b, c", "[a, b, c]", "['a','b','c']"])
def test_cameras_are_listed_as_people_type_them(text):
    assert camera_names(text) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("text", "words"), [("", "cameras:=front"), ("a,a", "of its own"), ("a,size", "size")]
)
def test_a_bad_list_of_cameras_is_named(text, words):
    with pytest.raises(InputError, match=words):
        camera_names(text)


def test_the_transport_profile_gives_way_to_the_users():
    def profile(**environment):
        return transport_environment(ROOT / "config", environment).get("FASTRTPS_DEFAULT_PROFILES_FILE")

    assert "UDPv4" in Path(profile()).read_text()
    assert "UDPv4" not in Path(profile(ROS_LOCALHOST_ONLY="1")).read_text()
    assert profile(FASTRTPS_DEFAULT_PROFILES_FILE="mine.xml") is None
    assert profile(FASTDDS_BUILTIN_TRANSPORTS="LARGE_DATA") is None


def test_the_parameter_file_is_up_to_date():
    fresh = subprocess.check_output([sys.executable, ROOT / "scripts/write_params.py"], encoding="utf-8")
    assert (ROOT / "config/params.yaml").read_text(encoding="utf-8") == fresh
    page = subprocess.check_output(
        [sys.executable, ROOT / "scripts/write_params.py", "--page"], encoding="utf-8"
    )
    assert (ROOT / "docs/settings.md").read_text(encoding="utf-8") == page


def test_rigs_are_kept_by_namespace_and_name(monkeypatch, tmp_path):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    assert rig_path("default", "/") == tmp_path / "wa_stitch/default.yaml"
    assert rig_path("mast", "/boat/bow") == tmp_path / "wa_stitch/boat/bow/mast.yaml"
    assert rig_path("mast.yaml", "/boat") == Path.cwd() / "mast.yaml"


def test_a_rig_of_other_cameras_is_refused_and_never_lost(good_rig, tmp_path):
    store = RigStore(tmp_path / "rig.yaml", ["port", "starboard"])
    good_rig.save(store.path)
    with pytest.raises(InputError, match="left, right, not port, starboard"):
        store.load()
    before = store.path.read_bytes()
    assert store.save(rig_of(), "").read_bytes() == before


def test_a_topic_that_is_cut_goes_through_the_camera_node():
    (process,) = plan(CAMERAS, {"left": "/port/image", "right": "right/image_raw#mirror"})
    assert parameters(process)["sources"] == ["", "topic:right_whole/image_raw#mirror"]
    remaps = {word for word in process.ros_arguments if "image_raw:=" in word}
    assert remaps == {
        "left/image_raw:=/port/image",
        "right_whole/image_raw:=right/image_raw",
        "right/image_raw:=right/cut/image_raw",
    }
    with pytest.raises(InputError, match="not both"):
        plan(CAMERAS, {"source": "both.mp4", "left": "left.mp4"})
