"""Roughly how much cameras overlap, before there is any rig. It is quick enough to aim them by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wa_rectify.arrays import Image, grid_points
from wa_rectify.intrinsics.lens_prior import LensPrior
from wa_rectify.intrinsics.working_images import WorkingImages, downscale
from wa_stitch.calibration.matching.back_to_back import find_back_to_back
from wa_stitch.calibration.matching.features import FeatureMatcher
from wa_stitch.calibration.matching.matches import Matches, Pair
from wa_stitch.calibration.matching.relative_rotation import find_relative_rotation
from wa_stitch.calibration.rig_estimate import RigEstimate

_SIDE, _TOLERANCE_PX = 640, 6
_MIN_SUPPORT = 5


class Overlap(NamedTuple):
    pair: Pair
    share: float
    """Of the first camera's picture."""
    matches: int


def estimate_overlaps(frames: Sequence[Image], names: Sequence[str]) -> list[Overlap]:
    """Of the pairs that are seen to overlap. Raises CalibrationError if two show the same picture."""
    images = [WorkingImages.of(_small(frame), name) for frame, name in zip(frames, names, strict=True)]
    if rims := find_back_to_back(images, [None] * len(images)):
        return [Overlap((0, 1), 1 - (360 / rims.fov_deg - 1) ** 2, len(rims.matches))]
    matcher = FeatureMatcher(images)
    return list(filter(None, (_overlap(images, matcher.match(pair)) for pair in matcher.likely_pairs())))


def _small(frame: Image) -> Image:
    scale = min(1, _SIDE / max(frame.shape))
    return downscale(frame, (round(scale * frame.shape[1]), round(scale * frame.shape[0])))


def _overlap(images: Sequence[WorkingImages], matches: Matches) -> Overlap | None:
    """The share in pixels hardly depends on the lens, so the best of a few usual ones serves."""
    rows = zip(*(LensPrior(own.size, None, own.circle).candidates() for own in images), strict=True)
    fits = [(edge, row) for row in rows if (edge := find_relative_rotation(matches, row, _TOLERANCE_PX))]
    if not fits or max(edge.support for edge, _ in fits) < _MIN_SUPPORT:
        return None
    edge, lenses = max(fits, key=lambda fit: fit[0].support)
    rotations = [np.eye(3)] * len(images)
    rotations[matches.second] = edge.second_from_first.T
    first = images[matches.first]
    points = grid_points(*(np.arange(8, side, 16) for side in first.size))
    points = points[~first.ignored[points[:, 1].astype(int), points[:, 0].astype(int)]]
    margin = RigEstimate(list(lenses), rotations).transfer(matches.pair, points)[1]
    return Overlap(matches.pair, float((margin > 0).mean()), len(edge.inliers))
