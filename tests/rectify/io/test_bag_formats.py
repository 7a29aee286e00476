import gzip
import os
import re
import shutil
import sqlite3
import tarfile
from contextlib import closing

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from support.live import TYPES, raw
from wa_rectify import InputError
from wa_rectify.io.bags.storage import zstd
from wa_rectify.io.bags.topic import BagTopic, bag_and_topic, cameras_in, messages_of_type
from wa_rectify.io.frames.yuv import as_bgr

TOPIC, START_NS = "/left/image_raw", 10**18
# Noise, so that a frame takes the same room in a compressed file.
FRAMES = np.random.default_rng(0).integers(1, 256, (60, 48, 64, 3), np.uint8)
ROS1 = get_typestore(Stores.ROS1_NOETIC)


def serialized(number):
    return bytes(TYPES.serialize_cdr(raw(FRAMES[number], START_NS + number * 10**8), "sensor_msgs/msg/Image"))


def write_ros2(folder, storage, compression=None, numbers=range(60)):
    writer = rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection(TOPIC, "sensor_msgs/msg/Image", typestore=TYPES)
        for number in numbers:
            writer.write(connection, START_NS + number * 10**8, serialized(number))
    return next(file for file in folder.iterdir() if file.suffix != ".yaml")


def ros1_message(kind, *fields):
    return ROS1.types[kind.replace("/", "/msg/")](*fields)


def ros1_header(number):
    stamp = ros1_message("builtin_interfaces/Time", *divmod(START_NS + number * 10**8, 10**9))
    return ros1_message("std_msgs/Header", number, stamp, "optical")


def write_ros1(path, compression=None, others=()):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 45_000
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    images = [
        ros1_message("sensor_msgs/Image", ros1_header(number), 48, 64, "bgr8", 0, 192, frame.ravel())
        for number, frame in enumerate(FRAMES)
    ]
    with writer:
        # ROS 1 allows a topic with no leading slash.
        for topic, messages in [*others, (TOPIC[1:], images)]:
            kind = messages[0].__msgtype__
            connection = writer.add_connection(topic, kind, typestore=ROS1)
            for number, message in enumerate(messages):
                writer.write(connection, START_NS + number * 10**8, ROS1.serialize_ros1(message, kind))
    return path


def read(path):
    """The numbers of its frames, which must be exact, and its notes. No file may change."""
    folder = path if path.is_dir() else path.parent
    before = {file: file.stat().st_mtime_ns for file in folder.iterdir()}
    (name,) = cameras_in(str(path))
    bag = BagTopic(*bag_and_topic(name))
    numbers = [round(10 * (bag.origin_s - START_NS / 1e9 + seconds)) for seconds in bag.times_s]
    for step in (1, 25):
        images = list(map(as_bgr, bag.images_at(bag.times_s[::step])))
        assert np.array_equal(images, FRAMES[numbers[::step]])
    assert {file: file.stat().st_mtime_ns for file in folder.iterdir()} == before
    return numbers, " ".join(bag.notes)


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_a_ros_1_bag_is_read_whole_or_cut_off_whatever_its_name(tmp_path, compression):
    bag = write_ros1(tmp_path / "run.bag", compression)
    assert read(bag.rename(tmp_path / "run.mp4")) == (list(range(60)), "")

    # As the recorder leaves it: no index, and the size of the open chunk is still zero.
    data = bytearray((tmp_path / "run.mp4").read_bytes())
    index = data.index(b"index_pos=") + 10
    data[index : index + 8] = bytes(8)
    open_chunk = list(re.finditer(rb"compression=\w+.{4}size=.{4}", data, re.DOTALL))[8].end()
    data[open_chunk - 4 : open_chunk + 4] = bytes(8)
    (active := tmp_path / "run.bag.active").write_bytes(data[: open_chunk + 25_000])
    numbers, notes = read(active)
    assert numbers == list(range(40 if compression else 42)) and "cut off" in notes


def test_a_ros_1_bag_gives_its_lens_and_odometry(tmp_path):
    matrix = np.array([50.0, 0, 31.5, 0, 51, 23.5, 0, 0, 1])
    roi = ros1_message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    fields = "plumb_bob", np.array([-0.1, 0, 0, 0, 0]), matrix, np.eye(3).ravel(), np.zeros(12), 0, 0, roi
    info = ros1_message("sensor_msgs/CameraInfo", ros1_header(0), 48, 64, *fields)
    point, still = (
        ros1_message("geometry_msgs/Point", 7, 0, 0),
        ros1_message("geometry_msgs/Vector3", 0, 0, 0),
    )
    pose = ros1_message("geometry_msgs/Pose", point, ros1_message("geometry_msgs/Quaternion", 0, 0, 0, 1))
    twist = ros1_message("geometry_msgs/Twist", still, still)
    odometry = ros1_message(
        "nav_msgs/Odometry",
        ros1_header(0),
        "base_link",
        ros1_message("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        ros1_message("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
    )
    bag = write_ros1(tmp_path / "run.bag", others=[("/left/camera_info", [info]), ("/odom", [odometry] * 2)])
    lens = BagTopic(bag, TOPIC).lens
    assert (lens.fx, lens.fy, lens.cx, lens.distortion[0]) == (50, 51, 31.5, -0.1)
    assert [own.pose.pose.position.x for own in messages_of_type(bag, "", "nav_msgs/msg/Odometry")] == [7, 7]


@pytest.mark.parametrize("compression", [None, "FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_lone_file_is_read_however_it_is_compressed_or_cut_off(tmp_path, storage, compression):
    file = write_ros2(tmp_path / "run", storage, compression)
    file = file.parent.rename(tmp_path / "run #1?") / file.name
    (file.parent / "metadata.yaml").unlink()
    assert read(file) == read(file.parent) == (list(range(60)), "")

    (file.parent / "metadata.yaml").touch()
    os.truncate(file, file.stat().st_size * 3 // 4)
    numbers, notes = read(file.parent)
    # Zstandard may give only whole blocks, each of 14 of these frames.
    assert numbers == list(range(len(numbers))) and (28 if compression == "FILE" else 40) <= len(numbers) < 48
    assert "cut off" in notes and f"up to {numbers[-1] / 10:.1f} s" in notes


def test_an_mcap_is_read_into_a_compressed_chunk_that_is_cut_off(tmp_path):
    file = write_ros2(tmp_path / "run", "MCAP", "STORAGE")
    os.truncate(file, file.stat().st_size * 3 // 4)
    numbers, _ = read(file.parent)
    assert numbers == list(range(len(numbers))) and 42 <= len(numbers) <= 45


def test_a_damaged_chunk_behind_a_whole_index_costs_only_its_own_frames(tmp_path):
    data = bytearray((bag := write_ros1(tmp_path / "run.bag", "BZ2")).read_bytes())
    start = [match.start() for match in re.finditer(b"BZh9", data)][3] + 1000
    data[start : start + 100] = bytes(100)
    bag.write_bytes(data)
    numbers, notes = read(bag)
    assert numbers == [*range(15), *range(20, 60)] and "is damaged" in notes


@pytest.mark.parametrize(("mode", "count"), [("WAL", 50), ("DELETE", 30)])
def test_a_database_is_read_with_its_log_or_journal(tmp_path, mode, count):
    file = write_ros2(tmp_path / "run", "SQLITE3", numbers=range(30))
    with closing(sqlite3.connect(file)) as database:
        database.executescript(f"PRAGMA journal_mode = {mode}; PRAGMA cache_size = 1")
        rows = [(START_NS + number * 10**8, serialized(number)) for number in range(30, 50)]
        database.executemany("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", rows)
        if mode == "WAL":
            database.commit()
        killed = shutil.copytree(file.parent, tmp_path / "killed", ignore=shutil.ignore_patterns("*.yaml"))
    numbers, notes = read(killed)
    assert numbers == list(range(count)) and "cut off" in notes


def test_the_parts_of_a_killed_split_bag_are_one_recording(tmp_path):
    (folder := tmp_path / "run").mkdir()
    for part in range(12):
        file = write_ros2(tmp_path / str(part), "MCAP", numbers=range(5 * part, 5 * part + 5))
        packed = zstd.compress(file.read_bytes())
        (folder / f"run_{part}.mcap.zstd").write_bytes(packed[:100] if part == 11 else packed)
    file.rename(folder / "run_11.mcap")
    (folder / "run_12.mcap").touch()
    assert read(folder) == (list(range(60)), f"{folder / 'run_12.mcap'} is left out: it is empty.")

    (folder / "other.mcap").touch()
    with pytest.raises(InputError, match="holds several bags"):
        read(folder)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("run.bag", b"", "it is empty"),
        ("run.db3", b"Not found", "not a ROS 1 bag, an MCAP file or an SQLite database"),
        ("run", b"#ROSRECORD V1.2\n", "format before 2.0"),
        ("run", b"\x89MCAP0\r\n\x01", "no whole message at all.*cut off"),
        ("run", gzip.compress(b"#ROSBAG V2.0\n"), "a gzip archive. Unpack it"),
        ("run", tarfile.TarInfo("run.bag").tobuf(), "a tar archive. Unpack it"),
        ("run.db3.zstd", zstd.compress(bytes(range(256)))[:50], "cut off.*nothing of it can be unpacked"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_named(tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=words):
        read(tmp_path / name)


def test_pictures_and_their_folder_are_no_bag(tmp_path):
    cv2.imwrite(str(tmp_path / "left.jpg"), FRAMES[0])
    assert bag_and_topic(str(tmp_path / "left.jpg")) is bag_and_topic(str(tmp_path)) is None
