"""One camera's lens, from the straight lines in its pictures."""

from __future__ import annotations

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.errors import CalibrationError, Refusal
from wa_rectify.fit import unknown_lens
from wa_rectify.fit.lines import Lines
from wa_rectify.fit.pictures import Frames, Pictures
from wa_rectify.fit.solver import solve
from wa_rectify.lens import Lens
from wa_rectify.lens_shape import LensShape

_STRAIGHT_PX = 0.3
_MIN_STRAIGHT_LINES = 8


def estimate_lens(frames: Frames) -> Lens:
    """The lens that makes the edges in one image, or a list from one camera, straight."""
    pictures = Pictures.of(frames, "the camera")
    lines = Lines.find(pictures.greys)
    _require_lines(len(lines))
    unknowns = np.arange(unknown_lens.COUNT)

    def lens_at(values: Array) -> LensShape:
        return unknown_lens.from_values(values, pictures.size)

    rough = lines.term(unknowns, lens_at, 0.3)
    trials = map(unknown_lens.to_values, unknown_lens.trial_lenses(pictures.size))
    values = min(trials, key=lambda values: rough.weigh(rough.residuals(values))[0])
    for scale_px in (0.3, 0.1):
        values = solve(
            [lines.term(unknowns, lens_at, scale_px), unknown_lens.usual_lens(unknowns)], values
        ).values
    _require_lines(int((lines.rms_px(lens_at(values)) < _STRAIGHT_PX).sum()))
    return lens_at(values).to_lens().resized(*pictures.frame_size)


def _require_lines(count: int) -> None:
    if count < _MIN_STRAIGHT_LINES:
        raise CalibrationError(
            Refusal.NO_LINES,
            f"The view has too few straight edges ({count}) to measure the lens. Point the camera at "
            "buildings or a room, or give its calibration as camera_info.",
        )
