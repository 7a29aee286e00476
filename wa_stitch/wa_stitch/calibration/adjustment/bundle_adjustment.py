"""Bundle adjustment: one robust solve for lenses, poses and scene, over matches, tracks, lines and hints."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from wa_rectify.intrinsics import lens_parameters
from wa_rectify.intrinsics.least_squares import Block, solve
from wa_stitch.calibration.adjustment.camera_residuals import camera_blocks, shared_intrinsics_blocks
from wa_stitch.calibration.adjustment.motion_residuals import motion_blocks, pose_sigmas
from wa_stitch.calibration.adjustment.overlap_residuals import overlap_blocks
from wa_stitch.calibration.adjustment.parameters import ParameterLayout
from wa_stitch.calibration.adjustment.track_residuals import TrackBlock
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.adjustment.vanishing_residuals import vanishing_blocks
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.rig_estimate import (
    MIN_IMPROVEMENT,
    RigEstimate,
    improvement,
)

_MAX_SOLVES = 6
_TRACK_TOLERANCE = 0.001
"""The fall in cost, for each observation, below which a solve has converged."""


def bundle_adjust(
    start: RigEstimate,
    overlaps: Sequence[Matches],
    inputs: Sequence[CameraInput],
    hold_plane: bool = False,
    tracks: Tracks | None = None,
    min_noise_px: float = 0.0,
    tie_lenses: bool = False,
) -> RigEstimate:
    """`tracks` need an estimate with a motion. No overlap is taken to be more exact than `min_noise_px`.

    With `tie_lenses`, the prior that similar lenses are one product does not give way as an outlier.
    """
    is_constant = [camera.is_fixed for camera in inputs]
    # Fix the gauge: with no hinted rotations and no motion, the first camera is held constant.
    is_constant[0] |= inputs[0].hinted_rotation is None and not start.motion
    layout = ParameterLayout(start, is_constant)
    if not len(layout.start):
        return start
    blocks: list[Block] = [
        *overlap_blocks(layout, start, overlaps, hold_plane, min_noise_px),
        *camera_blocks(layout, start, inputs),
        *shared_intrinsics_blocks(layout, start, inputs, tie_lenses),
    ]
    tolerance = 0.025 * len(inputs)
    if tracks:
        blocks += [TrackBlock(layout, tracks), *motion_blocks(layout, inputs, tracks)]
        tolerance = _TRACK_TOLERANCE * len(tracks)
    if start.motion and start.motion.is_still:
        blocks += vanishing_blocks(layout, inputs)
    solution = solve([block for block in blocks if len(block.indices)], layout.start, tolerance)
    return replace(
        layout.estimate(solution.values),
        uncertainties={
            index: lens_parameters.uncertainty(solution, indices, partial(layout.lens, index))
            for index, indices in enumerate(layout.of_lens)
            if len(indices)
        },
        pose_sigmas=pose_sigmas(layout, solution) if tracks else (),
        cost_drop=solution.cost_drop,
    )


def adjust_to_convergence(
    estimate: RigEstimate, overlaps: Sequence[Matches], inputs: Sequence[CameraInput]
) -> RigEstimate:
    """Each solve gives the next a smaller noise scale, and so more weight against the priors."""
    for _ in range(_MAX_SOLVES):
        before, estimate = estimate, bundle_adjust(estimate, overlaps, inputs)
        if all(improvement(before, estimate, matches) < MIN_IMPROVEMENT / 2 for matches in overlaps):
            break
    return estimate
