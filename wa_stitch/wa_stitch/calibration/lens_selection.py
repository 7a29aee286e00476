"""Which lens model a rig gets: square pixels or not, and the simple model or the full one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.intrinsics import lens_parameters, pixel_aspect
from wa_stitch.calibration.adjustment.bundle_adjustment import adjust_to_convergence
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.matching.tracks import Overlap
from wa_stitch.calibration.rig_estimate import MIN_IMPROVEMENT, RigEstimate, mean_improvement

FISHEYE_DEG = 150
"""A wider lens shows its focal length and pixel aspect in any motion. A narrower one needs a turn."""
# The `improvement` that confirms a stretch: from a sensor's shape, and any other, which parallax can imitate.
_USUAL_STRETCH_GAIN, _ODD_STRETCH_GAIN = 0.3, 0.8
# The fall in cost, for each lens, that justifies the full model. Tuned on simulated pairs.
_FULL_MODEL_COST_DROP = 1.0


def with_pixel_aspect(
    estimate: RigEstimate, fitted: Sequence[Matches], inputs: Sequence[CameraInput]
) -> RigEstimate:
    """Pixels are square, unless the matches clearly show that the images were stretched."""
    free = _free_lenses(estimate)
    if not free or not fitted or any(map(pixel_aspect.is_stretched, free)):
        return estimate
    aspects = dict.fromkeys(aspect for lens in free for aspect in pixel_aspect.likely_aspects(lens))
    trials = [_solve_stretch(estimate, aspect, fitted, inputs) for aspect in aspects]
    best = max(trials, key=lambda trial: mean_improvement(estimate, trial, fitted))
    changed = list(filter(pixel_aspect.is_stretched, _free_lenses(best)))
    needed = _USUAL_STRETCH_GAIN if all(map(pixel_aspect.has_sensor_shape, changed)) else _ODD_STRETCH_GAIN
    return best if changed and mean_improvement(estimate, best, fitted) > needed else estimate


def with_square_pixels(estimate: RigEstimate) -> RigEstimate:
    """Makes pixels square again where better matches have not confirmed a stretch."""
    return _with_each_lens(
        estimate, lambda lens: lens if pixel_aspect.is_stretched(lens) else replace(lens, pixel_aspect=1.0)
    )


def with_full_lenses(estimate: RigEstimate) -> RigEstimate:
    return _with_each_lens(estimate, lens_parameters.full_model)


def with_free_fisheyes(estimate: RigEstimate) -> RigEstimate:
    """The simple model's priors would hold a real fisheye in a wrong minimum."""
    free = [
        index
        for index, (lens, as_ros) in enumerate(zip(estimate.lenses, estimate.ros_lenses, strict=True))
        if lens is not as_ros and as_ros.model == "equidistant" and max(as_ros.fov_deg) > FISHEYE_DEG
    ]
    lenses = [
        estimate.ros_lenses[index] if index in free else lens for index, lens in enumerate(estimate.lenses)
    ]
    return replace(estimate, lenses=lenses, free_fisheyes=free)


def is_better(full: RigEstimate, simple: RigEstimate, overlaps: Sequence[Overlap]) -> bool:
    """By the held-out matches. Lines count through the cost, unless parallax may be what the terms absorb."""
    held_out = [overlap.matches.hold_out()[1] for overlap in overlaps if overlap.is_verified]
    gain = mean_improvement(simple, full, held_out)
    is_cheaper = full.cost_drop > _FULL_MODEL_COST_DROP * len(full.uncertainties)
    return gain > MIN_IMPROVEMENT or (is_cheaper and (gain > 0.02 or not full.parallax))


def _solve_stretch(
    start: RigEstimate, aspect: float, fitted: Sequence[Matches], inputs: Sequence[CameraInput]
) -> RigEstimate:
    def started(lens: ParametricLens) -> ParametricLens:
        return replace(lens, pixel_aspect=aspect) if aspect in pixel_aspect.likely_aspects(lens) else lens

    estimate = replace(_with_each_lens(start, started), free_pixel_aspect=aspect == 1)
    return replace(adjust_to_convergence(estimate, fitted, inputs), free_pixel_aspect=False)


def _free_lenses(estimate: RigEstimate) -> list[ParametricLens]:
    return [lens for lens in estimate.lenses if isinstance(lens, ParametricLens)]


def _with_each_lens(estimate: RigEstimate, change: Callable[[ParametricLens], ParametricLens]) -> RigEstimate:
    """Lenses that were given stay as they are."""
    lenses = [change(lens) if isinstance(lens, ParametricLens) else lens for lens in estimate.lenses]
    return replace(estimate, lenses=lenses)
