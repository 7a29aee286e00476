# ROS 2 Jazzy, on the CPU. This file has not been built yet; its steps are those of docs/install.md.
#   docker build -f docker/Dockerfile -t wa_stitch .
#   docker run --rm --network host --ipc host -v wa_stitch:/data wa_stitch
FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-c"]

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv --system-site-packages /opt/venv
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH

WORKDIR /opt/workspace
COPY . src/wa_stitch
RUN pip install --no-cache-dir ./src/wa_stitch "numpy<2" \
    && source /opt/ros/jazzy/setup.bash \
    && colcon build --cmake-args -DBUILD_TESTING=OFF

# Rigs and compiled kernels outlive the container.
ENV ROS_HOME=/data NUMBA_CACHE_DIR=/data/kernels
VOLUME /data

# ros2 launch stops its nodes in order on SIGINT, but not on SIGTERM.
STOPSIGNAL SIGINT
ENTRYPOINT ["/bin/bash", "-c", "source /opt/workspace/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "--noninteractive", "wa_stitch", "dual_camera.launch.py"]
