"""Wide-angle cameras in, one straight panorama out, with no checkerboard."""

from wa_stitch.calibration.calibrate import calibrate
from wa_stitch.rig import Rig
from wa_stitch.stitcher import Stitcher
from wa_stitch.view import View

__all__ = ["Rig", "Stitcher", "View", "calibrate"]
