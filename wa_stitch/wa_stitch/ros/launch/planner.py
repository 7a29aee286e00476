"""Answers one question of a launch file, as JSON, in a process that has our libraries."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wa_rectify.errors import WaError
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


def _processes(cameras: Sequence[str], arguments: Mapping[str, str], config: str) -> list[dict[str, Any]]:
    arguments = {**arguments, "platform": arguments.get("platform") or os.environ.get("WA_PLATFORM", "")}
    transport = transport_environment(Path(config), os.environ)
    return [
        asdict(process) | {"additional_env": transport | process.additional_env}
        for process in plan(cameras or named_cameras(arguments), arguments)
    ]
