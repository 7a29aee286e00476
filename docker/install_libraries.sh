#!/bin/bash
# The libraries of every image, and the apt packages in the arguments. ROS's archive keeps no old versions to pin.
set -euo pipefail

apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    build-essential python3-dev python3-venv gstreamer1.0-plugins-{base,good,bad} \
    "ros-$ROS_DISTRO-"image-transport{,-plugins} "$@"
rm -rf /var/lib/apt/lists/*

python3 -m venv --system-site-packages /opt/venv
# Ubuntu 22.04's pip lets the system's old packages into its builds.
/opt/venv/bin/pip install --no-cache-dir pip==25.2
/opt/venv/bin/pip install --no-cache-dir --only-binary :all: --requirement /tmp/requirements.txt
