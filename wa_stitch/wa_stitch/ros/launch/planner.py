"""Answers one question of a launch file, as JSON, in a process that has our libraries."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ament_index_python import get_package_share_path, get_packages_with_prefixes

from wa_rectify.errors import InputError, WaError
from wa_rectify.runtime.shutdown import exit_now
from wa_stitch.ros.launch.arguments import argument_descriptions, named_cameras
from wa_stitch.ros.launch.config_files import transport_environment
from wa_stitch.ros.launch.plan import plan

_CAMERAS = "The cameras' names, as in front,left,back. NAME:=TOPIC gives one's topic. (unset: NAME/image_raw)"


def main() -> None:
    """The question comes on stdin, since arguments may hold passwords."""
    question = json.load(sys.stdin)
    try:
        answer = _arguments(**question) if sys.argv[1] == "arguments" else _processes(**question)
    except WaError as error:
        sys.exit(str(error))
    json.dump(answer, sys.stdout)
    # A normal exit would delete the copy of the parameter file. The launch does that when it ends.
    exit_now(0)


def _arguments(cameras: Sequence[str]) -> dict[str, str]:
    return ({} if cameras else {"cameras": _CAMERAS}) | argument_descriptions(cameras)


def _processes(cameras: Sequence[str], arguments: Mapping[str, str]) -> list[dict[str, Any]]:
    arguments = {**arguments, "platform": arguments.get("platform") or os.environ.get("WA_PLATFORM", "")}
    transport = transport_environment(get_package_share_path("wa_stitch") / "config", os.environ)
    processes = plan(cameras or named_cameras(arguments), arguments)
    # The launch would notice only while it starts the processes, and would leave the earlier ones running.
    for package in {process.package for process in processes} - get_packages_with_prefixes().keys():
        apt_name = f"ros-{os.environ.get('ROS_DISTRO', '$ROS_DISTRO')}-{package.replace('_', '-')}"
        raise InputError(f"These arguments need the package {package}. Run: sudo apt install {apt_name}")
    return [asdict(process) | {"additional_env": transport | process.additional_env} for process in processes]
