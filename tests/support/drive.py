"""One filmed drive that several tests share."""

from functools import cache

from wa_stitch.demo.drives import DemoDrive

DRIVE = DemoDrive((480, 360), rate_hz=4, waypoints=((0, 2), (4, 5), (8, 8.5)), delays_s=(0, 0, 0.06, 0))
NAMES = [camera.name for camera in DRIVE.vehicle.cameras]
HEIGHT = {"cameras": {"front": {"height_m": -DRIVE.vehicle.cameras[0].position_m[1]}}}


@cache
def filmed():
    return [list(DRIVE.frames(camera)) for camera in range(len(NAMES))]
