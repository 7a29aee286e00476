"""From keyframes to a converged estimate: on tracked corners first, and then on guided tracks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from wa_rectify.errors import CalibrationError, Refusal
from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.drive.ground import MIN_DEPRESSION, on_ground, with_heights
from wa_stitch.calibration.drive.guided_tracks import GuidedTracker
from wa_stitch.calibration.drive.keyframes import Keyframes
from wa_stitch.calibration.drive.summary import misfit
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.lens_selection import with_free_fisheyes, with_full_lenses
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.rig_estimate import RigEstimate

_ROUGH_OBSERVATIONS = 9000
_ROUGH_NOISES_PX, _MIN_NOISE_PX = (3.0, 0.7), 0.15
_STATIC_PX, _MIN_GROUND_FLOW = 2.0, 0.3
_ROUGH_GROUND, _FINE_GROUND = 0.08, 0.06
_MAX_PASSES = 10
# Guided tracking would find nothing new after a smaller change: an angle, and a share of the cameras' height.
_CONVERGED_ANGLE, _CONVERGED_SHIFT = np.radians(0.4), 0.03
_MIN_OBSERVATIONS_PER_KEYFRAME = 30
_FIT_PX, _MIN_FIT = 1.0, 0.65
_MIN_GROWTH = 1.03
_HELD_OUT = 6
_NOT_FOLLOWED = (
    "The cameras' motion could not be followed. Drive more slowly, in good light, past things with detail."
)


def rough_estimate(start: RigEstimate, corners: Tracks, inputs: Sequence[CameraInput]) -> RigEstimate:
    """All but the heights and the ground. Lenses are tied, or one could drift to a local minimum."""
    estimate, sampled, far = with_free_fisheyes(start), _sampled(corners), _far_matches(corners)
    for noise_px in _ROUGH_NOISES_PX:
        estimate = _adjusted(estimate, replace(sampled, noise_px=noise_px), inputs, far, tie_lenses=True)
    return estimate


def refine(
    estimate: RigEstimate,
    corners: Tracks,
    keyframes: Keyframes,
    inputs: Sequence[CameraInput],
) -> tuple[RigEstimate, Tracks, Tracks]:
    """The estimate, the tracks that it was fitted to, and others that it was not."""
    if not (grounded := with_heights(estimate, corners)):
        raise CalibrationError(
            Refusal.NO_GROUND,
            "No camera could follow the ground. Drive more slowly, over markings or a textured floor.",
        )
    sampled = on_ground(grounded, _sampled(corners), _ROUGH_GROUND)
    estimate, tracker = (
        with_full_lenses(_adjusted(grounded, sampled, inputs, _far_matches(corners))),
        GuidedTracker(keyframes, inputs),
    )
    shared = 0
    for _ in range(_MAX_PASSES):
        tracks = tracker.track(estimate, on_ground(estimate, corners, _ROUGH_GROUND))
        _require_enough(tracks, estimate)
        is_held_out, before = tracks.points % _HELD_OUT == 0, estimate
        fitted = tracks.where(~is_held_out)
        for _ in range(2):
            estimate = _adjusted(estimate, fitted := _reweighted(estimate, fitted), inputs)
        angle, shift = _change(before, estimate, fitted)
        sigma_deg, sigma = np.max(estimate.pose_sigmas, axis=0)
        # A weak drive never settles further than its uncertainty. It is done when it finds no more matches.
        is_growing = tracks.is_shared.sum() > _MIN_GROWTH * shared
        shared, is_within_sigma = tracks.is_shared.sum(), angle < np.radians(sigma_deg) and shift < sigma
        if (angle < _CONVERGED_ANGLE and shift < _CONVERGED_SHIFT) or (is_within_sigma and not is_growing):
            _require_corners_fit(estimate, corners, inputs)
            return estimate, fitted, _reweighted(estimate, tracks.where(is_held_out))
    raise CalibrationError(Refusal.POOR_FIT, _NOT_FOLLOWED)


def without_vehicle(estimate: RigEstimate, corners: Tracks) -> Tracks:
    """Its body, its shadow and overlays move with it. They stay put in a turn, or seem underground."""
    first, last = corners.starts, corners.starts + corners.lengths - 1
    steps = corners.keyframes[last] - corners.keyframes[first]
    is_static = np.hypot(*(corners.pixels[last] - corners.pixels[first]).T) < _STATIC_PX * steps
    turns = np.abs(np.subtract(*estimate.driven.poses[corners.keyframes[[last, first]], 0]))
    is_scene = ~is_static | (turns < np.radians(0.5) * steps)
    structure = Structure(estimate, replace(corners, noise_px=_ROUGH_NOISES_PX[0]))
    depressions = structure.sight_lines[1][first, 1]
    for camera in range(len(estimate.lenses)):
        if (is_low := (corners.cameras[first] == camera) & (depressions > 2 * MIN_DEPRESSION)).any():
            inverse_heights = structure.inverse_depths[is_low] / depressions[is_low]
            is_scene[is_low] &= inverse_heights > _MIN_GROUND_FLOW * np.quantile(inverse_heights, 0.8)
    return corners.where(is_scene[corners.points])


def _far_matches(corners: Tracks) -> list[Matches]:
    """Points that two cameras share count as far too, since a free depth would absorb an error of yaw."""
    rows = corners.starts[corners.is_shared]
    pairs = np.column_stack([corners.cameras[rows], corners.cameras[rows + 1]])
    return [
        Matches(pair[0], pair[1], corners.pixels[rows], corners.pixels[rows + 1]).where(
            (pairs == pair).all(axis=1)
        )
        for pair in np.unique(pairs, axis=0).tolist()
    ]


def _sampled(corners: Tracks) -> Tracks:
    draws = np.random.default_rng(0).random(len(corners.starts))
    return corners.where(
        draws[corners.points] * len(corners) * ~corners.is_shared[corners.points] < _ROUGH_OBSERVATIONS
    )


def _reweighted(estimate: RigEstimate, tracks: Tracks) -> Tracks:
    """With the noise and the ground that the estimate now shows."""
    errors_px = Structure(estimate, tracks).errors_px
    # One camera's tracks can fit well while the cameras still disagree.
    shared_px = np.r_[errors_px[tracks.is_shared[tracks.points]], 0]
    noise_px = float(max(np.quantile(errors_px, 0.7), np.quantile(shared_px, 0.7), _MIN_NOISE_PX))
    return on_ground(estimate, replace(tracks, noise_px=noise_px), _FINE_GROUND)


def _adjusted(
    estimate: RigEstimate,
    tracks: Tracks,
    inputs: Sequence[CameraInput],
    overlaps: Sequence[Matches] = (),
    tie_lenses: bool = False,
) -> RigEstimate:
    _require_enough(tracks, estimate)
    return bundle_adjust(estimate, overlaps, inputs, tracks=tracks, tie_lenses=tie_lenses)


def _require_enough(tracks: Tracks, estimate: RigEstimate) -> None:
    if len(tracks) < _MIN_OBSERVATIONS_PER_KEYFRAME * len(estimate.driven.poses):
        raise CalibrationError(Refusal.POOR_FIT, _NOT_FOLLOWED)


def _require_corners_fit(estimate: RigEstimate, corners: Tracks, inputs: Sequence[CameraInput]) -> None:
    """Guided tracks are found only where the estimate is right, so they cannot show where it is wrong."""
    fits, count = Structure(estimate, corners).errors_px < _FIT_PX, len(inputs)
    shares = np.bincount(corners.cameras, fits, count) / (np.bincount(corners.cameras, minlength=count) + 1)
    if min(shares) < _MIN_FIT * max(shares):
        raise misfit(inputs[int(np.argmin(shares))].name)


def _change(before: RigEstimate, after: RigEstimate, tracks: Tracks) -> tuple[float, float]:
    """How far the rays and the cameras moved among themselves."""
    shifts = after.driven.positions - before.driven.positions
    old, new = (
        np.vstack(
            [own.rays(camera, tracks.pixels[tracks.cameras == camera]) for camera in range(len(shifts))]
        )
        for own in (before, after)
    )
    angles = np.linalg.norm(Rotation.align_vectors(new, old)[0].apply(old) - new, axis=1)
    return float(np.quantile(angles, 0.995)), float(np.abs(shifts - shifts.mean(axis=0)).max())
