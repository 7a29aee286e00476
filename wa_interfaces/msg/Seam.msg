# Where the panorama passes from one camera to another.
string[2] cameras
float32[] x  # Panorama pixels along it, about 8 apart.
float32[] y
