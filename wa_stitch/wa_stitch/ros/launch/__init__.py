"""From launch arguments to processes. Only `description` runs inside `ros2 launch`."""
