"""Refinement: track the overlaps and bundle adjust until they converge. The model grows where errors fall."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from wa_rectify.camera.offsets import Offsets
from wa_rectify.intrinsics.spline_grid import SplineGrid
from wa_rectify.runtime.parallel import parallel_map
from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.checks.degeneracy import require_connected
from wa_stitch.calibration.initialisation import loop_closures
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.lens_selection import (
    is_better,
    with_full_lenses,
    with_pixel_aspect,
    with_square_pixels,
)
from wa_stitch.calibration.loop_error import with_loops_closed
from wa_stitch.calibration.matching.features import FeatureMatcher
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.matching.tracks import Overlap, overlapping_pairs, track_overlap
from wa_stitch.calibration.parallax_selection import (
    with_ground_plane,
    with_parallax,
    without_false_parallax,
    without_needless_parallax,
)
from wa_stitch.calibration.rig_estimate import RigEstimate

_MAX_PASSES = 4
_MIN_GROWTH = 1.05
"""Of the number of tracks. With less, a better estimate no longer finds more."""
_CONVERGED_COST_DROP = 1.5
_FLOW_NOISE_PX = 0.25
_FEW_CELLS = 8


def refine(
    inputs: Sequence[CameraInput],
    matcher: FeatureMatcher,
    estimate: RigEstimate,
    initial: Sequence[Matches],
    is_correlated: bool = False,
) -> tuple[RigEstimate, list[Overlap]]:
    """The refined estimate, and every overlap that it has, verified or not.

    If the overlaps were matched as a whole, or `is_correlated`, a few tracks are enough to verify them.
    """
    track = partial(_track, inputs, is_correlated)
    estimate = with_pixel_aspect(estimate, initial, inputs)
    searched, count, is_aspect_checked = {matches.pair for matches in initial}, 0, False
    joined = set(searched)
    for is_adjusted in [False] + [True] * _MAX_PASSES:
        before, overlaps = estimate, track(estimate)
        tracked = _to_fit(overlaps)
        if is_adjusted and not tracked:
            break
        unverified = {overlap.matches.pair for overlap in overlaps} - {matches.pair for matches in tracked}
        is_growing, count = sum(map(len, tracked)) >= _MIN_GROWTH * count, sum(map(len, tracked))
        if is_adjusted:
            # The estimate is now good enough for guided matching to find very narrow overlaps.
            closures = loop_closures(inputs, estimate, matcher, sorted(unverified - searched))
            initial, searched = [*initial, *(closure.inliers for closure in closures)], searched | unverified
            is_growing |= bool(closures)
        # Features stand in for an overlap's tracks only while these may yet be found.
        fitted = [
            *tracked,
            *(own for own in initial if is_growing and (own.pair in unverified or not tracked)),
        ]
        estimate = _adjust(with_square_pixels(estimate), fitted, inputs)
        if new_pairs := {matches.pair for matches in fitted} - joined:
            estimate, joined = with_loops_closed(estimate, fitted, inputs), joined | new_pairs
        if tracked and not is_aspect_checked:
            estimate, is_aspect_checked = with_pixel_aspect(estimate, fitted, inputs), True
        estimate = with_parallax(without_false_parallax(estimate, fitted, inputs), fitted, inputs)
        if before.parallax:
            estimate = with_ground_plane(estimate, fitted, inputs)
        estimate = _with_residual_flow(estimate, fitted)
        is_rigid = not (estimate.parallax or estimate.residual_flow or len(fitted) > len(tracked))
        if is_adjusted and (
            is_rigid or (not is_growing and estimate.parallax.keys() <= before.parallax.keys())
        ):
            break
    require_connected(inputs, _to_fit(overlaps))
    return _refine_lenses(inputs, estimate, overlaps, track)


def _refine_lenses(
    inputs: Sequence[CameraInput],
    simple: RigEstimate,
    overlaps: list[Overlap],
    track: Callable[[RigEstimate], list[Overlap]],
) -> tuple[RigEstimate, list[Overlap]]:
    """The full lens model is kept if the evidence asks for it. Either way, it gives the uncertainty."""
    fitted = _to_fit(overlaps)
    if not simple.uncertainties:
        return simple, overlaps
    full = _adjust(with_full_lenses(simple), fitted, inputs)
    if not is_better(full, simple, overlaps):
        return replace(simple, uncertainties=full.uncertainties), overlaps
    full = _with_residual_flow(without_needless_parallax(full, fitted, inputs), fitted)
    for _ in range(_MAX_PASSES):
        tracked = track(full)
        to_fit = _to_fit(tracked)
        if not {matches.pair for matches in fitted} <= {matches.pair for matches in to_fit}:
            break
        overlaps, fitted = tracked, to_fit
        full = _with_residual_flow(_adjust(full, fitted, inputs), fitted)
        if full.cost_drop < _CONVERGED_COST_DROP * len(inputs):
            break
    return full, overlaps


def _track(inputs: Sequence[CameraInput], is_correlated: bool, estimate: RigEstimate) -> list[Overlap]:
    images = [camera.images for camera in inputs]
    overlaps = parallel_map(partial(track_overlap, images, estimate), overlapping_pairs(estimate))
    return [
        replace(own, is_correlated=is_correlated and own.agreeing_cells >= _FEW_CELLS) for own in overlaps
    ]


def _to_fit(overlaps: Sequence[Overlap]) -> list[Matches]:
    return [overlap.matches.hold_out()[0] for overlap in overlaps if overlap.is_verified]


def _adjust(estimate: RigEstimate, fitted: Sequence[Matches], inputs: Sequence[CameraInput]) -> RigEstimate:
    pairs = [matches.pair for matches in fitted]
    kept = {pair: estimate.parallax[pair] for pair in pairs if pair in estimate.parallax}
    return bundle_adjust(replace(estimate, parallax=kept), fitted, inputs)


def _with_residual_flow(estimate: RigEstimate, fitted: Sequence[Matches]) -> RigEstimate:
    overlaps = list(filter(None, fitted))
    flows = zip(overlaps, parallel_map(partial(_residual_flow, estimate), overlaps), strict=True)
    return replace(estimate, residual_flow={matches.pair: flow for matches, flow in flows if flow})


def _residual_flow(estimate: RigEstimate, matches: Matches) -> Offsets | None:
    """A smooth flow fitted to the remaining errors. It fades out where there are no matches."""
    shifts = matches.in_second - estimate.transfer(matches.pair, matches.in_first)[0]
    errors = np.hypot(*shifts.T)
    # With no baseline, a few large errors are things that moved. With one, they are depths.
    if np.quantile(errors, 0.95 if matches.pair in estimate.parallax else 0.75) < 2 * _FLOW_NOISE_PX:
        return None
    lens = estimate.lenses[matches.first]
    grid = SplineGrid.over((lens.width, lens.height), cells=24)
    regulariser = grid.regulariser(0.1, np.full(len(grid.nodes), 0.005))
    for scale_px in (16, 6, 3, 1.5, 1):
        weights = (errors < 100) / (1 + (errors / scale_px) ** 2)
        flow = grid.fit(matches.in_first, shifts, weights, regulariser)
        errors = np.hypot(*(flow.apply(matches.in_first, grid.size) - matches.in_first - shifts).T)
    return flow
