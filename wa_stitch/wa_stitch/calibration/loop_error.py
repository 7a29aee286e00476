"""Closing a ring: the error that has added up around it is shared out among its overlaps."""

from collections.abc import Sequence

from wa_stitch.calibration.adjustment.bundle_adjustment import adjust_to_convergence, bundle_adjust
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.rig_estimate import RigEstimate, mean_improvement

_OPEN_RATIO = 4
"""A ring is open where an overlap's error is this many times the usual one."""
_MAX_SOLVES = 8
_MIN_FALL = 0.9


def with_loops_closed(
    estimate: RigEstimate, overlaps: Sequence[Matches], inputs: Sequence[CameraInput]
) -> RigEstimate:
    """An overlap's noise is judged by its errors, so a solve would take the last one of a ring for noisy.

    Here all get the noise of the worst, which falls from solve to solve (graduated non-convexity). A false
    closure would spoil every overlap, so the result stands only if they fit better on the whole.
    """
    if len(overlaps) < len(inputs):
        return estimate
    errors_px = sorted(map(estimate.median_error_px, overlaps))
    if errors_px[-1] < _OPEN_RATIO * errors_px[len(errors_px) // 2]:
        return estimate
    closed, noise_px = estimate, errors_px[-1]
    for _ in range(_MAX_SOLVES):
        closed = bundle_adjust(closed, overlaps, inputs, min_noise_px=noise_px)
        before_px, noise_px = noise_px, max(map(closed.median_error_px, overlaps))
        if noise_px > _MIN_FALL * before_px:
            break
    closed = adjust_to_convergence(closed, overlaps, inputs)
    return closed if mean_improvement(estimate, closed, overlaps) > 0 else estimate
