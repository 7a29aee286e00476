# Source this to use the ROS 2 wheels and the workspace that `make ros` puts in .venv.
checkout="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
source "$checkout/.venv/bin/activate"
export AMENT_PREFIX_PATH="$VIRTUAL_ENV" CMAKE_PREFIX_PATH="$VIRTUAL_ENV"
if [ -f "$VIRTUAL_ENV/workspace/install/local_setup.bash" ]; then
    source "$VIRTUAL_ENV/workspace/install/local_setup.bash"
    # Ahead of the workspace's links, so that a new file needs no build and kernels compile only once.
    export PYTHONPATH="$checkout/wa_rectify:$checkout/wa_stitch:$PYTHONPATH"
fi
unset checkout
