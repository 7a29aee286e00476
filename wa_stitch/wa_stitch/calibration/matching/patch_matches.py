"""Matches in a rectified pair: the flow that its patches agree on, by RANSAC, and each one's peak near it.

Every patch votes with its whole correlation surface. So a painted line or a chequered mat, which fit in many
places, still count, and cannot outvote a mark that fits in only one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wa_rectify.arrays import Array
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.matching.correlations import Correlations
from wa_stitch.calibration.matching.matches import Pair
from wa_stitch.calibration.matching.rectified_pair import RectifiedImage, RectifiedPair

_SAMPLE, _TRIALS_PER_CANDIDATE, _POLISHES = 4, 250, 3
_PEAK_VARIANCE_PX = 2.0
_MIN_EVIDENCE = 12.0
"""Most pairs of cameras from different scenes stay below it."""


class Search(NamedTuple):
    step_px: float
    """The size of a rectified pixel, in those of the cameras. The next two are in rectified pixels."""
    reach_px: tuple[int, int]
    spacing_px: int
    candidates: int
    """How many of the best flows are polished."""
    error_share: float
    """How much of a first estimate's error may be left."""
    travel: float = 0.0
    """As for `flow_basis`."""


class PatchMatches(NamedTuple):
    """Evidence is the log of the factor by which the flow fits better than chance."""

    pair: Pair
    search: Search
    tracks: Tracks
    evidence: float = 0.0
    scene_evidence: float = 0.0
    """The part that comes from things off the ground."""
    ground_patches: int = 0
    rotation: Array = np.zeros(3)
    """The `relative_rotation` that the flow implies."""

    @property
    def is_convincing(self) -> bool:
        return self.evidence > _MIN_EVIDENCE and len(self.tracks) > 0


def match_patches(view: RectifiedPair, images: Sequence[RectifiedImage], search: Search) -> PatchMatches:
    patches = Correlations(view, images, search.reach_px, search.spacing_px)
    if len(patches.points) < _SAMPLE:
        return PatchMatches(view.pair, search, Tracks.none())
    # The unknowns are the estimate's errors, in standard deviations.
    basis = search.error_share * view.flow_basis(patches.points, search.travel / search.error_share)

    def evidence(errors: Array) -> Array:
        return (
            patches.votes(np.tensordot(errors, basis, (1, 2))).sum(axis=1) - np.square(errors).sum(axis=1) / 2
        )

    guesses = _guesses(patches, basis, _TRIALS_PER_CANDIDATE * search.candidates)
    guesses = guesses[np.argsort(-evidence(guesses))[: search.candidates]]
    for _ in range(_POLISHES):
        guesses = np.array([_polished(patches, basis, own) for own in guesses])
    flow = basis @ (errors := guesses[(scores := evidence(guesses)).argmax()])
    shifts, information, keep = patches.peaks(flow)
    return PatchMatches(
        view.pair,
        search,
        view.tracks(patches.points[keep], shifts[keep], information[keep]),
        float(scores.max()),
        float(patches.votes(flow)[~patches.is_ground].sum()),
        int(patches.is_ground.sum()),
        view.relative_rotation(search.error_share * errors),
    )


def _guesses(patches: Correlations, basis: Array, count: int) -> Array:
    """Each is the smallest error that explains the peaks of two to four patches. The last is none."""
    rng, (shifts, weights) = np.random.default_rng(0), patches.best_shifts()
    picks = rng.choice(len(weights), (count, _SAMPLE), p=weights / weights.sum())
    variances = np.full_like(basis[..., 0], _PEAK_VARIANCE_PX)
    variances[~patches.is_ground, 0] = (patches.parallax_px / 3) ** 2
    is_unused = np.arange(_SAMPLE) > rng.integers(1, _SAMPLE, (count, 1))
    noise = (variances[picks] + 1e6 * is_unused[..., None]).reshape(count, -1, 1) * np.eye(2 * _SAMPLE)
    design = basis[picks].reshape(count, 2 * _SAMPLE, -1)
    shares = np.linalg.solve(design @ design.swapaxes(1, 2) + noise, shifts[picks].reshape(count, -1, 1))
    return np.vstack([(design * shares).sum(axis=1), np.zeros(basis.shape[2])])


def _polished(patches: Correlations, basis: Array, errors: Array) -> Array:
    """By least squares on the peaks near its flow."""
    shifts, information, is_found = patches.peaks(basis @ errors)
    # A free depth takes up any error along the row.
    across = np.linalg.det(information) / information[:, 0, 0]
    information = np.where(
        patches.is_ground[:, None, None], information, across[:, None, None] * np.diag([0, 1])
    )
    weighted = (is_found[:, None, None] * information @ basis).reshape(-1, len(errors)).T
    return np.linalg.solve(
        weighted @ basis.reshape(-1, len(errors)) + np.eye(len(errors)), weighted @ shifts.ravel()
    )
