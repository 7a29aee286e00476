"""Network cameras in, RTMP out and the console, against a real server and a real browser."""

from array import array

import cv2
import numpy as np
import psutil
import pytest

from loopback import LOGIN, NetworkCamera, Viewer
from support.live import camera_info, compressed, error_of, raw, write_bag
from support.robot import ERROR, OK
from wa_rectify.io.frames.messages import decompressed, to_bgr, to_lens
from wa_stitch import Rig, Stitcher


@pytest.fixture
def calibrated(robot, good_rig):
    good_rig.save(robot.rig_path)
    return robot


def trigger(robot, name):
    from std_srvs.srv import Trigger

    return robot.call(robot.node.create_client(Trigger, name), Trigger.Request())


def parameters_of(robot, node, *names):
    from rcl_interfaces.srv import GetParameters

    client = robot.node.create_client(GetParameters, f"{node}/get_parameters")
    values = robot.call(client, GetParameters.Request(names=names)).values
    return [value.string_value or list(value.string_array_value) for value in values]


def test_rtsp_in_rtmp_out_and_each_end_comes_back(
    calibrated, new_server, keep, pictures, good_rig, good_panorama
):
    robot, near, far = calibrated, new_server(), new_server()
    urls = {name: near.url("rtsp", f"private/{name}", LOGIN) for name in ("left", "right")}
    cameras = [
        keep(NetworkCamera(url, [each] * 10, 10)) for url, each in zip(urls.values(), pictures, strict=True)
    ]
    processes = robot.launch(**urls, stream=far.url("rtmp", "live/hunter2"))
    viewer, panoramas = keep(Viewer(far.url("rtmp", "live/hunter2"))), robot.images()
    robot.until(lambda: error_of(viewer.picture(), good_panorama) < 7)

    cameras[1].close()
    robot.until(lambda: error_of(viewer.picture(), Stitcher(good_rig)([pictures[0], None])) < 7)
    robot.says(ERROR, "right is silent")
    robot.says(ERROR, f"right: rtsp://127.0.0.1:{near.ports['rtsp']} has no stream")
    cameras[1].start()
    robot.until(lambda: error_of(viewer.picture(), good_panorama) < 7)

    far.close()
    robot.says(ERROR, "Nothing listens at rtmp://")
    panoramas.clear()
    robot.until(lambda: len(panoramas) > 10)
    viewer.frames.clear()
    far.start()
    robot.until(lambda: error_of(viewer.picture(), good_panorama) < 7)
    command_lines = str([psutil.Process(process.pid).cmdline() for process in processes])
    assert "hunter2" not in robot.log() + command_lines


def test_a_bag_is_streamed_and_recorded_on_request_beside_an_nv12_topic(
    robot, server, keep, scene, pictures, tmp_path
):
    lens = scene.cameras[0].lens
    rows = [("/a/image", raw, pictures[0], i / 10, i / 10) for i in range(10)]
    rows += [("/b/image/compressed", compressed, pictures[1], i / 10, i / 10) for i in range(10)]
    bag = write_bag(tmp_path / "bag", [*rows, ("/a/camera_info", camera_info, lens, 0, 0)])
    url, folder = server.url("rtmp", "live/a"), tmp_path / "kept"
    robot.launch(
        left=f"{bag}:/a/image",
        right=f"{bag}:/b/image/compressed",
        stream=url,
        stream_at_start="false",
        record=str(folder),
        view_encoding="nv12",
    )
    panoramas = robot.images()
    assert to_lens(robot.geometry().cameras[0].lens.info).fx == pytest.approx(lens.fx)
    robot.says(OK, "Not streaming")
    assert trigger(robot, "start_streaming").success
    (replay_rig,) = robot.rig_path.parent.glob("*.yaml")
    assert replay_rig != robot.rig_path
    viewer, panorama = keep(Viewer(url)), Stitcher(Rig.load(replay_rig))(pictures)
    robot.until(lambda: error_of(viewer.picture(), panorama) < 4)
    assert panoramas[-1].encoding == "nv12" and error_of(to_bgr(panoramas[-1]), panorama) < 4
    assert trigger(robot, "stop_recording").success
    robot.says(OK, "Not recording")
    assert error_of(cv2.VideoCapture(str(min(folder.glob("*.ts")))).read()[1], panorama) < 10


def test_a_typed_password_is_named_as_wrong_and_stays_out_of_the_parameters(robot, server):
    url = server.url("rtsp", "private", "admin:s3cret")
    robot.run_alone(
        "wa_stitch", "composed_nodes", sources=[url, ""], stream=server.url("rtmp", "live/s3cret")
    )
    robot.says(ERROR, "refused the user name or password")
    assert parameters_of(robot, "camera", "sources") == [[f"rtsp://127.0.0.1:{server.ports['rtsp']}", ""]]
    assert parameters_of(robot, "stream", "stream") == [f"rtmp://127.0.0.1:{server.ports['rtmp']}"]
    assert "s3cret" not in robot.log()


def test_compressed_in_and_out(calibrated, pictures, good_panorama):
    from sensor_msgs.msg import CompressedImage

    robot = calibrated
    for topic, picture in zip(["left/image_raw/compressed", "port/compressed"], pictures, strict=True):
        message = CompressedImage(format="png", data=array("B", cv2.imencode(".png", picture)[1].tobytes()))
        publisher = robot.node.create_publisher(CompressedImage, topic, 2)
        robot.node.create_timer(0.1, lambda publisher=publisher, message=message: publisher.publish(message))
    robot.launch(right="port/compressed", time_offsets_s="0,-0.1")

    def picture(message):
        assert message.format == "bgr8; jpeg compressed bgr8"
        return cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_COLOR)

    robot.next(
        robot.listen(CompressedImage, "panorama/compressed"),
        lambda m: error_of(picture(m), good_panorama) < 4,
    )


@pytest.mark.parametrize(
    ("form", "stored"),
    [
        ("rgb8; png compressed bgr8", lambda image: image),
        ("bgr8; png compressed rgb8", lambda image: image[..., ::-1]),
        ("bayer_rggb8; png compressed ", lambda image: np.tile(image[0, 0].take([[2, 1], [1, 0]]), (4, 4))),
    ],
)
def test_each_compressed_format_gives_the_same_colour(form, stored):
    from types import SimpleNamespace

    image = np.full((8, 8, 3), (30, 120, 230), np.uint8)
    message = SimpleNamespace(format=form, data=cv2.imencode(".png", stored(image))[1].tobytes())
    np.testing.assert_array_equal(decompressed(message), image)
