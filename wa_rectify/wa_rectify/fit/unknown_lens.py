"""A lens as five unknowns of a solve, and what is believed of real lenses before any evidence."""

from __future__ import annotations

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.fit.solver import Term, prior
from wa_rectify.lens_shape import EQUIDISTANT, PINHOLE, STEREOGRAPHIC, LensShape

# In order: log of the focal length, curve, principal point's x and y offset, rim. Lengths are in half diagonals.
COUNT = 5
_USUAL = np.array([np.log(0.9), STEREOGRAPHIC, 0, 0, 0])
_USUAL_SIGMA = np.array([0.5, 0.15, 0.016, 0.016, 0.008])
_SAME_MAKE = np.array([0, 1, 4])
_SAME_MAKE_SIGMA = np.array([0.008, 0.003, 0.001])

_TRIAL_FOVS_DEG = {
    PINHOLE: (30, 50, 70, 90, 110),
    STEREOGRAPHIC: (60, 80, 100, 120, 140),
    EQUIDISTANT: (90, 110, 130, 155, 180, 205),
}


def trial_lenses(size: tuple[int, int]) -> list[LensShape]:
    """A coarse grid of lenses, one of which is near enough to any real lens to start from."""
    return [LensShape.centred(*size, fov, curve) for curve, fovs in _TRIAL_FOVS_DEG.items() for fov in fovs]


def to_values(lens: LensShape) -> Array:
    x, y = np.array([lens.cx - (lens.width - 1) / 2, lens.cy - (lens.height - 1) / 2]) / lens.half_diagonal
    return np.array([np.log(lens.focal / lens.half_diagonal), lens.curve, x, y, lens.rim])


def from_values(values: Array, size: tuple[int, int]) -> LensShape:
    log_focal, curve, x, y, rim = values.tolist()
    half_diagonal = float(np.hypot(*size)) / 2
    cx, cy = (size[0] - 1) / 2 + x * half_diagonal, (size[1] - 1) / 2 + y * half_diagonal
    return LensShape(*size, float(np.exp(np.clip(log_focal, -3, 4))) * half_diagonal, curve, cx, cy, rim)


def usual_lens(unknowns: Array) -> Term:
    return prior(unknowns, lambda values: values[unknowns] - _USUAL, _USUAL_SIGMA, firmness=8)


def same_make(first: Array, second: Array) -> Term:
    """Cameras with one frame size are mostly of one make, and then differ only by their tolerances."""
    first, second = first[_SAME_MAKE], second[_SAME_MAKE]
    return prior(
        np.r_[first, second], lambda values: values[first] - values[second], _SAME_MAKE_SIGMA, firmness=4
    )
