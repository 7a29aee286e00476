"""A robot on loopback: camera drivers and subscribers in this process, and our nodes in their own."""

import json
import os
import signal
import subprocess
import threading
import time
from collections import deque
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pytest

pytest.importorskip("wa_interfaces.srv", reason="needs ROS 2 and the built workspace, as in `make test`")

import rclpy
from ament_index_python import get_package_prefix, get_package_share_path
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from wa_interfaces.msg import PanoramaGeometry
from wa_interfaces.srv import Calibrate, RestoreRig

from ros_images import to_message
from wa_rectify.arrays import grid_points
from wa_rectify.io.frames.messages import to_bgr, to_lens
from wa_rectify.ros.lenses import to_camera_info
from wa_rectify.ros.node import LATCHED
from wa_stitch.ros.launch.config_files import transport_environment
from wa_stitch.ros.launch.plan import plan

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
BEST_EFFORT = qos_profile_sensor_data
# Only a failing test waits this long. The first one may have to compile the kernels on a busy machine.
PATIENCE_S = 60


class Driver:
    """A camera whose picture, calibration and stamps a test can change while it runs."""

    def __init__(self, node, topic, picture, lens, qos):
        self.picture, self.lens = picture, lens
        self.frame_id = "optical"
        self.stamp = lambda stamp: stamp
        self.edit = self.edit_info = lambda message: None
        self.every, self._ticks = 1, count()
        self.images = node.create_publisher(Image, topic, qos)
        self.infos = node.create_publisher(CameraInfo, topic.rpartition("/")[0] + "/camera_info", qos)

    def publish(self, now):
        if (picture := self.picture) is not None and next(self._ticks) % self.every == 0:
            header = Header(stamp=self.stamp(now), frame_id=self.frame_id)
            message = to_message(picture, header)
            self.edit(message)
            info = to_camera_info(self.lens, header) if self.lens else CameraInfo(header=header)
            self.edit_info(info)
            self.infos.publish(info)
            self.images.publish(message)


class Robot:
    def __init__(self, namespace, home):
        self.namespace, self.home = namespace, home
        self.rig_path = home / "wa_stitch" / namespace / "default.yaml"
        # Humble always checks the type of each message field. Jazzy does so on request.
        self.environment = os.environ | {"ROS_HOME": str(home), "ROS_PYTHON_CHECK_FIELDS": "1"}
        self._context = rclpy.Context()
        rclpy.init(context=self._context, signal_handler_options=rclpy.SignalHandlerOptions.NO)
        self.node = rclpy.create_node("tester", namespace=namespace, context=self._context)
        self._drivers, self._processes, self._statuses = [], [], {}
        self._log = home / "nodes.log"
        self.node.create_timer(0.1, self._publish)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._note, 10)
        self._client = self.node.create_client(Calibrate, "calibrate")
        self._restorer = self.node.create_client(RestoreRig, "restore_rig")
        self.geometries = self.listen(PanoramaGeometry, "panorama/geometry", LATCHED)
        self._is_open = True
        self._spinner = threading.Thread(target=self._spin)
        self._spinner.start()

    def camera(self, topic, picture, lens=None, qos=2):
        self._drivers.append(Driver(self.node, topic, picture, lens, qos))
        return self._drivers[-1]

    def cameras(self, pictures):
        return [self.camera("left/image_raw", pictures[0]), self.camera("right/image_raw", pictures[1])]

    def listen(self, message_type, topic, qos=2):
        received = deque(maxlen=60)
        self.node.create_subscription(message_type, topic, lambda message: received.append(message), qos)
        return received

    def images(self, topic="panorama", qos=2):
        return self.listen(Image, topic, qos)

    def launch(self, cameras=("left", "right"), **arguments):
        """What the launch file does, without the `ros2` command."""
        planned = plan(cameras, {"namespace": self.namespace, **arguments})
        return list(map(self.run_planned, planned))

    def run_planned(self, process):
        return self._run(process.package, process.executable, process.ros_arguments, **process.additional_env)

    def run_alone(self, package, executable, remaps=(), **parameters):
        words = [
            word for name, value in parameters.items() for word in ("-p", f"{name}:={json.dumps(value)}")
        ]
        for name, target in {"__ns": f"/{self.namespace}", **dict(remaps)}.items():
            words += ["-r", f"{name}:={target}"]
        return self._run(package, executable, words)

    def start(self, *command, **variables):
        with self._log.open("a") as log:
            process = subprocess.Popen(command, env=self.environment | variables, stdout=log, stderr=log)
        self._processes.append(process)
        return process

    def stop(self):
        """Ctrl-C. Returns each process's exit status."""
        processes, self._processes = self._processes, []
        for process in processes:
            process.send_signal(signal.SIGINT)
        try:
            return [process.wait(PATIENCE_S) for process in processes]
        finally:
            for process in processes:
                process.kill()
            self._statuses.clear()
            self.geometries.clear()

    def close(self):
        try:
            self.stop()
        finally:
            self._is_open = False
            self._spinner.join()
            self.node.destroy_node()
            rclpy.shutdown(context=self._context, uninstall_handlers=False)

    def calibrate(self, **request):
        return self.call(self._client, Calibrate.Request(**request))

    def restore(self, **request):
        return self.call(self._restorer, RestoreRig.Request(**request))

    def call(self, client, request):
        self.until(client.service_is_ready)
        call = client.call_async(request)
        self.until(call.done)
        return call.result()

    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def until(self, condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, f"Gave up waiting. The nodes said:\n{self.log()}"
            assert not any(process.poll() for process in self._processes), f"A node has died:\n{self.log()}"
            time.sleep(0.05)
        return result

    def next(self, received, accept=lambda message: True):
        """The first message from now on that is accepted."""
        received.clear()
        return self.until(lambda: next(filter(accept, received.copy()), None))

    def next_picture(self, received, accept=lambda picture: True):
        return to_bgr(self.next(received, lambda message: accept(to_bgr(message))))

    def geometry(self):
        return self.until(lambda: self.geometries and self.geometries[-1])

    def says(self, level, text):
        """Waits for a diagnostic, and returns its whole message."""

        def matching():
            statuses = self._statuses.copy().values()
            return next((s.message for s in statuses if s.level == level and text in s.message), None)

        return self.until(matching)

    def value(self, name, key):
        """Waits for the diagnostic of this name, and returns one of its values."""
        status = self.until(lambda: self._statuses.get(f"{self.namespace}/{name}"))
        return {each.key: each.value for each in status.values}[key]

    def _run(self, package, executable, ros_arguments, **variables):
        program = Path(get_package_prefix(package), "lib", package, executable)
        return self.start(program, "--ros-args", *ros_arguments, **variables)

    def _spin(self):
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self.node)
        while self._is_open:
            executor.spin_once(0.1)

    def _publish(self):
        now = self.node.get_clock().now().to_msg()
        for driver in self._drivers:
            driver.publish(now)

    def _note(self, report):
        self._statuses.update({s.name: s for s in report.status if s.name.startswith(f"{self.namespace}/")})


def use_loopback(monkeypatch):
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    monkeypatch.setenv("ROS_DOMAIN_ID", str(20 + os.getpid() % 80))
    monkeypatch.delenv("ROS_DISCOVERY_SERVER", raising=False)
    config = get_package_share_path("wa_stitch") / "config"
    for name, value in transport_environment(config, {"ROS_LOCALHOST_ONLY": "1"}).items():
        monkeypatch.setenv(name, value)


def difference(picture, expected):
    """Mean absolute difference in grey levels."""
    return cv2.absdiff(picture, expected).mean() if picture.shape == expected.shape else np.inf


def likeness(picture, expected):
    """Correlation of fine detail: blind to exposure, and lost by a shift of a few pixels."""

    def detail(image):
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)
        return (cv2.GaussianBlur(grey, (0, 0), 1.5) - cv2.GaussianBlur(grey, (0, 0), 4)).ravel()

    return np.corrcoef(detail(picture), detail(expected))[0, 1] if picture.shape == expected.shape else 0


def true_panorama(demo, geometry):
    """What the scene really shows along the directions that the message's own comments define."""
    assert geometry.projection == geometry.CYLINDRICAL
    columns, rows = np.meshgrid(np.arange(geometry.width), np.arange(geometry.height))
    u, v = (columns - geometry.cx) / geometry.fx, (rows - geometry.cy) / geometry.fy
    rays = np.dstack([np.sin(u), v, np.cos(u)]) / np.hypot(1, v)[..., None]
    # A blind calibration may trade principal point for rotation, so compare what pixels see, not the axes.
    points = grid_points(*(np.linspace(0.1, 0.9, 9) * side for side in demo.cameras[0].lens.size))
    seen, true = [], []
    for index, camera in enumerate(geometry.cameras):
        q = camera.orientation
        seen.append(Rotation.from_quat([q.x, q.y, q.z, q.w]).apply(to_lens(camera.lens.info).rays(points)))
        true.append(demo.world_rays(index, points))
    world_from_panorama, _ = Rotation.align_vectors(np.vstack(true), np.vstack(seen))
    return demo.true_view(rays @ world_from_panorama.as_matrix().T).picture(0.0)
