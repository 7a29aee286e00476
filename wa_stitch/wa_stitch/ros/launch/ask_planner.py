"""Runs the planner for a launch file. `ros2 launch` has the system's Python, so this needs no library."""

import atexit
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix

from wa_rectify.errors import WaError


def ask_arguments(cameras: Sequence[str]) -> dict[str, str]:
    """The description of each launch argument."""
    return _ask("arguments", {"cameras": cameras}, os.environ)


def ask_processes(cameras: Sequence[str], configurations: Mapping[str, object]) -> list[dict[str, Any]]:
    """The keyword arguments of each `launch_ros` Node."""
    # For the planner's copy of the parameter file, which the nodes read later.
    folder = tempfile.mkdtemp(prefix="wa_stitch_")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    question = {
        "cameras": cameras,
        # A launch file that includes ours keeps other objects there too.
        "arguments": {name: value for name, value in configurations.items() if isinstance(value, str)},
    }
    return _ask("processes", question, os.environ | {"TMPDIR": folder})


def _ask(subject: str, question: Mapping[str, object], environment: Mapping[str, str]) -> Any:
    done = subprocess.run(
        [Path(get_package_prefix("wa_stitch"), "lib/wa_stitch/launch_planner"), subject],
        input=json.dumps(question),
        env=environment,
        capture_output=True,
        text=True,
        # Ctrl-C is for the launch alone.
        start_new_session=True,
    )
    if done.returncode:
        said = done.stderr.strip()
        if done.returncode != 1 or "ModuleNotFoundError" in said:
            said = (
                f"wa_stitch is not fully installed. See docs/install.md, and run colcon build again.\n{said}"
            )
        raise WaError(said)
    return json.loads(done.stdout)
