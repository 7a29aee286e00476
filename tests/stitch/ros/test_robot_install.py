"""The built workspace, as a shell on a robot sees it: sourced, with no virtual environment active."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.robot import get_package_prefix, get_package_share_path

WORKSPACE = Path(get_package_prefix("wa_stitch")).parent
LAUNCH_FILE = """
import json, sys
from pathlib import Path
from wa_rectify.errors import WaError
from wa_stitch.ros.launch.ask_planner import ask_arguments, ask_processes

cameras = ["left", "right"]
arguments = dict.fromkeys(ask_arguments(cameras), "") | {"params_file": sys.argv[1], "global_params": [{1}]}
(process,) = ask_processes(cameras, arguments)
try:
    ask_processes(cameras, {"transport": "ffmpeg"})
except WaError as error:
    refusal = str(error)
print(json.dumps([process, Path(process["ros_arguments"][1]).read_text(), refusal, list(sys.modules)]))
"""


def in_a_new_shell(command):
    script = f"source {WORKSPACE}/local_setup.bash && {command}"
    return subprocess.check_output(["bash", "-c", script], env={"PATH": os.defpath}, text=True)


def test_only_our_programs_see_our_libraries():
    path, prefix, command = in_a_new_shell(
        "echo $PYTHONPATH && wa-python -c 'import sys; print(sys.prefix)' && command -v wa-stitch"
    ).splitlines()
    assert sysconfig.get_path("purelib") not in path.split(os.pathsep)
    assert prefix == sys.prefix and Path(command).is_relative_to(WORKSPACE)
    programs = [*WORKSPACE.glob("wa_*/lib/wa_*/*"), *WORKSPACE.glob("wa_*/bin/wa-[rs]*")]
    assert {program.read_text().splitlines()[0] for program in programs} == {"#!/usr/bin/env wa-python"}


def test_a_launch_file_gets_its_processes_without_importing_our_libraries(tmp_path):
    (tmp_path / "own.yaml").write_text("/**: {ros__parameters: {jpeg_quality: 70}}")
    printed = subprocess.check_output([sys.executable, "-c", LAUNCH_FILE, tmp_path / "own.yaml"])
    process, parameters, refusal, modules = json.loads(printed)

    assert process["executable"] == "composed_nodes" and '"jpeg_quality": 70' in parameters
    assert not Path(process["ros_arguments"][1]).parent.exists()
    assert refusal.startswith("These arguments need the package image_transport")
    assert not {"cv2", "numpy", "pydantic", "yaml"} & set(modules)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit():
    unit = get_package_share_path("wa_stitch") / "config/wa_stitch@robot.service"
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and "wa_stitch" not in done.stderr
