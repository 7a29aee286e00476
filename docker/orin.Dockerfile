# Jetson Orin with JetPack 6.1 or 6.2: CUDA 12.6, TensorRT 10.3, Python 3.10 and ROS 2 Humble.
#   docker build -f docker/orin.Dockerfile -t wa_stitch .
FROM nvcr.io/nvidia/l4t-jetpack:r36.4.0
ENV ROS_DISTRO=humble LANG=C.UTF-8

ADD https://github.com/ros-infrastructure/ros-apt-source/releases/download/1.1.0/ros2-apt-source_1.1.0.jammy_all.deb /tmp/ros-source.deb
RUN echo 1600cb8cc28258a39bffc1736a75bcbf52d1f2db371a4d020c1b187d2a5a083b /tmp/ros-source.deb > /tmp/ros-source.sum \
    && sha256sum --check /tmp/ros-source.sum \
    && dpkg --install /tmp/ros-source.deb

COPY docker/requirements/orin.txt /tmp/requirements.txt
COPY docker/install_libraries.sh /tmp/
# NVIDIA's codecs call lsmod, and do not start without it.
RUN /tmp/install_libraries.sh ros-humble-ros-base python3-colcon-common-extensions python3-libnvinfer kmod \
    && ln -s /host/tmp/argus_socket /tmp/argus_socket

COPY . /opt/workspace/src/wa_stitch
RUN /opt/workspace/src/wa_stitch/docker/build_workspace.sh

# Rigs, recordings, compiled kernels and engines outlive the container.
VOLUME /data
WORKDIR /data
ENV WA_PLATFORM=orin
# ros2 launch stops its nodes in order on SIGINT, but not on SIGTERM.
STOPSIGNAL SIGINT
ENTRYPOINT ["/opt/workspace/src/wa_stitch/docker/entrypoint.sh"]
CMD ["ros2", "launch", "--noninteractive", "wa_stitch", "dual_camera.launch.py"]
