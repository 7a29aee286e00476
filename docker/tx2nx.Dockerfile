# Jetson TX2 NX with JetPack 4.6.1 or later. Ubuntu 22.04 brings Python 3.10 and ROS 2 Humble, and
# `--runtime nvidia` mounts the host's CUDA 10.2, TensorRT 8.2 and GStreamer plugins.
#   docker build -f docker/tx2nx.Dockerfile -t wa_stitch .
FROM python:3.6.15-slim-bullseye AS tensorrt-python

FROM ros:humble-ros-base-jammy
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=all CUDA_PATH=/usr/local/cuda-10.2 \
    LD_LIBRARY_PATH=/usr/local/cuda-10.2/lib64:/usr/lib/aarch64-linux-gnu/tegra:/usr/lib/aarch64-linux-gnu/tegra-egl
# From 1.10 on, the container toolkit mounts CUDA and TensorRT only if asked. Older ones would take
# that request for a condition to check, so checks are off.
ENV NVIDIA_REQUIRE_JETPACK=csv-mounts=all NVIDIA_DISABLE_REQUIRE=true

# JetPack 4 has TensorRT for Python 3.6 alone, so that runs the one file which imports it.
COPY --from=tensorrt-python /usr/local /opt/python3.6
COPY --from=tensorrt-python /usr/lib/aarch64-linux-gnu/libffi.so.7 /opt/python3.6/lib/
RUN echo /opt/python3.6/lib > /etc/ld.so.conf.d/python3.6.conf \
    && ldconfig \
    && mkdir -p /usr/share/glvnd/egl_vendor.d \
    && ln -s /usr/lib/aarch64-linux-gnu/tegra-egl/nvidia.json /usr/share/glvnd/egl_vendor.d/10_nvidia.json
ENV WA_TENSORRT_PYTHON="env PYTHONPATH=/usr/lib/python3.6/dist-packages /opt/python3.6/bin/python3.6"

COPY docker/requirements/tx2nx.txt /tmp/requirements.txt
COPY docker/install_libraries.sh /tmp/
RUN /tmp/install_libraries.sh libegl1 libgles2 libv4l-0 \
    && ln -s /host/tmp/argus_socket /tmp/argus_socket

COPY . /opt/workspace/src/wa_stitch
RUN /opt/workspace/src/wa_stitch/docker/build_workspace.sh

# Rigs, recordings, compiled kernels and engines outlive the container.
VOLUME /data
WORKDIR /data
ENV WA_PLATFORM=tx2nx
# ros2 launch stops its nodes in order on SIGINT, but not on SIGTERM.
STOPSIGNAL SIGINT
ENTRYPOINT ["/opt/workspace/src/wa_stitch/docker/entrypoint.sh"]
CMD ["ros2", "launch", "--noninteractive", "wa_stitch", "dual_camera.launch.py"]
