"""The stages that turn the cameras' inputs into calibrated cameras. Nothing here depends on a view."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from wa_stitch.calibration.checks import refusals
from wa_stitch.calibration.checks.degeneracy import require_not_parallel, require_observable_lenses
from wa_stitch.calibration.checks.look_alikes import check_look_alikes
from wa_stitch.calibration.checks.mirrors import require_no_better_mirrored, require_not_mirrored
from wa_stitch.calibration.checks.quality import OverlapFit, measure_overlaps, require_fit
from wa_stitch.calibration.drive.summary import DriveSummary
from wa_stitch.calibration.finishing.cameras import make_cameras, with_alignment
from wa_stitch.calibration.finishing.heading import axes_of_previous
from wa_stitch.calibration.finishing.horizon import horizon_warnings, level_axes
from wa_stitch.calibration.finishing.photometric import with_exposure
from wa_stitch.calibration.initialisation import feature_matcher, initialise, initialise_back_to_back
from wa_stitch.calibration.inputs import CameraInput, rim_matches
from wa_stitch.calibration.layout import Layout
from wa_stitch.calibration.matching.features import FeatureMatcher
from wa_stitch.calibration.matching.tracks import Overlap, without_skipping
from wa_stitch.calibration.refinement import refine
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.rig.camera import Camera


@dataclass(frozen=True)
class Solved:
    inputs: Sequence[CameraInput]
    cameras: Sequence[Camera]
    fits: Sequence[OverlapFit]
    warnings: Sequence[str]
    delays_s: Sequence[float] = ()
    """How late each camera is, if the rig's motion showed that any is."""
    drive: DriveSummary | None = None


def solve(
    inputs: Sequence[CameraInput],
    align: bool = True,
    layout: Layout = Layout(),
    previous: Sequence[Camera] = (),
    moved: Collection[str] = (),
) -> Solved:
    matcher = feature_matcher(inputs)
    estimate, overlaps = _register(inputs, matcher)
    overlaps = without_skipping(overlaps, estimate)
    require_no_better_mirrored(inputs, matcher, overlaps)
    verified = [overlap.matches for overlap in overlaps if overlap.is_verified]
    warnings = list(check_look_alikes(inputs, matcher, estimate, verified))
    require_not_parallel(inputs, estimate)
    require_observable_lenses(inputs, estimate)
    cameras = make_cameras(inputs, estimate)
    keeps_heading = previous and not layout.is_spread and not any(camera.is_fixed for camera in inputs)
    axes = level_axes(estimate, inputs, axes_of_previous(previous, cameras, moved) if keeps_heading else [])
    warnings += horizon_warnings(estimate, inputs, axes[:, 1])
    cameras = [replace(camera, rig_from_camera=axes.T @ camera.rig_from_camera) for camera in cameras]
    cameras, is_aligned = layout.placed(cameras), align and not layout.is_spread
    warnings += layout.warnings(has_parallax=bool(estimate.parallax))
    if is_aligned:
        cameras = with_alignment(cameras, inputs, estimate, overlaps)
    fits = measure_overlaps(inputs, cameras, overlaps)
    require_fit(inputs, estimate, cameras, fits, is_aligned)
    cameras = with_exposure(cameras, [camera.images.colours[-1] for camera in inputs])
    return Solved(inputs, cameras, fits, warnings)


def _register(inputs: Sequence[CameraInput], matcher: FeatureMatcher) -> tuple[RigEstimate, list[Overlap]]:
    if rims := rim_matches(inputs):
        start = initialise_back_to_back(inputs, rims)
        try:
            return refine(inputs, matcher, start, [rims.matches], is_correlated=True)
        except refusals.NoOverlapError:
            # The rims are too thin or too plain to track corners in.
            count = len(rims.matches)
            return start, [Overlap(rims.matches, count, count, count, is_correlated=True)]
    try:
        return refine(inputs, matcher, *initialise(inputs, matcher))
    except refusals.NoOverlapError as refusal:
        require_not_mirrored(inputs, matcher, refusal.connected)
        raise
