"""From keyframes to a converged estimate: on tracked corners first, and then on guided tracks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wa_rectify.camera.rotations import angle_between
from wa_rectify.errors import CalibrationError, Refusal
from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.drive.ground import MIN_DEPRESSION, on_ground, with_heights
from wa_stitch.calibration.drive.guided_tracks import GuidedTracker
from wa_stitch.calibration.drive.keyframes import Keyframes
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.lens_selection import with_full_lenses
from wa_stitch.calibration.rig_estimate import RigEstimate

_ROUGH_OBSERVATIONS = 9000
_ROUGH_NOISES_PX, _MIN_NOISE_PX = (4.0, 1.0), 0.15
_STATIC_PX = 2.0
"""A track that moves less than this in a keyframe may be on the vehicle, its shadow or an overlay."""
_ROUGH_GROUND, _FINE_GROUND = 0.06, 0.04
_MAX_PASSES = 6
# Guided tracking would find nothing new after a smaller change: an angle, and a share of the cameras' height.
_CONVERGED_ANGLE, _CONVERGED_SHIFT = np.radians(0.3), 0.02
_MIN_OBSERVATIONS_PER_KEYFRAME = 30
_HELD_OUT = 6
_NOT_FOLLOWED = (
    "The cameras' motion could not be followed. Drive more slowly, in good light, past things with detail."
)


def rough_estimate(start: RigEstimate, corners: Tracks, inputs: Sequence[CameraInput]) -> RigEstimate:
    """All but the heights and the ground."""
    estimate, sampled = start, _sampled(corners)
    for noise_px in _ROUGH_NOISES_PX:
        estimate = _adjusted(estimate, replace(sampled, noise_px=noise_px), inputs)
    return estimate


def refine(
    estimate: RigEstimate, corners: Tracks, keyframes: Keyframes, inputs: Sequence[CameraInput]
) -> tuple[RigEstimate, Tracks, Tracks]:
    """The estimate, the tracks that it was fitted to, and others that it was not."""
    if not (grounded := with_heights(estimate, corners)):
        raise CalibrationError(
            Refusal.NO_GROUND,
            "No camera could follow the ground. Drive more slowly, over markings or a textured floor.",
        )
    sampled = on_ground(grounded, _sampled(corners), _ROUGH_GROUND)
    estimate, tracker = (
        with_full_lenses(_adjusted(grounded, sampled, inputs)),
        GuidedTracker(keyframes, inputs),
    )
    for _ in range(_MAX_PASSES):
        tracks = tracker.track(estimate, on_ground(estimate, corners, _ROUGH_GROUND))
        _require_enough(tracks, estimate)
        is_held_out, before = tracks.points % _HELD_OUT == 0, estimate
        fitted = tracks.where(~is_held_out)
        for _ in range(2):
            estimate = _adjusted(estimate, fitted := _reweighted(estimate, fitted), inputs)
        if _has_converged(before, estimate):
            return estimate, fitted, _reweighted(estimate, tracks.where(is_held_out))
    raise CalibrationError(Refusal.POOR_FIT, _NOT_FOLLOWED)


def without_static(estimate: RigEstimate, corners: Tracks) -> Tracks:
    """Far scenery stands still in the picture too, but only above the horizon, and not in a turn."""
    first, last = corners.starts, corners.starts + corners.lengths - 1
    steps = corners.keyframes[last] - corners.keyframes[first]
    is_static = np.hypot(*(corners.pixels[last] - corners.pixels[first]).T) < _STATIC_PX * steps
    turns = np.abs(np.subtract(*estimate.driven.poses[corners.keyframes[[last, first]], 0]))
    is_far = turns < np.radians(0.5) * steps
    for camera, (lens, rotation) in enumerate(zip(estimate.lenses, estimate.rotations, strict=True)):
        own = corners.cameras[first] == camera
        is_far[own] &= lens.rays(corners.pixels[first[own]]) @ rotation[1] < MIN_DEPRESSION / 2
    return corners.where((is_far | ~is_static)[corners.points])


def _sampled(corners: Tracks) -> Tracks:
    draws = np.random.default_rng(0).random(len(corners.starts))
    return corners.where(draws[corners.points] * len(corners) < _ROUGH_OBSERVATIONS)


def _reweighted(estimate: RigEstimate, tracks: Tracks) -> Tracks:
    """With the noise and the ground that the estimate now shows."""
    noise_px = max(1.5 * float(np.median(Structure(estimate, tracks).errors_px)), _MIN_NOISE_PX)
    return on_ground(estimate, replace(tracks, noise_px=noise_px), _FINE_GROUND)


def _adjusted(estimate: RigEstimate, tracks: Tracks, inputs: Sequence[CameraInput]) -> RigEstimate:
    _require_enough(tracks, estimate)
    return bundle_adjust(estimate, [], inputs, tracks=tracks)


def _require_enough(tracks: Tracks, estimate: RigEstimate) -> None:
    if len(tracks) < _MIN_OBSERVATIONS_PER_KEYFRAME * len(estimate.driven.poses):
        raise CalibrationError(Refusal.POOR_FIT, _NOT_FOLLOWED)


def _has_converged(before: RigEstimate, after: RigEstimate) -> bool:
    shifts = after.driven.positions - before.driven.positions
    changes = [new @ old.T for new, old in zip(after.rotations, before.rotations, strict=True)]
    return bool(
        max(angle_between(changes[0], change) for change in changes) < _CONVERGED_ANGLE
        and np.abs(shifts - shifts.mean(axis=0)).max() < _CONVERGED_SHIFT * after.driven.height
    )
