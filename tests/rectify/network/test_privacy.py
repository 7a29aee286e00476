import os
import subprocess
import sys


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    """With it on, it stores a device's number and its events in the user's cache."""
    code = "from wa_rectify.network.inference import *; Network('shipped').predict([synthetic_image()])"
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    subprocess.run([sys.executable, "-c", code], env=variables | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
