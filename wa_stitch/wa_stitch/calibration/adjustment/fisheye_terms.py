"""ROS's fisheye model as unknowns. A drive covers the frame densely enough to solve for it directly."""

from dataclasses import replace

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.lens import Lens
from wa_rectify.intrinsics.least_squares import ResidualBlock, prior_block

_ANGLES = np.linspace(0.3, 1.8, 6)
_POWERS = _ANGLES[:, None] ** [3, 5, 7, 9]
# In focal lengths: how far the curve may be from its first guess, and from that of another lens of its make.
_CURVE_SIGMA, _SHARED_SIGMA = 0.03, 0.0005


def to_vector(lens: Lens) -> Array:
    return np.array(
        [*np.log([lens.fx, lens.fy]), lens.cx / lens.width, lens.cy / lens.width, *lens.distortion]
    )


def from_vector(values: Array, like: Lens) -> Lens:
    (fx, fy), (cx, cy) = np.exp(values[:2].clip(0, 12)).tolist(), (values[2:4] * like.width).tolist()
    return replace(like, fx=fx, fy=fy, cx=cx, cy=cy, distortion=tuple(values[4:].tolist()))


def curve_prior(indices: Array, start: Array) -> ResidualBlock:
    """It keeps the curve in shape where the camera saw nothing."""
    terms = indices[4:]
    return prior_block(terms, lambda v: _POWERS @ (v[terms] - start[terms]), _CURVE_SIGMA * _ANGLES**2, dof=4)


def shared_curve_prior(first: Array, second: Array) -> ResidualBlock:
    first, second = first[4:], second[4:]
    return prior_block(
        np.r_[first, second], lambda v: _POWERS @ (v[first] - v[second]), _SHARED_SIGMA * _ANGLES, dof=2
    )
