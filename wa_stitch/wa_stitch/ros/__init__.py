"""The stitch and camera nodes, and what the launch file starts."""
