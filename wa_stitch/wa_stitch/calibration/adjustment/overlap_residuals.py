"""Residuals of matches between two cameras at one instant."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from wa_rectify.arrays import Array, Points, Rays
from wa_rectify.intrinsics import lens_parameters
from wa_rectify.intrinsics.least_squares import ResidualBlock, prior_block
from wa_rectify.intrinsics.working_images import spaced_indices
from wa_stitch.calibration.adjustment.parameters import ParameterLayout
from wa_stitch.calibration.matching.matches import Matches
from wa_stitch.calibration.parallax import Parallax
from wa_stitch.calibration.rig_estimate import (
    RigEstimate,
    points_around,
    residuals_px,
)

# Errors of neighbouring matches are correlated. An overlap counts as at most this many independent ones,
# or as more if the full lens model explains it with no parallax.
_INDEPENDENT_MATCHES, _EXPLAINED_MATCHES = 150, 800
# The noise of tracking. Larger errors are systematic, so an overlap that has them gets less weight.
_NOISE_PX = 0.15
_MAX_MATCHES = 1600
_MIN_SCALE_PX = 0.04
# New depths have large residuals until the rotation adapts. Cap the noise estimate, or the prior wins.
_MAX_PARALLAX_SCALE_PX = 2.0
# In the order of `Parallax.values`: the baseline's direction, the background, and the plane.
_PARALLAX_SIGMAS = np.array([0.2, 0.2, 0.2, 0.005, 0.04, 0.1, 0.04])
_BACKGROUND_MEAN = 0.005
_Result = TypeVar("_Result")


def overlap_blocks(
    layout: ParameterLayout,
    start: RigEstimate,
    overlaps: Sequence[Matches],
    hold_plane: bool,
    min_noise_px: float,
) -> Iterator[ResidualBlock]:
    per_overlap = min(_MAX_MATCHES // max(len(overlaps), 1), 600)
    for matches in filter(None, overlaps):
        some = matches.where(spaced_indices(len(matches), per_overlap))
        yield _reprojection_block(layout, start, some, min_noise_px)
    for pair, scene in start.parallax.items():
        yield _parallax_prior(layout.of_parallax[pair], scene, hold_plane)


def _reprojection_block(
    layout: ParameterLayout, start: RigEstimate, matches: Matches, min_noise_px: float
) -> ResidualBlock:
    first, second = pair = matches.pair

    def rays_of(camera: int, points: Points) -> Callable[[Array], Rays]:
        around = points_around(points)
        return _kept(lambda v: layout.lens(camera, v).rays(around).reshape(3, -1, 3), layout.of_lens[camera])

    rays1, rays2 = rays_of(first, matches.in_first), rays_of(second, matches.in_second)
    rotation = _kept(
        lambda v: layout.rotation(second, v).T @ layout.rotation(first, v),
        np.r_[layout.of_rotation[first], layout.of_rotation[second]],
    )
    parallax = (
        _kept(partial(layout.parallax, pair), layout.of_parallax[pair]) if pair in start.parallax else None
    )

    def residuals(values: Array) -> Array:
        scene = parallax(values) if parallax else None
        return residuals_px(rays1(values), rays2(values), rotation(values), scene).ravel()

    indices = np.concatenate([part[index] for part in (layout.of_rotation, layout.of_lens) for index in pair])
    count, typical_px = len(matches), np.median(np.abs(start.residuals_px(matches)), axis=0)
    has_full_lens = any(len(layout.of_lens[index]) > lens_parameters.COUNT for index in pair)
    is_explained = has_full_lens and pair not in start.parallax
    independent = (_EXPLAINED_MATCHES if is_explained else _INDEPENDENT_MATCHES) * np.clip(
        (_NOISE_PX / max(typical_px.mean(), min_noise_px, 1e-9)) ** 2, 0.1, 1
    )
    share = min(1, independent / count)
    if pair not in start.parallax:
        scale_px = max(start.median_error_px(matches), min_noise_px, _MIN_SCALE_PX)
        return ResidualBlock(indices, residuals, np.repeat(np.arange(count), 2), 1.4 * scale_px, 3 * share)
    # An error across the epipolar line is the calibration's. Along it, the depth model may be too simple.
    scales_px = np.clip(2 * typical_px, _MIN_SCALE_PX, _MAX_PARALLAX_SCALE_PX).clip(min_noise_px)
    weights = 2 * share * np.array([1, np.clip(1.5 * scales_px[0] / scales_px[1], 0.3, 1)])
    indices = np.r_[indices, layout.of_parallax[pair]]
    groups = np.arange(2 * count)
    return ResidualBlock(indices, residuals, groups, np.tile(scales_px, count), np.tile(weights, count))


def _kept(function: Callable[[Array], _Result], indices: Array) -> Callable[[Array], _Result]:
    """Runs again only if the values at `indices` change, which most columns of a Jacobian do not do."""
    results: dict[bytes, _Result] = {}

    def kept(values: Array) -> _Result:
        if (key := values[indices].tobytes()) not in results:
            results.clear()
            results[key] = function(values)
        return results[key]

    return kept


def _parallax_prior(indices: Array, start: Parallax, hold_plane: bool) -> ResidualBlock:
    """Nearly Gaussian. With heavy tails, a very near scene could absorb errors of rotation and lens."""
    mean = np.r_[start.likely_baseline, _BACKGROUND_MEAN, start.plane * hold_plane]
    sigmas = np.r_[_PARALLAX_SIGMAS[:4], [0.01, 0.002, 0.01]] if hold_plane else _PARALLAX_SIGMAS
    return prior_block(indices, lambda values: values[indices] - mean, sigmas, dof=1e4)
