# Gives the stitcher this machine's USB and CSI cameras:
#   docker compose -f docker/compose.yaml -f docker/compose.cameras.yaml up --detach --build
services:
  stitch:
    # Any V4L2 device. `devices:` would lose a camera that is plugged in again, and fail while one is absent.
    device_cgroup_rules: ["c 81:* rw"]
    volumes:
      - /dev:/dev
      # The Jetson images link to argus_socket in here. A mount of the socket itself would go stale
      # whenever nvargus-daemon restarts, and Docker would put a folder in its place if it started first.
      - /tmp:/host/tmp:ro
