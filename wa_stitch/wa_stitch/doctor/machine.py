"""The facts about a machine that a bug report needs. Each is chosen here, so that none holds a secret."""

import os
import platform
import re
import shutil
import subprocess
from importlib.metadata import distributions
from pathlib import Path

from wa_rectify.io.redaction import HIDDEN

PUBLIC_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "NVIDIA_DRIVER_CAPABILITIES",
    "NVIDIA_REQUIRE_JETPACK",
    "NVIDIA_VISIBLE_DEVICES",
    "PYTHONPATH",
    "RMW_IMPLEMENTATION",
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "ROS_DISTRO",
    "ROS_DOMAIN_ID",
    "ROS_LOCALHOST_ONLY",
    "WA_PLATFORM",
)
# It helps to know that these are set, but their values may hold addresses and logins.
_PRIVATE_PREFIXES = "CUPY_", "CYCLONEDDS_", "GST_", "NUMBA_", "RMW_", "ROS_", "WA_", "ZENOH_"
# Each file, and the pattern of its one useful part.
_FILES = {
    "Board": ("/proc/device-tree/model", r"[^\0]+"),
    "Jetson Linux": ("/etc/nv_tegra_release", r"R\d+.*"),
    "Power mode": ("/var/lib/nvpmodel/status", r".+"),
    "NVIDIA driver": ("/proc/driver/nvidia/version", r".+"),
    "System": ("/etc/os-release", r'(?<=PRETTY_NAME=")[^"]+'),
    "Processor": ("/proc/cpuinfo", r"(?<=model name\t: ).+"),
    "Cores present": ("/sys/devices/system/cpu/present", r".+"),
    "Cores online": ("/sys/devices/system/cpu/online", r".+"),
    "Memory": ("/proc/meminfo", r"MemTotal:.*\n.*\nMemAvailable:.*"),
}
_DEVICES = "dev/video*", "dev/nvidia*", "dev/nvmap", "dev/nvhost-*", "dev/v4l2-nv*", "tmp/argus_socket"
_LIBRARIES = re.compile(
    r"wa.stitch|av|cupy.*|llvmlite|numba|numpy|onnxruntime.*|opencv.*|pydantic|scipy|tensorrt"
)
_APT_PACKAGES = (
    "cuda-cudart-*",
    "libgstreamer1.0-0",
    "libnvinfer[0-9]*",
    "nvidia-container-toolkit",
    "nvidia-jetpack",
    "nvidia-l4t-core",
    "nvidia-l4t-gstreamer",
    "ros-*-image-transport",
    "ros-*-rclpy",
    "ros-*-rmw-*-cpp",
)


def describe_machine() -> dict[str, dict[str, str]]:
    """By section. What this machine does not have is left out."""
    return {
        "Machine": _hardware(),
        "Devices": _devices(),
        "Python libraries": _libraries(),
        "System packages": _apt_packages(),
        "Environment": _variables(),
    }


def _hardware() -> dict[str, str]:
    facts = {}
    for name, (path, pattern) in _FILES.items():
        if os.access(path, os.R_OK) and (found := re.search(pattern, Path(path).read_text(errors="replace"))):
            facts[name] = " ".join(found[0].split())
    return facts | {
        "Kernel": f"{platform.release()} {platform.machine()}",
        "Python": platform.python_version(),
        "User": str(os.geteuid()),
        "In Docker": "yes" if Path("/.dockerenv").exists() else "no",
    }


def _devices() -> dict[str, str]:
    return {
        str(path): "usable" if os.access(path, os.R_OK | os.W_OK) else "no permission"
        for pattern in _DEVICES
        for path in sorted(Path("/").glob(pattern))
    }


def _libraries() -> dict[str, str]:
    """Where a library is installed twice, the copy that Python imports."""
    versions: dict[str, str] = {}
    for library in distributions():
        if _LIBRARIES.fullmatch(name := str(library.metadata.get("Name")).lower()):
            versions.setdefault(name, library.version)
    return dict(sorted(versions.items()))


def _apt_packages() -> dict[str, str]:
    if not shutil.which("dpkg-query"):
        return {}
    # It fails if a pattern matches nothing, and still lists the others.
    listed = subprocess.run(["dpkg-query", "--show", *_APT_PACKAGES], capture_output=True, text=True)
    return dict(re.findall(r"(\S+)\t(\S+)", listed.stdout))


def _variables() -> dict[str, str]:
    return {
        name: value if name in PUBLIC_VARIABLES else HIDDEN
        for name, value in sorted(os.environ.items())
        if name in PUBLIC_VARIABLES or name.startswith(_PRIVATE_PREFIXES)
    }
