"""The ROS wheels' CMake files name the include folders of the machine that built them. Name ours instead."""

import re
import sys
import sysconfig
from pathlib import Path

import numpy as np

LOCAL_FOLDERS = {
    r'/opt/python/[^;"]*/numpy/_?core/include': np.get_include(),
    r'/opt/python/[^;"]*/include/python[\d.]+': sysconfig.get_path("include"),
}

for path in Path(sys.prefix).glob("share/*/cmake/*.cmake"):
    original = text = path.read_text()
    for pattern, folder in LOCAL_FOLDERS.items():
        text = re.sub(pattern, folder, text)
    if text != original:
        path.write_text(text)
