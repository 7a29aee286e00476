"""Calibrating a vehicle that stands still, from rough hints and spots on the ground that the user marked.

It is the bundle adjustment of a drive, with one keyframe.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wa_rectify.arrays import Array, frame_margin, rescale
from wa_rectify.errors import CalibrationError, InputError, Refusal
from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.adjustment.motion import Motion
from wa_stitch.calibration.adjustment.motion_residuals import units_per_metre
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.drive.summary import DriveSummary
from wa_stitch.calibration.finishing.cameras import make_cameras
from wa_stitch.calibration.finishing.photometric import with_exposure
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.layout import Layout
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.calibration.solve import Solved
from wa_stitch.rig.hints import Hints

_NOISES_PX = 40.0, 10.0, 2.0
_FOLDS = 5
_MIN_PER_CAMERA = 6
_MAX_ERROR_PX, _STRAY_PX = 4.0, 12.0


def solve_ground_points(inputs: Sequence[CameraInput], hints: Hints, layout: Layout) -> Solved:
    if inputs[0].hinted_rotation is None or not (layout.positions_m and layout.surface.has_ground):
        raise InputError("ground_points need each camera's rough yaw_deg and position_m, and one height_m.")
    if unknown := [own.name for own in inputs if not own.given_lens or own.is_fixed]:
        raise InputError(
            f"ground_points need a camera_info for {', '.join(unknown)}, and a pose that is not fixed. "
            "They cannot measure a lens, but a drive can."
        )
    tracks, none = _tracks(inputs, hints), np.zeros(len(inputs))
    positions = np.subtract(layout.positions_m, [0, layout.surface.ground_m, 0])
    rotations = [own.hinted_rotation for own in inputs if own.hinted_rotation is not None]
    motion = Motion(none[None], positions, none, none, np.zeros((1, 6)))
    estimate = RigEstimate([own.candidates()[-1] for own in inputs], rotations, motion=motion)
    for noise_px in _NOISES_PX:
        estimate = bundle_adjust(estimate, [], inputs, tracks=(tracks := replace(tracks, noise_px=noise_px)))

    errors_px, gaps = _cross_validated(estimate, tracks, inputs)
    if np.median(errors_px) > _MAX_ERROR_PX:
        raise CalibrationError(
            Refusal.POOR_FIT,
            f"The ground_points fit only to {np.median(errors_px):.0f} px. Check that each is one spot "
            "on level ground, and spread them near and far.",
        )
    scale = 1 / float(units_per_metre(inputs, estimate.driven) or 1)
    cameras = Layout.found(hints, inputs, scale * estimate.driven.positions).placed(
        make_cameras(inputs, estimate)
    )
    summary = DriveSummary.of_points(estimate, tracks, inputs, scale, errors_px, gaps)
    warnings = list(summary.warnings([own.name for own in inputs], scale * estimate.driven.height))
    if len(strays := np.flatnonzero(errors_px > _STRAY_PX) + 1):
        warnings.append(
            f"These ground_points do not fit the others, so check them: {', '.join(map(str, strays))}."
        )
    return Solved(
        inputs, with_exposure(cameras, [own.images.colours[-1] for own in inputs]), [], warnings, (), summary
    )


def _tracks(inputs: Sequence[CameraInput], hints: Hints) -> Tracks:
    names, rows = [own.name for own in inputs], []
    for number, spot in enumerate(hints.ground_points):
        for name, pixel in spot.items():
            if name not in names:
                raise InputError(
                    f"Ground point {number + 1} names a camera {name!r}. They are {', '.join(names)}."
                )
            own, point = inputs[camera := names.index(name)], np.array([pixel])
            if frame_margin(point, *own.images.frame_size) < 0:
                raise InputError(
                    f"Ground point {number + 1} is outside the frame of {name}. Give its x, then y."
                )
            rows.append(
                [number, camera, *rescale(point[0], np.divide(own.images.size, own.images.frame_size))]
            )
    ids, cameras = np.array(rows)[:, :2].astype(int).T
    counts = np.bincount(cameras, minlength=len(names))
    if few := [name for name, count in zip(names, counts, strict=True) if count < _MIN_PER_CAMERA]:
        raise InputError(
            f"Each camera needs {_MIN_PER_CAMERA} or more ground_points. Add some to {', '.join(few)}."
        )
    count = len(hints.ground_points)
    return Tracks.of(ids, 0 * ids, cameras, np.array(rows)[:, 2:]).with_ground(
        np.zeros(count, int), np.ones(count)
    )


def _cross_validated(
    estimate: RigEstimate, tracks: Tracks, inputs: Sequence[CameraInput]
) -> tuple[Array, Array]:
    """Each point's largest reprojection error and gap on the ground, by a fit that left it out."""
    errors_px, gaps = np.zeros((2, len(tracks.starts)))
    for fold in range(_FOLDS):
        is_left_out = tracks.points % _FOLDS == fold
        fitted, held_out = (
            bundle_adjust(estimate, [], inputs, tracks=tracks.where(~is_left_out)),
            tracks.where(is_left_out),
        )
        structure = Structure(fitted, held_out)
        errors_px[fold::_FOLDS] = structure.worst_errors_px
        gaps[fold::_FOLDS] = np.maximum.reduceat(structure.ground_gaps, held_out.starts)
    return errors_px, gaps
