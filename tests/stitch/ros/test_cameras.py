"""What real drivers, simulators and robots do, against running nodes."""

import time
from array import array
from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import psutil
import pytest

from support.image_messages import fields
from support.robot import BEST_EFFORT, ERROR, LATCHED, OK, WARN, CameraInfo, Header, difference, likeness
from wa_rectify.io.files.image_file import to_jpeg
from wa_rectify.io.frames.messages import stamp_ns, to_bgr
from wa_rectify.ros.lenses import to_camera_info
from wa_stitch import Rig, Stitcher


def sent_as(picture, *layout):
    """An edit for a driver."""
    values = fields(picture, *layout)
    values["data"] = array("B", values["data"])

    def edit(message):
        for name, value in values.items():
            setattr(message, name, value)

    return edit


def test_corrupt_frames_are_dropped_and_counted_and_spoil_nothing(
    robot, scene, pictures, good_rig, good_panorama
):
    from sensor_msgs.msg import CompressedImage

    good_rig.save(robot.rig_path)
    left, lens = robot.camera("left/image_raw", pictures[0]), scene.cameras[0].lens
    jpegs = robot.node.create_publisher(CompressedImage, "right/image_raw/compressed", 2)
    # The sensor is twice as wide as the image, and more.
    sensor = replace(lens, width=1400, height=500, fx=2 * lens.fx, cx=2 * lens.cx + 60.5, cy=lens.cy + 10)
    left.lens, jpeg, numbers, spoil_every = sensor, to_jpeg(pictures[1], 98), count(1), np.inf

    def cut_and_bin(info):
        info.binning_x, roi = 2, info.roi
        roi.x_offset, roi.y_offset, roi.width, roi.height = 60, 10, 1280, 480

    def send_both(message):
        is_spoilt = next(numbers) % spoil_every == 0
        message.data = message.data[: 1000 if is_spoilt else None]
        data = array("B", jpeg[: 9000 if is_spoilt else None])
        jpegs.publish(CompressedImage(header=message.header, format="jpeg", data=data))

    left.edit, left.edit_info = send_both, cut_and_bin
    panoramas, corrected = robot.images(), robot.images("left/rect/image_rect")
    # A busy computer must not pass for a silent camera.
    robot.run_alone("wa_stitch", "composed_nodes", timeout_s=3.0, pool_s=1.0)
    robot.next_picture(panoramas, lambda picture: difference(picture, good_panorama) < 2)
    topics = [f"stitch: camera {camera}" for camera in ("left", "right")]
    assert [robot.value(topic, "dropped_frames") for topic in topics] == ["0", "0"]

    spoil_every = 2
    panoramas.clear()
    robot.says(WARN, "left/image_raw is short or corrupt")
    robot.says(WARN, "right/image_raw/compressed is damaged")
    robot.until(lambda: all(int(robot.value(topic, "dropped_frames")) >= 5 for topic in topics))
    robot.until(lambda: len(panoramas) >= 5)
    assert max(difference(to_bgr(each), good_panorama) for each in panoramas.copy()) < 2
    robot.next(corrected)

    assert robot.calibrate().success
    assert Rig.load(robot.rig_path).cameras[0].lens.camera_matrix == pytest.approx(lens.camera_matrix)

    spoil_every = 1
    robot.says(ERROR, "left/image_raw is short or corrupt")
    response = robot.calibrate()
    assert response.code == "bad_input" and "left/image_raw is short or corrupt" in response.message


@pytest.mark.parametrize("composed", ["true", "false"])
def test_a_camera_may_change_its_encoding_size_rate_and_qos_while_it_runs(
    robot, pictures, good_rig, good_panorama, composed
):
    good_rig.save(robot.rig_path)
    left, right = robot.cameras(pictures)
    panoramas = robot.images()
    robot.launch(composed=composed)

    def shows(expected, times=1):
        since_ns = robot.node.get_clock().now().nanoseconds
        for _ in range(times):
            robot.next(panoramas, lambda m: stamp_ns(m) > since_ns and difference(to_bgr(m), expected) < 4)

    shows(good_panorama)
    for layouts in [("nv12", 64), ("bayer_grbg16", 3, True)], [("yuyv", 2), ("rgba16", 0, True)]:
        left.edit, right.edit = (sent_as(each, *form) for each, form in zip(pictures, layouts, strict=True))
        shows(good_panorama)

    left.edit, left.every = lambda message: None, 3
    right.picture = None
    # The driver starts again, in another mode. Its frames are far larger than Fast DDS carries by default.
    large = robot.camera("right/image_raw", cv2.resize(pictures[1], (1920, 1440)), qos=BEST_EFFORT)
    shows(good_panorama, times=3)

    large.picture = pictures[1][:360]
    assert "640×360" in robot.says(ERROR, "another shape")
    large.picture = pictures[1]
    shows(good_panorama)


def test_a_calibration_follows_a_change_of_size_and_a_jump_of_the_clock(robot, scene, pictures):
    from builtin_interfaces.msg import Time

    (left, right), lens = robot.cameras(pictures), scene.cameras[0].lens
    left.lens, taken = lens, count()

    def change_midway(_message):
        # The camera_info is read only while a calibration gathers frames.
        number = next(taken) if left.infos.get_subscription_count() else 0
        if number == 5:
            left.picture = pictures[0][30:450]
            left.lens = replace(lens, height=420, cy=lens.cy - 30)
        if number == 9:
            left.stamp = right.stamp = lambda now: Time(sec=now.sec + 10**7, nanosec=now.nanosec)

    right.edit = change_midway
    robot.run_alone("wa_stitch", "composed_nodes", auto_calibrate=False, pool_s=3.0)
    robot.says(OK, "right/image_raw. It is read only while needed")
    response = robot.calibrate()

    assert response.success, response.message
    assert Rig.load(robot.rig_path).cameras[0].lens.size == (640, 420) and response.error_px < 1


def test_simulated_time_is_followed_through_a_loop_and_costs_little(robot, pictures, good_rig):
    from builtin_interfaces.msg import Time
    from rosgraph_msgs.msg import Clock

    good_rig.save(robot.rig_path)
    clock = robot.node.create_publisher(Clock, "clock", 1)
    process = robot.run_alone(
        "wa_stitch", "composed_nodes", {"/clock": clock.topic_name}, use_sim_time=True, watch="ignore"
    )
    robot.says(OK, "The panorama is ready")

    def cpu_share(seconds):
        before_s, start_s = sum(psutil.Process(process.pid).cpu_times()[:2]), time.monotonic()
        while time.monotonic() < start_s + seconds:
            clock.publish(Clock(clock=Time(sec=500)))
            time.sleep(0.001)
        return (sum(psutil.Process(process.pid).cpu_times()[:2]) - before_s) / seconds

    robot.until(lambda: clock.get_subscription_count() == 3)
    assert any(cpu_share(1.5) < 0.15 for _ in range(4))

    drivers, panoramas = robot.cameras(pictures), robot.images()
    for driver in drivers:
        driver.stamp = lambda now: Time()
    for seconds in (900, 20):
        robot.until(
            lambda at=seconds: (
                clock.publish(Clock(clock=Time(sec=at)))
                or any(p.header.stamp.sec == at for p in panoramas.copy())
            )
        )

    # Frames come more often than the nodes' timers, and each gets a time of its own.
    def has_own_times():
        clock.publish(Clock(clock=Time(sec=time.monotonic_ns() // 10**6 % 10**6)))
        return len({message.header.stamp.sec for message in list(panoramas.copy())[-6:]}) == 6

    robot.until(has_own_times)

    # A bag of one second, played in a loop.
    for driver in drivers:
        driver.stamp = lambda now: Time(sec=7, nanosec=now.nanosec)
    for _ in range(2):
        robot.next(panoramas, lambda message: 7.5e9 < stamp_ns(message) < 8e9)
        picture = to_bgr(robot.next(panoramas, lambda message: 7e9 < stamp_ns(message) < 7.5e9))
    assert picture.all(axis=2).mean() > 0.95


def test_two_rigs_on_one_robot_keep_apart(robot, scene, pictures, good_rig, good_panorama):
    from rclpy.qos import QoSProfile
    from tf2_msgs.msg import TFMessage
    from wa_interfaces.srv import Calibrate

    front, rear = robot.namespace, f"{robot.namespace}/rear"
    good_rig.save(robot.rig_path)
    before = robot.rig_path.read_bytes()
    mirrored = [np.ascontiguousarray(picture[:, ::-1]) for picture in pictures[::-1]]
    drivers = [
        *robot.cameras(pictures),
        robot.camera("usb0/image", mirrored[0]),
        robot.camera("usb1/image", mirrored[1]),
    ]
    for driver in drivers:
        driver.frame_id = ""
    lens = replace(scene.cameras[1].lens, cx=639 - scene.cameras[1].lens.cx)
    robot.node.create_publisher(CameraInfo, "lenses/first", LATCHED).publish(to_camera_info(lens, Header()))
    transforms = robot.listen(TFMessage, "/tf_static", QoSProfile(depth=10, durability=LATCHED.durability))
    fronts, rears = robot.images(), robot.images("rear/wide")
    robot.launch()
    remaps = {
        "__ns": f"/{rear}",
        "left/image_raw": f"/{front}/usb0/image",
        "left/camera_info": f"/{front}/lenses/first",
        "right/image_raw": f"/{front}/usb1/image",
        "panorama": "wide",
    }
    robot.run_alone("wa_stitch", "composed_nodes", remaps, auto_calibrate=False, pool_s=0.0)

    assert f"{rear}/default.yaml" in robot.says(WARN, "There is no rig")
    response = robot.call(robot.node.create_client(Calibrate, "rear/calibrate"), Calibrate.Request())

    rig = Rig.load(response.rig_path)
    assert response.rig_path == str(robot.home / "wa_stitch" / rear / "default.yaml")
    assert robot.rig_path.read_bytes() == before
    assert rig.cameras[0].lens.camera_matrix == pytest.approx(lens.camera_matrix)
    expected = Stitcher(rig)(mirrored)
    robot.next_picture(rears, lambda picture: likeness(picture, expected) > 0.99)
    robot.next_picture(fronts, lambda picture: difference(picture, good_panorama) < 0.1)
    assert [robot.next(each).header.frame_id for each in (fronts, rears)] == [
        f"{namespace}/panorama_optical_frame" for namespace in (front, rear)
    ]
    links = {(f"{each}/left_optical_frame", f"{each}/panorama_optical_frame") for each in (front, rear)}
    robot.until(
        lambda: (
            links <= {(t.header.frame_id, t.child_frame_id) for m in transforms.copy() for t in m.transforms}
        )
    )
    robot.says(OK, "Using the rig")
    robot.says(OK, "Saved as")


def test_one_topic_holds_both_cameras(robot, pictures, good_rig, good_panorama):
    good_rig.save(robot.rig_path)
    robot.camera("left/image_raw", np.hstack([cv2.flip(picture, 1) for picture in pictures]))
    panoramas = robot.images()
    robot.launch(source="left/image_raw#mirror")
    robot.next_picture(panoramas, lambda picture: difference(picture, good_panorama) < 2)
