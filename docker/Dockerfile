# x86-64 with ROS 2 Jazzy. It draws on an NVIDIA GPU if it is given one, and else on the CPU.
#   docker build -f docker/Dockerfile -t wa_stitch .
FROM ros:jazzy-ros-base-noble
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

COPY docker/requirements/x86.txt /tmp/requirements.txt
COPY docker/install_libraries.sh /tmp/
RUN /tmp/install_libraries.sh \
    && echo /opt/venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib > /etc/ld.so.conf.d/nvrtc.conf \
    && ldconfig

COPY . /opt/workspace/src/wa_stitch
RUN /opt/workspace/src/wa_stitch/docker/build_workspace.sh

# Rigs, recordings, compiled kernels and engines outlive the container.
VOLUME /data
WORKDIR /data
ENV WA_PLATFORM=x86
# ros2 launch stops its nodes in order on SIGINT, but not on SIGTERM.
STOPSIGNAL SIGINT
ENTRYPOINT ["/opt/workspace/src/wa_stitch/docker/entrypoint.sh"]
CMD ["ros2", "launch", "--noninteractive", "wa_stitch", "dual_camera.launch.py"]
