#!/bin/bash
# Runs a command in the workspace, as the host's user: DDS's shared memory does not pass between users.
set -e

export PATH=/opt/venv/bin:$PATH HOME=/data ROS_HOME=/data ROS_LOG_DIR=/tmp/log XDG_CACHE_HOME=/data/cache
export NUMBA_CACHE_DIR=/data/cache/numba CUPY_CACHE_DIR=/data/cache/cupy
source /opt/workspace/install/setup.bash
# `docker run --user` has chosen already.
if ((EUID != 0)); then
    exec "$@"
fi

# A folder from the host keeps its owner, unless HOST_UID says otherwise. 1000 is Ubuntu's first user.
owner=$(stat --format %u /data)
uid=${HOST_UID:-$((owner ? owner : 1000))}
gid=${HOST_GID:-$uid}
if [[ ! $uid:$gid =~ ^[0-9]+:[0-9]+$ ]]; then
    echo 'HOST_UID and HOST_GID must be numbers. On the host, "id -u" and "id -g" print them.' >&2
    exit 1
fi
if [[ $owner != "$uid" ]]; then
    # A read-only mount inside it cannot change, and need not.
    chown --recursive --silent --from="$owner" "$uid:$gid" /data || true
fi

# By number, since the host's `render` is not the image's. `video` is for cameras that are plugged in later.
shopt -s nullglob
devices=(/dev/video* /dev/dri/render* /dev/nvidia* /dev/nvmap* /dev/nvhost-*)
groups=video
for device in "${devices[@]}"; do
    group=$(stat --format %g "$device")
    ((group == 0)) || groups+=,$group
done
exec setpriv --reuid "$uid" --regid "$gid" --groups "$groups" --no-new-privs -- "$@"
