"""From rough hints to a converged estimate, by matching the overlaps and adjusting in turn."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from wa_stitch.calibration.adjustment.bundle_adjustment import bundle_adjust
from wa_stitch.calibration.adjustment.structure import Structure
from wa_stitch.calibration.adjustment.tracks import Tracks
from wa_stitch.calibration.inputs import CameraInput
from wa_stitch.calibration.lens_selection import with_free_fisheyes, with_full_lenses
from wa_stitch.calibration.matching.patch_matches import PatchMatches
from wa_stitch.calibration.matching.rectified_pair import neighbours
from wa_stitch.calibration.rig_estimate import RigEstimate
from wa_stitch.calibration.standing.overlaps import (
    FINE,
    SURE_EVIDENCE,
    WIDE,
    convincing,
    placed,
    retries,
    search_overlaps,
)

_MAX_PASSES = 10
ROUGH_PX, _MIDDLE_PX, _FINE_PX, _MIN_NOISE_PX = 4.0, 1.5, 0.5, 0.2
_MIN_GROWTH, _CLEAR_GROWTH = 1.04, 1.15
_DOUBTFUL_SHARE = 0.6
"""Of the best overlap's evidence."""


class Fit(NamedTuple):
    estimate: RigEstimate
    found: list[PatchMatches]
    """For each overlap."""

    @property
    def evidence(self) -> float:
        return sum(own.evidence for own in convincing(self.found))


class Refinement:
    def __init__(self, inputs: Sequence[CameraInput], clicks: Tracks) -> None:
        self._inputs, self._clicks = inputs, clicks

    def run(self, starts: Sequence[RigEstimate]) -> Fit:
        """The first start is the likeliest."""
        found = search_overlaps(
            self._inputs, [*starts, *retries(starts[0])], neighbours(placed(self._inputs, starts[0])), WIDE
        )
        fit = Fit(starts[0], found)
        if not fit.evidence:
            return fit
        fit = Fit(with_full_lenses(with_free_fisheyes(starts[0])), found)
        fit = self._converged(self.adjusted(fit, ROUGH_PX, _MIDDLE_PX))
        evidence = np.array([own.evidence for own in fit.found])
        for index in (
            evidence.argsort()[: len(found) // 2].tolist() if evidence.max() > SURE_EVIDENCE / 2 else ()
        ):
            if evidence[index] < _DOUBTFUL_SHARE * evidence.max() or fit.found[index].search is WIDE:
                fit = max(fit, self._searched_again(fit, index), key=lambda own: own.evidence)
        return fit

    def tracks(self, fit: Fit) -> Tracks:
        """With the noise that the estimate shows."""
        tracks = self._joined(fit)
        errors_px = np.r_[Structure(fit.estimate, tracks).errors_px if tracks else [], _MIN_NOISE_PX]
        return replace(tracks, noise_px=max(2 * float(np.median(errors_px)), _MIN_NOISE_PX))

    def adjusted(self, fit: Fit, *noises_px: float) -> Fit:
        estimate, tracks = fit.estimate, self._joined(fit)
        for noise_px in noises_px if tracks else ():
            estimate = bundle_adjust(estimate, [], self._inputs, tracks=replace(tracks, noise_px=noise_px))
        return Fit(estimate, fit.found)

    def _joined(self, fit: Fit) -> Tracks:
        """The clicks come first."""
        return reduce(Tracks.joined, [own.tracks for own in convincing(fit.found)], self._clicks)

    def _converged(self, fit: Fit) -> Fit:
        """Until the matches no longer improve. An overlap that fits poorly stays with the wide search."""
        pairs = [own.pair for own in fit.found]
        for _ in range(_MAX_PASSES):
            found = search_overlaps(self._inputs, [fit.estimate], pairs, FINE)
            weak = [
                index
                for index, (old, new) in enumerate(zip(fit.found, found, strict=True))
                if new.evidence < old.evidence * _CLEAR_GROWTH ** (1 if old.search is WIDE else -1)
            ]
            wide = search_overlaps(self._inputs, [fit.estimate], [pairs[index] for index in weak], WIDE)
            for index, own in zip(weak, wide, strict=True):
                found[index] = max(found[index], own, key=lambda own: own.evidence)
            is_done = Fit(fit.estimate, found).evidence <= _MIN_GROWTH * fit.evidence
            fit = self.adjusted(Fit(fit.estimate, found), _MIDDLE_PX if weak and not is_done else _FINE_PX)
            if is_done:
                break
        return fit

    def _searched_again(self, fit: Fit, index: int) -> Fit:
        """A pattern may have matched one repeat off. The other overlaps alone then lead to a better place."""
        before, after = fit.found[:index], fit.found[index + 1 :]
        estimate = self.adjusted(Fit(fit.estimate, [*before, *after]), ROUGH_PX).estimate
        again = search_overlaps(self._inputs, [estimate, *retries(estimate)], [fit.found[index].pair], WIDE)
        return self._converged(self.adjusted(Fit(estimate, [*before, *again, *after]), _MIDDLE_PX))
