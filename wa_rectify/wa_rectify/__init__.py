"""One wide-angle camera: its lens, measured without a checkerboard, and its corrected image."""

from typing import TYPE_CHECKING

from wa_rectify.errors import CalibrationError, InputError, Refusal, WaError
from wa_rectify.lazy import importer

if TYPE_CHECKING:
    from wa_rectify.camera_info import load_lens, save_lens
    from wa_rectify.estimate import estimate_lens
    from wa_rectify.lens import Lens
    from wa_rectify.rectifier import Rectifier, corrected_lens
    from wa_rectify.settings import Correction
    from wa_rectify.yuv import Yuv
else:
    __getattr__ = importer(
        __name__,
        {
            "Correction": "settings",
            "Lens": "lens",
            "Rectifier": "rectifier",
            "Yuv": "yuv",
            "corrected_lens": "rectifier",
            "estimate_lens": "estimate",
            "load_lens": "camera_info",
            "save_lens": "camera_info",
        },
    )

__all__ = [
    "CalibrationError",
    "Correction",
    "InputError",
    "Lens",
    "Rectifier",
    "Refusal",
    "WaError",
    "Yuv",
    "corrected_lens",
    "estimate_lens",
    "load_lens",
    "save_lens",
]
