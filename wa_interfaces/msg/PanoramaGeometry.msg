# Turns a pixel of the panorama into a direction. CameraInfo has no such projections.
#
# With u = (column - cx) / fx and v = (row - cy) / fy, and pixel centres at whole numbers, a pixel looks
# along this vector in header.frame_id (x right, y down, z forward):
string CYLINDRICAL=cylindrical          # (sin u, v, cos u)
string EQUIRECTANGULAR=equirectangular  # (sin u cos v, sin v, cos u cos v)
string PLANAR=planar                    # (u, v, 1)

std_msgs/Header header  # The stamp is when this geometry came into use.
uint32 width
uint32 height
string projection
float64 fx
float64 fy
float64 cx
float64 cy
RigCamera[] cameras
Seam[] seams
