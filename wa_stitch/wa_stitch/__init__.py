"""Wide-angle cameras in, one straight panorama out, with no checkerboard."""

from typing import TYPE_CHECKING

from wa_rectify.lazy import importer

if TYPE_CHECKING:
    from wa_stitch.calibration.calibrate import calibrate, examine
    from wa_stitch.hints import Hints
    from wa_stitch.rig import Rig
    from wa_stitch.stitcher import Stitcher
    from wa_stitch.view import View
else:
    __getattr__ = importer(
        __name__,
        {
            "Hints": "hints",
            "Rig": "rig",
            "Stitcher": "stitcher",
            "View": "view",
            "calibrate": "calibration.calibrate",
            "examine": "calibration.calibrate",
        },
    )

__all__ = ["Hints", "Rig", "Stitcher", "View", "calibrate", "examine"]
