"""From launch arguments to processes. Only `description` and `ask_planner` run inside `ros2 launch`."""
