"""Which overlaps get a parallax model: those whose reprojection errors clearly fall with one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wa_rectify.arrays import Array, unit
from wa_stitch.calibration.adjustment.bundle_adjustment import adjust_to_convergence, bundle_adjust
from wa_stitch.calibration.checks.degeneracy import UNCERTAIN_FOV_DEG
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.parallax import Parallax, find_parallax, ground_plane
from wa_stitch.calibration.rig_estimate import (
    MIN_IMPROVEMENT,
    RigEstimate,
    improvement,
    mean_improvement,
    pixel_angle,
)

# Parallax is tried in an overlap where more than this share of the errors exceed this size.
_POOR_PX, _POOR_SHARE = 0.6, 0.05
# A median error that needs no parallax, and the `improvement` that shows a better minimum.
_TRACKING_NOISE_PX, _ESCAPE_GAIN = 0.2, 0.5
_GROUND_INVERSE_DEPTHS = 0.1, 0.22


def without_false_parallax(
    estimate: RigEstimate, fitted: Sequence[Matches], inputs: Sequence[CameraInput]
) -> RigEstimate:
    """Curved edges can hold the lenses in a wrong minimum, whose errors would be taken for parallax.

    So the matches lead alone for a while. The result stands only if it fits well with the lines back.
    """
    if estimate.parallax or not _any_fits_poorly(estimate, fitted):
        return estimate
    trial = estimate
    for evidence in ([camera.with_longest_lines(0) for camera in inputs], inputs):
        trial = adjust_to_convergence(trial, fitted, evidence)
        if any(trial.median_error_px(matches) > _TRACKING_NOISE_PX for matches in fitted):
            return estimate
    return trial if mean_improvement(estimate, trial, fitted) > _ESCAPE_GAIN else estimate


def with_parallax(
    estimate: RigEstimate, fitted: Sequence[Matches], inputs: Sequence[CameraInput]
) -> RigEstimate:
    """Fits a new parallax model to each overlap with large errors, and keeps it if they clearly fall."""
    poor = {matches.pair: matches for matches in fitted if _fits_poorly(estimate, matches)}
    known = estimate.parallax
    fresh = {pair: _initial_parallax(estimate, matches, inputs) for pair, matches in poor.items()}
    start = replace(estimate, parallax={**known, **fresh})
    tried = [pair for pair in poor if pair not in known or improvement(estimate, start, poor[pair]) > 0.05]
    if not tried:
        return estimate
    start = replace(estimate, parallax={**known, **{pair: fresh[pair] for pair in tried}})
    trial = bundle_adjust(start, fitted, inputs)
    new = [pair for pair in tried if pair not in known]
    useless = [pair for pair in new if improvement(estimate, trial, poor[pair]) < MIN_IMPROVEMENT]
    if len(useless) == len(tried):
        return estimate
    kept = {pair: scene for pair, scene in trial.parallax.items() if pair not in useless}
    return bundle_adjust(replace(trial, parallax=kept), fitted, inputs)


def with_ground_plane(
    estimate: RigEstimate, fitted: Sequence[Matches], inputs: Sequence[CameraInput]
) -> RigEstimate:
    """With few lines, a longer focal length can imitate parallax. So also try from a ground plane."""
    apart = [matches for matches in fitted if matches.pair in estimate.parallax]
    fov_sigma_deg = max((sigma.fov_deg for sigma in estimate.uncertainties.values()), default=0)
    if not apart or fov_sigma_deg < UNCERTAIN_FOV_DEG:
        return estimate
    baselines = {matches.pair: _likely_baseline(estimate, matches, inputs)[0] for matches in apart}
    best = estimate
    for inverse_depth in _GROUND_INVERSE_DEPTHS:
        scenes = {pair: ground_plane(baseline, inverse_depth) for pair, baseline in baselines.items()}
        trial = replace(estimate, parallax=scenes)
        # Hold the plane at first. Otherwise it collapses before the lenses and rotations adapt.
        for hold_plane in (True, True, False):
            trial = bundle_adjust(trial, fitted, inputs, hold_plane=hold_plane)
        if mean_improvement(best, trial, apart) > MIN_IMPROVEMENT:
            best = trial
    return best


def without_needless_parallax(
    estimate: RigEstimate, fitted: Sequence[Matches], inputs: Sequence[CameraInput]
) -> RigEstimate:
    """Parallax may have stood in for what too simple a lens model could not explain."""
    if not estimate.parallax or _any_fits_poorly(estimate, fitted):
        return estimate
    plain = adjust_to_convergence(replace(estimate, parallax={}), fitted, inputs)
    is_needed = any(improvement(plain, estimate, matches) > MIN_IMPROVEMENT for matches in fitted)
    return estimate if is_needed else plain


def _any_fits_poorly(estimate: RigEstimate, fitted: Sequence[Matches]) -> bool:
    return any(_fits_poorly(estimate, matches) for matches in fitted)


def _fits_poorly(estimate: RigEstimate, matches: Matches) -> bool:
    return bool((estimate.errors_px(matches) > _POOR_PX).mean() > _POOR_SHARE)


def _initial_parallax(estimate: RigEstimate, matches: Matches, inputs: Sequence[CameraInput]) -> Parallax:
    first, second = (estimate.lenses[camera] for camera in matches.pair)
    rotation = estimate.second_from_first(*matches.pair)
    rays1, rays2 = np.nan_to_num(first.rays(matches.in_first)), np.nan_to_num(second.rays(matches.in_second))
    baseline, is_known = _likely_baseline(estimate, matches, inputs)
    if matches.pair in estimate.parallax:
        baseline, is_known = estimate.parallax[matches.pair].baseline, True
    pixel = pixel_angle(first, matches.in_first)
    scene = find_parallax(rays1, rays2 @ rotation, unit(baseline), pixel, is_known=is_known)
    return replace(scene, likely_baseline=estimate.parallax.get(matches.pair, scene).likely_baseline)


def _likely_baseline(
    estimate: RigEstimate, matches: Matches, inputs: Sequence[CameraInput]
) -> tuple[Array, bool]:
    """The baseline's direction, and whether it is hinted. If not, assume that the cameras face outwards."""
    position1, position2 = (inputs[camera].hint.position_m for camera in matches.pair)
    if position1 and position2 and position1 != position2 and inputs[0].hinted_rotation is not None:
        return unit(np.subtract(position2, position1) @ estimate.rotations[matches.first]), True
    return unit(estimate.second_from_first(*matches.pair)[2] - [0, 0, 1]), False
