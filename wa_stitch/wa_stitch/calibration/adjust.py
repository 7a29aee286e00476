"""One robust solve for all rotations and lenses, over matches, straight lines and what lenses are like."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.fit import unknown_lens
from wa_rectify.fit.lines import Lines, Optics
from wa_rectify.fit.solver import Term, solve
from wa_rectify.lens_shape import LensShape
from wa_stitch.calibration.geometry import Geometry, misses_px
from wa_stitch.calibration.matches import Matches

# Neighbouring matches share their parallax and their lens error, so more than this say nothing new.
_INDEPENDENT_MATCHES = 150
_MIN_SCALE_PX = 0.05


class _Unknowns:
    """Where each camera's turn and lens sit in the solver's vector. The first camera does not turn."""

    def __init__(self, start: Geometry) -> None:
        self._start = start
        parts = []
        for camera, lens in enumerate(start.lenses):
            parts.append(np.zeros(3 if camera else 0))
            parts.append(unknown_lens.to_values(lens) if isinstance(lens, LensShape) else np.zeros(0))
        self.start = np.concatenate(parts)
        indices = np.split(np.arange(len(self.start)), np.cumsum([len(part) for part in parts])[:-1])
        self.of_turn, self.of_lens = indices[::2], indices[1::2]

    def lens(self, camera: int, values: Array) -> Optics:
        lens, own = self._start.lenses[camera], values[self.of_lens[camera]]
        return unknown_lens.from_values(own, (lens.width, lens.height)) if len(own) else lens

    def rotation(self, camera: int, values: Array) -> Array:
        rotation = self._start.rotations[camera]
        return rotation @ cv2.Rodrigues(values[self.of_turn[camera]])[0] if camera else rotation


def adjust(start: Geometry, overlaps: Sequence[Matches], lines: Sequence[Lines]) -> Geometry:
    unknowns = _Unknowns(start)
    terms = [_match_term(unknowns, matches, start.errors_px(matches)) for matches in overlaps if len(matches)]
    makes: dict[tuple[int, int], list[Array]] = {}
    for camera, (lens, own) in enumerate(zip(start.lenses, unknowns.of_lens, strict=True)):
        if len(own):
            makes.setdefault((lens.width, lens.height), []).append(own)
            terms.append(unknown_lens.usual_lens(own))
            if len(lines[camera]):
                terms.append(lines[camera].term(own, partial(unknowns.lens, camera), 0.1))
    terms += [unknown_lens.same_make(*pair) for make in makes.values() for pair in pairwise(make)]
    values = solve(terms, unknowns.start).values
    cameras = range(len(start.lenses))
    return Geometry(
        [unknowns.lens(each, values) for each in cameras],
        [unknowns.rotation(each, values) for each in cameras],
    )


def _match_term(unknowns: _Unknowns, matches: Matches, errors_px: Array) -> Term:
    first, second = matches.first, matches.second

    def residuals(values: Array) -> Array:
        second_from_first = unknowns.rotation(second, values).T @ unknowns.rotation(first, values)
        return misses_px(
            matches, unknowns.lens(first, values), unknowns.lens(second, values), second_from_first
        ).ravel()

    own = np.concatenate(
        [part[camera] for part in (unknowns.of_turn, unknowns.of_lens) for camera in (first, second)]
    )
    scale_px = max(float(np.median(errors_px)), _MIN_SCALE_PX)
    strength = 3 * min(1, _INDEPENDENT_MATCHES / len(matches))
    return Term(own, residuals, np.repeat(np.arange(len(matches)), 4), scale_px, strength)
