"""The errors of a finished rig on held-out matches, and warnings about its weak parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.intrinsics.working_images import WORKING_SIDE
from wa_stitch.calibration.checks import refusals
from wa_stitch.calibration.checks.hint_conflicts import explain_misfit, find_conflicts
from wa_stitch.calibration.inputs import CameraInput, closes_sphere, matches_in_frames
from wa_stitch.calibration.matching.matches import Matches, Pair
from wa_stitch.calibration.matching.tracks import Overlap
from wa_stitch.calibration.rig_estimate import RigEstimate, drawn_errors_px
from wa_stitch.rig.camera import Camera

# In pixels of a frame that is WORKING_SIDE long.
_WEAK_PX, _MAX_PX, _MAX_EPIPOLAR_PX = 1.5, 5.0, 4.0
_WEAK_AGREEMENT, _WEAK_CELLS = 0.5, 16
_WEAK_FOV_DEG = 3.0
_FOV_REMEDY = "Show it buildings, or give its field of view or its camera_info."
_MIN_SHARED_CELLS = 25


@dataclass(frozen=True)
class OverlapFit:
    """How well one overlap lines up, in pixels of the cameras' frames."""

    overlap: Overlap
    fitted: Matches
    held_out: Matches
    errors_px: Array
    """The errors of the held-out matches, as they are drawn. Empty if the overlap was not verified."""

    @property
    def pair(self) -> Pair:
        return self.fitted.pair

    @property
    def is_measured(self) -> bool:
        return len(self.errors_px) > 0

    @property
    def error_px(self) -> float:
        return float(np.median(self.errors_px)) if self.is_measured else np.nan


def measure_overlaps(
    inputs: Sequence[CameraInput], cameras: Sequence[Camera], overlaps: Sequence[Overlap]
) -> list[OverlapFit]:
    fits = []
    for overlap in overlaps:
        if overlap.is_verified:
            fitted, held_out = (matches_in_frames(inputs, matches) for matches in overlap.matches.hold_out())
            first, second = (cameras[index] for index in held_out.pair)
            fits.append(OverlapFit(overlap, fitted, held_out, drawn_errors_px(first, second, held_out)))
        elif overlap.shared_cells >= _MIN_SHARED_CELLS:
            nothing = Matches.none(overlap.matches.pair)
            fits.append(OverlapFit(overlap, nothing, nothing, np.zeros(0)))
    return fits


def require_fit(
    inputs: Sequence[CameraInput],
    estimate: RigEstimate,
    cameras: Sequence[Camera],
    fits: Sequence[OverlapFit],
    is_aligned: bool,
) -> None:
    """Depth cannot explain an error across the epipolar line, so local alignment must not hide one."""
    for fit in fits:
        first, second = (inputs[index] for index in fit.pair)
        if fit.is_measured and not (first.is_fixed and second.is_fixed):
            epipolar_px = float(np.median(np.abs(estimate.residuals_px(fit.overlap.matches)[:, 0])))
            epipolar_px *= first.images.frame_size[0] / first.images.size[0]
            # Of all matches, since the few that were held out may all lie on one near object.
            matches = Matches.joined([fit.fitted, fit.held_out])
            drawn_px = float(
                np.median(drawn_errors_px(cameras[matches.first], cameras[matches.second], matches))
            )
            for error_px, limit in ((epipolar_px, _MAX_EPIPOLAR_PX), (drawn_px * is_aligned, _MAX_PX)):
                if _in_working_px(error_px, first) > limit:
                    raise refusals.poor_fit(first, second, error_px)


def find_warnings(
    inputs: Sequence[CameraInput], cameras: Sequence[Camera], fits: Sequence[OverlapFit]
) -> Iterator[str]:
    for fit in fits:
        first, second = (inputs[index] for index in fit.pair)
        overlap, what = fit.overlap, f"The overlap of {first.name} and {second.name}"
        if not fit.is_measured:
            is_plain = overlap.textured_cells < _WEAK_CELLS
            cause = "has too little detail" if is_plain else "does not look alike in both"
            yield f"{what} {cause}, so its seam is not measured."
        elif _in_working_px(fit.error_px, first) > _WEAK_PX:
            cause = explain_misfit(inputs, cameras, fit.held_out)
            yield f"{what} lines up only to {fit.error_px:.1f} px. {cause}"
        elif overlap.agreeing_cells < _WEAK_CELLS:
            yield f"{what} rests on few matches. Give it more detail, or make it wider."
        elif overlap.agreement < _WEAK_AGREEMENT and not overlap.is_correlated:
            yield f"{what} looks alike in only {overlap.agreement:.0%} of its detail. Mask what is not scene."
    yield from find_conflicts(inputs, cameras, [fit.pair for fit in fits if fit.is_measured])
    if closes_sphere(inputs, [own.rig_from_camera for own in cameras]) and all(
        fit.is_measured for fit in fits
    ):
        # The seam fixes these lenses. Their uncertainty is for the frame's edge, which is dark.
        return
    for camera, hint in zip(cameras, (camera.hint for camera in inputs), strict=True):
        sigma, what = camera.lens.uncertainty, f"The field of view of {camera.name}"
        if sigma and sigma.fov_deg > _WEAK_FOV_DEG and not (hint.fixed and hint.fov_deg):
            yield f"{what} is known only to ±{sigma.fov_deg:.0f}°. {_FOV_REMEDY}"


def _in_working_px(error_px: float, camera: CameraInput) -> float:
    return error_px * WORKING_SIDE / max(camera.images.frame_size)
