"""A rig as downstream nodes see it."""

from geometry_msgs.msg import Quaternion
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header
from wa_interfaces.msg import PanoramaGeometry, RigCamera

from wa_rectify.ros.lenses import to_camera_info
from wa_stitch import Rig


def to_geometry(rig: Rig, header: Header) -> PanoramaGeometry:
    canvas = rig.canvas
    cameras = []
    for camera in rig.cameras:
        x, y, z, w = Rotation.from_matrix(canvas.rig_from_view.T @ camera.rig_from_camera).as_quat().tolist()
        lens = to_camera_info(camera.lens, Header(stamp=header.stamp))
        cameras.append(RigCamera(name=camera.name, lens=lens, orientation=Quaternion(x=x, y=y, z=z, w=w)))
    return PanoramaGeometry(
        header=header,
        width=int(canvas.width),
        height=int(canvas.height),
        projection=canvas.projection,
        fx=float(canvas.fx),
        fy=float(canvas.fy),
        cx=float(canvas.cx),
        cy=float(canvas.cy),
        cameras=cameras,
    )
