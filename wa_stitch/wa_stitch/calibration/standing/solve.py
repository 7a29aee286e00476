"""The stages that turn one instant and rough hints into a vehicle's cameras, with full poses and a ground."""

from collections.abc import Sequence

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.errors import CalibrationError, InputError, Refusal
from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.adjustment.motion import PoseSigma
from wa_stitch.calibration.adjustment.motion_residuals import units_per_metre_by_tape
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import OFF_GROUND, Tracks
from wa_stitch.calibration.drive.summary import STANDING_REMEDY, DriveSummary
from wa_stitch.calibration.finishing.cameras import make_cameras
from wa_stitch.calibration.finishing.photometric import with_exposure
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.layout import Layout
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.calibration.solve import Solved
from wa_stitch.calibration.standing.ground_points import clicked_tracks
from wa_stitch.calibration.standing.initialisation import first_estimates
from wa_stitch.calibration.standing.overlaps import is_verified
from wa_stitch.calibration.standing.refinement import ROUGH_PX, Fit, Refinement
from wa_stitch.rig.camera import Camera
from wa_stitch.rig.hints import Hints

_MAX_LINES = 100
_FOLDS, _MANY_OBSERVATIONS = 5, 1500
_MIN_CLICKS = 6
_MAX_ERROR_PX, _STRAY_PX = 4.0, 12.0
_MAX_SIGMA = PoseSigma(degrees=2.5, length=0.2)
"""The length is in mean camera heights."""
_MIN_WHITENING = 0.2
"""Below it a match lies on an edge, and says nothing of the gap along that."""


def hinted_cameras(inputs: Sequence[CameraInput], hints: Hints, layout: Layout) -> list[Camera]:
    """Empty, unless the hints place all cameras over a ground, and leave their poses to be found."""
    cameras = [
        Camera(own.name, own.lens_prior.candidates()[-1].to_lens(), own.hinted_rotation)
        for own in inputs
        if own.hinted_rotation is not None and not own.is_fixed
    ]
    if len(cameras) == len(inputs) and layout.positions_m and layout.surface.has_ground:
        return layout.placed(cameras)
    if hints.ground_points:
        raise InputError(
            "ground_points need each camera's rough yaw_deg and position_m, one height_m, and no fixed pose."
        )
    return []


def solve_standing(given: Sequence[CameraInput], hints: Hints, layout: Layout) -> Solved:
    inputs = [own.with_longest_lines(_MAX_LINES) for own in given]
    clicks, names = clicked_tracks(inputs, hints), [own.name for own in inputs]
    starts, refinement = first_estimates(inputs, layout, clicks), Refinement(inputs, clicks)
    fit = refinement.run(starts)
    if unverified := [camera for camera in range(len(inputs)) if not is_verified(camera, fit.found)]:
        _require_clicks(inputs, clicks, unverified)
        fit = Fit(starts[0], [own for own in fit.found if not set(own.pair) & set(unverified)])
        fit = refinement.adjusted(fit, ROUGH_PX, ROUGH_PX / 2)
    tracks = refinement.tracks(fit)
    estimate = bundle_adjust(fit.estimate, [], inputs, tracks=tracks)

    errors_px, gaps = _cross_validated(
        estimate, tracks, inputs, _FOLDS if clicks or len(tracks) < _MANY_OBSERVATIONS else 1
    )
    click_errors_px = errors_px[: len(hints.ground_points)]
    if clicks and np.median(click_errors_px) > _MAX_ERROR_PX:
        raise CalibrationError(
            Refusal.POOR_FIT,
            f"The ground_points fit only to {np.median(click_errors_px):.0f} px. Check that each is one spot "
            "on level ground, and spread them near and far.",
        )
    _require_certainty(estimate, names)
    scale = 1 / float(units_per_metre_by_tape(inputs, estimate.driven))
    cameras = Layout.found(hints, inputs, scale * estimate.driven.positions).placed(
        make_cameras(inputs, estimate)
    )
    summary = DriveSummary.of_standing(estimate, tracks, inputs, scale, errors_px, gaps)
    warnings = list(summary.warnings(names, scale * estimate.driven.height))
    if strays := ", ".join(map(str, np.flatnonzero(click_errors_px > _STRAY_PX) + 1)):
        warnings.append(f"These ground_points do not fit the others, so check them: {strays}.")
    cameras = with_exposure(cameras, [own.images.colours[-1] for own in inputs])
    return Solved(given, cameras, [], warnings, (), summary)


def _require_clicks(inputs: Sequence[CameraInput], clicks: Tracks, unverified: Sequence[int]) -> None:
    """They can stand in for matches, but are too few to measure a lens."""
    counts = np.bincount(clicks.cameras, minlength=len(inputs))
    names = [
        inputs[camera].name
        for camera in unverified
        if counts[camera] < _MIN_CLICKS or not inputs[camera].given_lens
    ]
    if names:
        raise CalibrationError(
            Refusal.NO_OVERLAP,
            f"Too little of what {', '.join(names)} saw was found in the cameras beside. Check that each is "
            "not mirrored, and has its own hints, good to about 10° and 10 cm: in metres, with x right, y "
            "down and z forward. Then calibrate while the vehicle drives, or park over markings. Or give "
            f"each its camera_info and {_MIN_CLICKS} or more ground_points.",
        )


def _require_certainty(estimate: RigEstimate, names: Sequence[str]) -> None:
    sigmas = np.divide(estimate.pose_sigmas, [_MAX_SIGMA.degrees, _MAX_SIGMA.length * estimate.driven.height])
    is_sure = (sigmas < 1).all(axis=1) & (estimate.driven.positions[:, 1] < 0)
    if weak := ", ".join(name for name, own in zip(names, is_sure, strict=True) if not own):
        raise CalibrationError(
            Refusal.POOR_FIT, f"The ground does not show the pose of {weak}. {STANDING_REMEDY}"
        )


def _cross_validated(
    estimate: RigEstimate, tracks: Tracks, inputs: Sequence[CameraInput], folds: int
) -> tuple[Array, Array]:
    """Each point's worst reprojection error and its gap on the ground, by a fit that left it out. Or NaN."""
    errors_px, gaps = np.full((2, len(tracks.starts)), np.nan)
    for fold in range(folds):
        is_left_out = tracks.points % _FOLDS == fold
        fitted, held_out = (
            bundle_adjust(estimate, [], inputs, tracks=tracks.where(~is_left_out)),
            tracks.where(is_left_out),
        )
        structure = Structure(fitted, held_out)
        errors_px[fold::_FOLDS] = structure.worst_errors_px
        gaps[fold::_FOLDS] = np.maximum.reduceat(structure.ground_gaps, held_out.starts)
    is_corner = np.linalg.svd(tracks.whitening[tracks.starts], compute_uv=False)[:, 1] > _MIN_WHITENING
    return errors_px, np.where(
        is_corner & (tracks.ground_keyframes[tracks.starts] != OFF_GROUND), gaps, np.nan
    )
