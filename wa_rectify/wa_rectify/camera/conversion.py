"""Fitting a lens of another model to one of ROS's. Offsets hold what that cannot, such as skew."""

from dataclasses import replace

import numpy as np

from wa_rectify.arrays import Array, Points, frame_margin, grid_points
from wa_rectify.camera.lens import Conversion, Lens
from wa_rectify.camera.offsets import Offsets
from wa_rectify.camera.other_models import OtherLens
from wa_rectify.camera.radial_fit import MAX_ANGLE, fit_radial
from wa_rectify.errors import InputError
from wa_rectify.intrinsics.spline_grid import SplineGrid

# A calibration is itself seldom better than this. Below it, offsets are not worth their time.
_GOOD_PX = 0.5
# A fit is refused beyond this share of the frame's longer side, or beyond a pixel if that is more.
_MAX_ERROR_SHARE = 1e-3
# A model is about to fold back where its radius grows by less than this share of its rate on the axis.
_MIN_SLOPE = 0.15
_MIN_COVERED_SHARE = 0.1
_SPLINE_CELLS = 8, 16, 32
_SAMPLES_A_SIDE = 100
_MARGIN = 0.03
_REMEDY = "Check its numbers and its image size, calibrate again, or leave it out to have the lens estimated."


def converted(other: OtherLens, nearest: Lens | None = None) -> Lens:
    """`nearest` is the ROS lens that differs only by a skew or the like, if there is one."""
    with np.errstate(all="ignore"):
        lens, max_angle = (nearest, nearest.max_angle) if nearest else _radial_part(other)
        fitted, wanted, angles = _samples(other, lens, max_angle)
        error_px = plain_px = _worst_px(fitted, wanted)
        for cells in _SPLINE_CELLS:
            if not _GOOD_PX < error_px < max(other.size):
                break
            offsets = _offsets(other.size, cells, fitted, wanted)
            left_px = _worst_px(offsets.apply(fitted, other.size), wanted)
            if left_px < error_px and offsets.min_area_scale > 0.5:
                lens, error_px = replace(lens, offsets=offsets), left_px
    if not error_px <= max(1.0, _MAX_ERROR_SHARE * max(other.size)):
        raise InputError(f"Its {other.name} model fits ROS's models only to {error_px:.1f} px. {_REMEDY}")
    reach_deg = float(np.degrees(angles.max()))
    return replace(lens, conversion=Conversion(other.name, error_px, plain_px, reach_deg))


def _radial_part(other: OtherLens) -> tuple[Lens, float]:
    """The fit to the mean radius, out to the farthest corner or to where the model ends, and that angle."""
    (fx, _, cx), (_, fy, cy), _ = other.matrix.tolist()
    angles, azimuths = np.linspace(0, MAX_ANGLE, 1001), np.arange(4) * np.pi / 2
    azimuth, angle = grid_points(azimuths, angles).T
    directions = np.column_stack([np.cos(azimuth), np.sin(azimuth)])
    landed = other.normalised(np.column_stack([directions * np.sin(angle)[:, None], np.cos(angle)]))
    radii = fx * (landed * directions).sum(axis=1).reshape(len(angles), -1).mean(axis=1)
    corner = np.hypot(max(cx, other.size[0] - cx), max(cy, other.size[1] - cy) * fx / fy)
    steps = np.diff(radii)
    usable = np.logical_and.accumulate((steps > _MIN_SLOPE * abs(steps[0])) & (radii[:-1] < 1.01 * corner))
    angles, radii = angles[1:][usable], radii[1:][usable]
    if len(angles) < 10:
        raise _covers_too_little(other)
    lens = fit_radial(other.size, (cx, cy), angles, radii)
    return replace(lens, fy=lens.fx * fy / fx), float(angles[-1])


def _samples(other: OtherLens, lens: Lens, max_angle: float) -> tuple[Points, Points, Array]:
    """Rays all over the part of the frame that the model covers: their pixels in each lens, and angles."""
    shares = np.linspace(-_MARGIN, 1 + _MARGIN, _SAMPLES_A_SIDE)
    fitted = grid_points(shares, shares) * other.size - 0.5
    rays = lens.rays(fitted)
    angles, wanted = np.arccos(rays[:, 2]), other.project(np.nan_to_num(rays))
    is_in_either = np.fmax(frame_margin(wanted, *other.size), frame_margin(fitted, *other.size)) >= 0
    covered = (angles <= max_angle) & is_in_either & np.isfinite(wanted).all(axis=1)
    if covered.mean() < _MIN_COVERED_SHARE:
        raise _covers_too_little(other)
    return fitted[covered], wanted[covered], angles[covered]


def _offsets(size: tuple[int, int], cells: int, fitted: Points, wanted: Points) -> Offsets:
    grid = SplineGrid.over(size, cells)
    # Just enough to keep the spline smooth in the corners that the model does not cover.
    regulariser = grid.regulariser(1e-3, np.zeros(len(grid.nodes)))
    return grid.fit(fitted, wanted - fitted, np.ones(len(fitted)), regulariser)


def _worst_px(points: Points, wanted: Points) -> float:
    return float(np.linalg.norm(points - wanted, axis=1).max())


def _covers_too_little(other: OtherLens) -> InputError:
    return InputError(f"Its {other.name} model gives rays for almost none of the frame. {_REMEDY}")
