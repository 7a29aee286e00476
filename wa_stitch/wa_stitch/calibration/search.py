"""A first guess at the rig: the trial lens under which most matches agree on rotations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wa_rectify.arrays import Array, Rays, unit
from wa_rectify.fit.lines import Optics
from wa_rectify.fit.pictures import Pictures
from wa_rectify.fit.unknown_lens import trial_lenses
from wa_rectify.lens import Lens
from wa_stitch.calibration import refusals
from wa_stitch.calibration.geometry import Geometry
from wa_stitch.calibration.matches import Matches, cells_of

_TOLERANCE_PX = 10
_DRAWS = 6000
_MAX_HYPOTHESES = 300
_MIN_SUPPORT = 6
_MAX_LOOP_ERROR = np.radians(35)


@dataclass(frozen=True)
class _Link:
    inliers: Matches
    second_from_first: Array
    support: float


def first_guess(
    pictures: Sequence[Pictures], given: Sequence[Lens | None], candidates: Sequence[Matches]
) -> tuple[Geometry, list[Matches]]:
    """A rough rig, and the matches that agree with it."""
    trials: list[list[Optics]] = [
        [lens or trial for lens, trial in zip(given, row, strict=True)]
        for row in zip(*(trial_lenses(each.size) for each in pictures), strict=True)
    ]
    attempts = [
        (lenses, [link for matches in candidates if (link := _find_rotation(matches, lenses))])
        for lenses in (trials[:1] if all(given) else trials)
    ]
    lenses, links = max(attempts, key=lambda attempt: sum(link.support for link in attempt[1]))
    geometry = Geometry(lenses, _chain(pictures, links))
    return geometry, [link.inliers for link in links if _agrees(geometry, link)]


def _find_rotation(matches: Matches, lenses: Sequence[Optics]) -> _Link | None:
    """RANSAC on rays. Two matches fix a rotation, and only if the angle between them is the same in both."""
    first, second = lenses[matches.first], lenses[matches.second]
    ours, theirs = first.rays(matches.in_first), second.rays(matches.in_second)
    known = np.isfinite(ours[:, 0] + theirs[:, 0])
    matches, ours, theirs = matches.where(known), ours[known], theirs[known]
    if len(matches) < _MIN_SUPPORT:
        return None
    pixel = np.nanmedian(np.linalg.norm(second.rays(matches.in_second + np.sqrt(0.5)) - theirs, axis=1))
    tolerance = _TOLERANCE_PX * pixel
    i, j = np.random.default_rng(0).integers(len(matches), size=(2, _DRAWS))
    apart = np.linalg.norm(ours[i] - ours[j], axis=1)
    rigid = (apart > 4 * tolerance) & (
        np.abs(apart - np.linalg.norm(theirs[i] - theirs[j], axis=1)) < tolerance
    )
    i, j = i[rigid][:_MAX_HYPOTHESES], j[rigid][:_MAX_HYPOTHESES]
    if not len(i):
        return None
    rotations = _frames(theirs[i], theirs[j]) @ _frames(ours[i], ours[j]).transpose(0, 2, 1)
    cosines = rotations.reshape(-1, 9) @ (theirs[:, :, None] * ours[:, None]).reshape(-1, 9).T
    closeness = np.maximum(1 - 2 * (1 - cosines) / tolerance**2, 0)
    # A cluster of matches on one sign or poster says less than as many spread over the picture.
    _, cell, crowd = np.unique(cells_of(matches.in_first, 48), return_inverse=True, return_counts=True)
    support = closeness @ crowd[cell] ** -0.5
    best = int(support.argmax())
    if (closeness[best] > 0).sum() < _MIN_SUPPORT:
        return None
    return _Link(
        matches.where(cosines[best] > np.cos(2.5 * tolerance)), rotations[best], float(support[best])
    )


def _frames(a: Rays, b: Rays) -> Array:
    middle, normal = unit(a + b), unit(np.cross(a, b))
    return np.stack([middle, normal, np.cross(middle, normal)], axis=-1)


def _chain(pictures: Sequence[Pictures], links: Sequence[_Link]) -> list[Array]:
    """Reach every camera from the first, by the strongest links."""
    rotations = {0: np.eye(3)}
    while len(rotations) < len(pictures):
        outward = [
            link for link in links if (link.inliers.first in rotations) != (link.inliers.second in rotations)
        ]
        if not outward:
            raise refusals.no_overlap(pictures, set(rotations))
        link = max(outward, key=lambda link: link.support)
        first, second = link.inliers.first, link.inliers.second
        if first in rotations:
            rotations[second] = rotations[first] @ link.second_from_first.T
        else:
            rotations[first] = rotations[second] @ link.second_from_first
    return [rotations[camera] for camera in range(len(pictures))]


def _agrees(geometry: Geometry, link: _Link) -> bool:
    chained = geometry.second_from_first(link.inliers.first, link.inliers.second)
    return bool(np.trace(chained.T @ link.second_from_first) > 1 + 2 * np.cos(_MAX_LOOP_ERROR))
