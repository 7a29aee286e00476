"""A lens as the parameters of a least-squares problem, with the priors that hold for any lens."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from wa_rectify.arrays import Array, grid_points
from wa_rectify.camera.lens import Lens, Uncertainty
from wa_rectify.camera.parametric_lens import STEREOGRAPHIC, ParametricLens
from wa_rectify.intrinsics.least_squares import ResidualBlock, Solution, prior_block, stepped
from wa_rectify.intrinsics.lines import AnyLens

# In order: log focal length, cubic, the principal point's x and y offset, log pixel aspect, three radial
# terms, and two tangential ones. Lengths are in half diagonals. The simple model has the first COUNT.
COUNT = 6
_ASPECT = 4
_MEAN = np.r_[np.log(0.9), STEREOGRAPHIC, np.zeros(8)]
_SIMPLE_SIGMA = np.array([0.5, 0.15, 0.016, 0.016, 0.001, 0.0002])
# About the spread of two dozen checkerboard calibrations of wide lenses.
_FULL_SIGMA = np.r_[_SIMPLE_SIGMA[:_ASPECT], 0.004, 0.001, 0.0004, 0.0002, 0.0005, 0.0005]
_DOF = np.r_[[8] * COUNT, [3] * 4]
_FREE_ASPECT_SIGMA, _STRETCHED_SIGMA = 0.15, 0.03
# Tangential distortion grows with tan² of the angle, so a lens that sees further cannot have it.
_MAX_TANGENTIAL_ANGLE = np.radians(75)
# Decentring differs from one unit to the next, so the principal point and tangential terms are not shared.
_SHARED = np.array([0, 1, 4, 5, 6, 7])
_SHARED_SIGMA = np.array([0.008, 0.003, 0.001, 2e-5, 1e-5, 1e-5])
# The covariance assumes independent errors. Neighbouring ones are correlated, so it is too small.
_SIGMA_INFLATION = 1.5
# No lens has a cubic further than this from the mean, or a principal point this share of a side off centre.
_CUBIC_SPAN, _MAX_CENTRE_SHIFT, _LIMIT_SIGMA = 0.7, 0.3, 0.001
_NEGLIGIBLE_BEND = 0.005


def full_model(lens: ParametricLens) -> ParametricLens:
    """The same lens with all its terms. ROS has no tangential terms for a fisheye."""
    corners = grid_points([0, lens.width], [0, lens.height])
    tangential = (0.0, 0.0) if lens.rays(corners)[:, 2].min() > np.cos(_MAX_TANGENTIAL_ANGLE) else ()
    return replace(lens, radial=(*lens.radial, 0.0, 0.0), tangential=tangential)


def to_vector(lens: ParametricLens) -> Array:
    x, y = np.array([lens.cx - (lens.width - 1) / 2, lens.cy - (lens.height - 1) / 2]) / lens.half_diagonal
    log_focal = np.log(lens.focal / lens.half_diagonal)
    return np.array([log_focal, lens.cubic, x, y, np.log(lens.pixel_aspect), *lens.radial, *lens.tangential])


def from_vector(values: Array, size: tuple[int, int]) -> ParametricLens:
    return _from_terms(size, *values.tolist())


# Each residual block asks for the same lenses, and most columns of a Jacobian leave a lens as it was.
@lru_cache(maxsize=1024)
def _from_terms(size: tuple[int, int], *values: float) -> ParametricLens:
    log_focal, cubic, x, y, log_aspect, *terms = values
    half_diagonal = math.hypot(*size) / 2
    cx, cy = (size[0] - 1) / 2 + x * half_diagonal, (size[1] - 1) / 2 + y * half_diagonal
    focal, pixel_aspect = (math.exp(min(max(log, -3), 4)) for log in (log_focal, log_aspect))
    return ParametricLens(
        *size, focal * half_diagonal, cubic, cx, cy, pixel_aspect, tuple(terms[:3]), tuple(terms[3:])
    )


def uncertainty(
    solution: Solution, indices: Array, lens_at: Callable[[Array], AnyLens], of: AnyLens | None = None
) -> Uncertainty:
    """`lens_at` makes the lens from all of the problem's parameters.

    The uncertainty `of` another lens than the solved one includes the difference between the two.
    """
    values, covariance = solution.values, solution.covariance[np.ix_(indices, indices)]
    base = _fov_and_bend(lens_at(values))
    jacobian = np.array([_fov_and_bend(lens_at(own)) - base for own in stepped(values, indices, 1e-5)]) / 1e-5
    sigmas = _SIGMA_INFLATION * np.sqrt(np.diag(jacobian.T @ covariance @ jacobian))
    return Uncertainty(*np.hypot(sigmas, _fov_and_bend(of) - base if of else 0).tolist())


def to_ros_lens(solution: Solution, indices: Array, size: tuple[int, int]) -> Lens:
    """The solved lens as a ROS model. Insignificant distortion is set to zero."""
    sigma = uncertainty(solution, indices, lambda values: from_vector(values[indices], size))
    lens = from_vector(solution.values[indices], size)
    negligible_px = min(max(2 * sigma.bend_px, 0.3), _NEGLIGIBLE_BEND * lens.half_diagonal)
    if abs(_fov_and_bend(lens)[1]) < negligible_px and lens.fov_deg < 130:
        fy = lens.focal * lens.pixel_aspect
        return Lens(*size, "plumb_bob", lens.focal, fy, lens.cx, lens.cy)
    return lens.to_lens()


def _fov_and_bend(lens: AnyLens) -> Array:
    """The field of view, and the bend in pixels of a line that runs along the frame's longer side."""
    size = lens.width, lens.height
    order = slice(None, None, 1 if size[0] >= size[1] else -1)
    steps = np.array([[-0.45, 0.4], [0.45, 0.4], [0, 0.4], [0, 0.401]])[:, order] * size
    start, end, middle, shifted = lens.rays(steps + np.array([lens.cx, lens.cy]))
    normal = np.cross(start, end)
    bend_px = 0.001 * min(size) * (middle @ normal) / ((shifted - middle) @ normal)
    return np.nan_to_num([np.max(lens.fov_deg), bend_px])


def beyond_limits(values: Array, size: tuple[int, int], share: float = 1) -> Array:
    """How far the cubic and the principal point lie beyond this `share` of their limits. Zero within."""
    limits = np.array([_CUBIC_SPAN, *(2 * _MAX_CENTRE_SHIFT * side / math.hypot(*size) for side in size)])
    return np.maximum(np.abs(values[1:4] - _MEAN[1:4]) - share * limits, 0)


def generic_prior(indices: Array, size: tuple[int, int], stretch: float | None = None) -> ResidualBlock:
    """Enough evidence overrules the usual values, but never the limits.

    Pixels are square unless a `stretch` is given: a rough pixel aspect, or 1 if it is unknown.
    """
    count = len(indices)
    sigmas = np.r_[_SIMPLE_SIGMA if count == COUNT else _FULL_SIGMA[:count], [_LIMIT_SIGMA] * 3]
    mean = _MEAN[:count].copy()
    if stretch:
        mean[_ASPECT], sigmas[_ASPECT] = (
            np.log(stretch),
            _FREE_ASPECT_SIGMA if stretch == 1 else _STRETCHED_SIGMA,
        )

    def deviations(values: Array) -> Array:
        return np.concatenate([values[indices] - mean, beyond_limits(values[indices], size)])

    return prior_block(indices, deviations, sigmas, np.r_[_DOF[:count], [1e6] * 3])


def shared_intrinsics_prior(first: Array, second: Array, is_sure: bool = False) -> ResidualBlock:
    """Cameras with one frame size are usually one product, and differ only by manufacturing tolerances."""
    shared = _SHARED[min(len(first), len(second)) > _SHARED]
    first, second = first[shared], second[shared]
    return prior_block(
        np.r_[first, second],
        lambda v: v[first] - v[second],
        _SHARED_SIGMA[: len(shared)],
        dof=1e4 if is_sure else 4,
    )
