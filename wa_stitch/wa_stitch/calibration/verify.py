"""The checks that stand between a fit and a confident wrong answer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from wa_rectify.fit.pictures import WORKING_SIDE, Pictures
from wa_rectify.lens import Lens
from wa_stitch.calibration import refusals
from wa_stitch.calibration.geometry import Geometry
from wa_stitch.calibration.matches import Matches, cells_of
from wa_stitch.calibration.tracking import Overlap

_MIN_AGREEMENT = 0.3
_MIN_AGREEING_CELLS = 10
_MIN_SPREAD_PX = 12
_MAX_ERROR_PX = 5


def confirmed_overlaps(pictures: Sequence[Pictures], overlaps: Sequence[Overlap]) -> list[Matches]:
    """The overlaps whose pictures really agree. They must join every camera."""
    confirmed = [overlap.matches for overlap in overlaps if _is_real(overlap)]
    joins = np.zeros((len(pictures),) * 2)
    for matches in confirmed:
        joins[matches.first, matches.second] = 1
    groups = connected_components(joins, directed=False)[1]
    if groups.any():
        raise refusals.no_overlap(pictures, np.flatnonzero(groups == 0).tolist())
    return confirmed


def _is_real(overlap: Overlap) -> bool:
    if overlap.agreement < _MIN_AGREEMENT or overlap.agreeing_cells < _MIN_AGREEING_CELLS:
        return False
    # A line of text agrees with its twin in any other camera, but only along that line.
    points = overlap.matches.in_first
    across = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][1]
    return bool(np.ptp(np.quantile(points @ across, [0.1, 0.9])) > 2 * _MIN_SPREAD_PX)


def hold_out(matches: Matches) -> tuple[Matches, Matches]:
    """Matches to fit, and a fifth to judge the fit by. Whole squares are held out, as neighbours err alike."""
    held = np.unique(cells_of(matches.in_first, 32), return_inverse=True)[1] % 5 == 2
    return matches.where(~held), matches.where(held)


def checked_error_px(pictures: Sequence[Pictures], geometry: Geometry, held_out: Sequence[Matches]) -> float:
    """The median error of the worst overlap, in the cameras' own pixels."""
    worst = max(held_out, key=lambda matches: float(np.median(geometry.errors_px(matches))))
    working_px, camera = float(np.median(geometry.errors_px(worst))), pictures[worst.first]
    error_px = working_px * camera.frame_size[0] / camera.size[0]
    if working_px * WORKING_SIDE / max(camera.size) > _MAX_ERROR_PX:
        raise refusals.poor_fit(error_px, any(isinstance(lens, Lens) for lens in geometry.lenses))
    return error_px
