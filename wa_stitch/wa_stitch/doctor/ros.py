"""Whether ROS is there, and can carry large images."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from wa_rectify.ros.middleware import (
    SHARED_MEMORY,
    SOCKET_BYTES,
    SOCKET_COMMAND,
    Middleware,
    has_own_profile,
    profile_name,
    profile_variable,
)
from wa_rectify.runtime.health import Status

_IMPORTS = (
    "import rclpy, sensor_msgs.msg, wa_interfaces.srv; print(rclpy.get_rmw_implementation_identifier())"
)
_SHARED_BYTES = 200 << 20


def check_ros() -> Status:
    """In a process of its own, since libraries that do not fit each other can crash one."""
    if sysconfig.get_path("purelib") in os.environ.get("PYTHONPATH", "").split(os.pathsep):
        return Status(
            "warn",
            "PYTHONPATH gives our NumPy and OpenCV to every node, and that can break them. "
            "Run colcon build again, and open a new shell.",
        )
    tried = subprocess.run([sys.executable, "-c", _IMPORTS], capture_output=True, text=True)
    if not tried.returncode:
        return Status("ok", f"ROS 2 {os.environ.get('ROS_DISTRO', 'is here')}, with {tried.stdout.strip()}.")
    if "No module named 'rclpy'" in tried.stderr:
        return Status(
            "warn", "ROS 2 is not in this shell. For the nodes, source your workspace's setup.bash."
        )
    if "No module named 'wa_interfaces'" in tried.stderr:
        return Status("error", "wa_interfaces is missing. Run colcon build, and source install/setup.bash.")
    # rclpy adds general advice after the line that has the cause.
    causes = re.findall(r"^\w+Error: .*", tried.stderr, re.MULTILINE) or tried.stderr.strip().splitlines()
    cause = causes[-1] if causes else "it crashed"
    advice = 'Source your workspace, use ROS\'s own Python, and pip install "numpy<2".'
    return Status("error", f"ROS 2 does not load: {cause}. {advice}", {"traceback": tried.stderr})


def check_local_transport() -> Status:
    middleware = _middleware()
    if not middleware.is_fast_dds:
        return Status("ok", f"{middleware.rmw} needs no Fast DDS profile. {middleware.discovery_advice()}")
    free = shutil.disk_usage(SHARED_MEMORY).free
    if free < _SHARED_BYTES:
        return Status(
            "error",
            f"/dev/shm has {free >> 20} MB free, and each process takes 32. In Docker, add --ipc host.",
        )
    if conflict := middleware.user_conflict():
        return Status("warn", conflict)
    if not has_own_profile(os.environ):
        name, file = profile_variable(os.environ), profile_name(os.environ)
        return Status(
            "warn",
            "A camera driver started from this shell would lose large frames. Before you start one, export "
            f"{name}=$(ros2 pkg prefix wa_stitch)/share/wa_stitch/config/{file}",
        )
    return Status("ok", f"/dev/shm has {free >> 20} MB free, and the transport is configured.")


def check_socket_buffers() -> Status:
    """Fast DDS takes the system's default size, and Cyclone DDS asks for no more than 1 MB."""
    middleware = _middleware()
    if middleware.is_zenoh:
        return Status("ok", "Zenoh uses TCP, whose buffers grow by themselves.")
    size = int(Path("/proc/sys/net/core/rmem_default").read_text())
    if size < SOCKET_BYTES:
        images = "images from other hosts" if middleware.is_fast_dds else "large images"
        return Status("warn", f"A socket holds {size >> 10} kB. For {images}, run: {SOCKET_COMMAND}")
    return Status("ok", f"A socket holds {size >> 20} MB.")


def _middleware() -> Middleware:
    rmw = os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
    return Middleware(rmw, int(os.environ.get("ROS_DOMAIN_ID") or 0))
