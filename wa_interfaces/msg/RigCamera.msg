# One of the cameras behind a panorama.
string name
sensor_msgs/CameraInfo lens           # Describes the raw image.
geometry_msgs/Quaternion orientation  # Turns a ray in the camera's optical frame into the panorama's frame.
