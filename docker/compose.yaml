# The stitcher and a media server, which come back after a crash or a reboot. Copy example.env to .env, then:
#   docker compose -f docker/compose.yaml up --detach --build
name: wa_stitch

x-service: &service
  restart: unless-stopped
  # DDS finds other hosts by multicast.
  network_mode: host
  logging:
    options: {max-size: 10m, max-file: "3"}

services:
  stitch:
    <<: *service
    image: wa_stitch
    build:
      context: ..
      dockerfile: docker/${DOCKERFILE:-Dockerfile}
    runtime: ${RUNTIME:-runc}
    # Frames from the host's camera drivers pass through shared memory, if they run as HOST_UID.
    ipc: host
    init: true
    env_file: .env
    volumes:
      - rigs:/data
    # The nodes fill in these names themselves, so that no password shows in ps.
    command:
      - ros2
      - launch
      - --noninteractive
      - wa_stitch
      - dual_camera.launch.py
      - left:=${LEFT_TOPIC:-$${LEFT}}
      - right:=${RIGHT_TOPIC:-$${RIGHT}}
      - stream:=rtmp://127.0.0.1/panorama
    healthcheck:
      test: [CMD, /opt/workspace/src/wa_stitch/docker/entrypoint.sh, ros2, run, wa_stitch, health_check]
      interval: 60s
      timeout: 30s
      start_period: 180s
    depends_on: [media]

  media:
    <<: *service
    # This variant has a shell.
    image: bluenviron/mediamtx:1.17.1-ffmpeg
    entrypoint: [sh, /hash_password.sh, /mediamtx]
    environment:
      VIEWER_PASSWORD: ${VIEWER_PASSWORD:?Set VIEWER_PASSWORD in docker/.env}
    volumes:
      - ./hash_password.sh:/hash_password.sh:ro
      - ./mediamtx.yaml:/mediamtx.yml:ro

volumes:
  rigs:
