# A camera's optics. A ray lands where `info` puts it, shifted by `offsets`.
sensor_msgs/CameraInfo info
Offsets offsets  # Only for a free-form correction.
