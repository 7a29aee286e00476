"""The ROS lens model that matches a table of radii by angle."""

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.lens import Lens, LensModel

MAX_ANGLE = np.radians(125)
"""The widest fisheyes see this far off the axis."""
_MAX_PINHOLE_ANGLE = np.radians(80)
_GOOD_FIT_PX = 0.02


def fit_radial(
    size: tuple[int, int], centre: tuple[float, float], angles: Array, radii: Array, is_pinhole: bool = False
) -> Lens:
    """The simplest model that fits, with square pixels. `is_pinhole` leaves equidistant out."""
    lenses = [] if is_pinhole else [_equidistant(size, centre, angles, radii)]
    if is_pinhole or angles[-1] < _MAX_PINHOLE_ANGLE:
        plumb_bob, *rational = (_rational(size, centre, angles, radii, terms) for terms in range(4))
        lenses = [plumb_bob, *lenses, *rational]
    rays = np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)])
    errors = [np.abs(lens.project(rays)[:, 0] - centre[0] - radii).max() for lens in lenses]
    return lenses[int(np.argmin(np.maximum(errors, _GOOD_FIT_PX)))]


def _equidistant(size: tuple[int, int], centre: tuple[float, float], angles: Array, radii: Array) -> Lens:
    focal, *terms = np.linalg.lstsq(angles[:, None] ** [1, 3, 5, 7, 9], radii, rcond=None)[0].tolist()
    return Lens(*size, "equidistant", focal, focal, *centre, tuple(term / focal for term in terms))


def _rational(
    size: tuple[int, int], centre: tuple[float, float], angles: Array, radii: Array, denominator_terms: int
) -> Lens:
    tangent = np.tan(angles)
    powers, ratio = tangent[:, None] ** [0, 2, 4, 6], radii / tangent
    design = np.hstack([powers, -ratio[:, None] * powers[:, 1 : 1 + denominator_terms]])
    weights = tangent
    # The linear form weighs each error by the denominator, so divide by the last estimate of that.
    for _ in range(3):
        focal, k1, k2, k3, *denominator = np.linalg.lstsq(
            design * weights[:, None], ratio * weights, rcond=None
        )[0].tolist()
        weights = tangent / np.abs(powers[:, : 1 + denominator_terms] @ [1, *denominator])
    distortion = (k1 / focal, k2 / focal, 0.0, 0.0, k3 / focal, *denominator)
    model: LensModel = "rational_polynomial" if denominator else "plumb_bob"
    return Lens(*size, model, focal, focal, *centre, distortion)
