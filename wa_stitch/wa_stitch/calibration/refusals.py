"""What a person is told when a calibration is refused."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from wa_rectify.errors import CalibrationError, Refusal
from wa_rectify.fit.pictures import Pictures


def no_overlap(pictures: Sequence[Pictures], linked: Collection[int]) -> CalibrationError:
    ours, theirs = (
        ", ".join(each.name for camera, each in enumerate(pictures) if (camera in linked) == side)
        for side in (True, False)
    )
    return CalibrationError(
        Refusal.NO_OVERLAP,
        f"Found no shared view between {ours} and {theirs}. Burnt-in text does not count. Check that these "
        "are the right cameras, turn them until about a quarter of each picture overlaps, and have something "
        "with detail in that part, a few metres away.",
    )


def same_view(first: str, second: str) -> CalibrationError:
    return CalibrationError(
        Refusal.SAME_VIEW,
        f"{first} and {second} show the same picture. Check that one source is not given twice, and that the "
        "cameras are turned apart.",
    )


def poor_fit(error_px: float, lenses_given: bool) -> CalibrationError:
    lenses = "Check that each calibration belongs to its camera, or leave them out. " if lenses_given else ""
    return CalibrationError(
        Refusal.POOR_FIT,
        f"The views overlap, but no rig lines them up: {error_px:.1f} px of error remains. {lenses}"
        "Hold the rig still, and point it at things that are far away compared with the gap between cameras.",
    )
