"""Solving for one camera's intrinsics: straight lines first, and then vanishing points."""

from dataclasses import dataclass, replace

import numpy as np

from wa_rectify.arrays import Array
from wa_rectify.camera.lens import Lens, Uncertainty
from wa_rectify.camera.parametric_lens import ParametricLens
from wa_rectify.errors import CalibrationError, Refusal
from wa_rectify.intrinsics import lens_parameters
from wa_rectify.intrinsics.arcs import Arcs
from wa_rectify.intrinsics.least_squares import ResidualBlock, Solution, prior_block, solve, total_cost
from wa_rectify.intrinsics.lens_prior import LensPrior
from wa_rectify.intrinsics.lines import Lines
from wa_rectify.intrinsics.vanishing_points import AXIS_PARAMETERS, VanishingPoints, find_manhattan_frame

_CENTRE, _CENTRED_SIGMA = np.array([2, 3]), 0.005
_MIN_MANHATTAN_LINES = 12
_MIN_MANHATTAN_SCORE = 1.0
_MANHATTAN_WEIGHT = 15
_LINE_SCALE_PX = 0.06
_LINE_WEIGHT = 0.5
"""With no overlaps to check them, edges that are not quite straight would overrule the prior."""
_USEFUL_CONTRAST, _SURE_CONTRAST = 0.8, 2.0
"""A frame whose score changes this much with the focal length counts fully, for the lens and its sigma."""


def fit_lens(lines: Lines, lens_prior: LensPrior) -> Lens:
    """Curved edges, as on a running track, drive a lens to its limits. A centred one may still fit most."""
    for is_centred in (False, True):
        problem, solution = _straighten(_Problem(lines, lens_prior, is_centred))
        problem, solution = _with_vanishing_points(problem, solution)
        straight = problem.lines.straight(problem.lens(solution.values))
        is_supported = not is_centred or straight.lengths_px.sum() > problem.lines.lengths_px.sum() / 2
        if is_supported and not lens_parameters.beyond_limits(solution.values, lens_prior.size, 0.9).any():
            lens = lens_parameters.to_ros_lens(solution, np.arange(problem.lens_terms), lens_prior.size)
            return replace(lens, uncertainty=_uncertainty(problem, solution))
    raise CalibrationError(
        Refusal.NO_LINES,
        "The edges in view are curved, and no real lens would straighten them. Point the camera at buildings "
        "or a room, or give its calibration as camera_info.",
    )


def straightening_lens(lines: Lines, lens_prior: LensPrior) -> ParametricLens:
    problem, solution = _straighten(_Problem(lines, lens_prior))
    return problem.lens(solution.values)


@dataclass(frozen=True)
class _Problem:
    lines: Lines
    lens_prior: LensPrior
    is_centred: bool = False
    lens_terms: int = lens_parameters.COUNT
    vanishing_points: VanishingPoints | None = None
    contrast: float = 0.0

    def lens(self, values: Array) -> ParametricLens:
        return lens_parameters.from_vector(values[: self.lens_terms], self.lens_prior.size)

    def blocks(self, scale_px: float = _LINE_SCALE_PX) -> list[ResidualBlock]:
        indices = np.arange(self.lens_terms)
        lines = self.lines.block(indices, self.lens, scale_px)
        blocks = [*self.lens_prior.blocks(indices), replace(lines, weight=_LINE_WEIGHT * lines.weight)]
        centred = prior_block(_CENTRE, lambda values: values[_CENTRE], np.full(2, _CENTRED_SIGMA), dof=1e6)
        return [*blocks, centred] if self.is_centred else blocks

    def solved(self, start: Array, is_cautious: bool = False) -> Solution:
        share = (self.contrast / _SURE_CONTRAST) ** 2 if is_cautious else self.contrast / _USEFUL_CONTRAST
        points = self.vanishing_points
        vanishing = points.blocks(self.lens, start, min(share, 1)) if points else []
        return solve([*self.blocks(), *vanishing], start)


def _straighten(problem: _Problem) -> tuple[_Problem, Solution]:
    """The problem comes back with collinear segments merged."""
    lines, coarse = problem.lines, problem.blocks(0.3)
    starts = map(lens_parameters.to_vector, problem.lens_prior.candidates())
    solution = solve(coarse, min(starts, key=lambda values: total_cost(coarse, values)))
    for _ in range(2):
        problem = replace(problem, lines=lines.merged(problem.lens(solution.values)))
        solution = problem.solved(solution.values)
    return problem, solution


def _with_vanishing_points(problem: _Problem, solution: Solution) -> tuple[_Problem, Solution]:
    """Among lenses that keep the lines straight, find the one that best fits a Manhattan frame."""
    straight = problem.lines.straight(problem.lens(solution.values))
    if len(straight) < _MIN_MANHATTAN_LINES:
        return problem, solution
    blocks = problem.blocks()
    candidates = [
        lens_parameters.to_vector(problem.lens(solution.values).with_focal_scaled(np.exp(step)))
        for step in np.linspace(-0.45, 0.45, 19)
    ]
    fits = [find_manhattan_frame(Arcs.of(straight, problem.lens(values), np.eye(3))) for values in candidates]
    merit = [
        _MANHATTAN_WEIGHT * manhattan.score - total_cost(blocks, values)
        for manhattan, values in zip(fits, candidates, strict=True)
    ]
    best = np.argmax(merit)
    manhattan, values = fits[best], np.r_[candidates[best], np.zeros(AXIS_PARAMETERS)]
    if manhattan.score < _MIN_MANHATTAN_SCORE:
        return problem, solution
    # Among so many candidates, branches and rocks find a frame too. But theirs fits every lens about as well.
    contrast = manhattan.score - min(fit.score for fit in fits)
    problem = replace(problem, vanishing_points=VanishingPoints(manhattan, straight), contrast=contrast)
    for _ in range(2):
        solution = problem.solved(values)
        values = solution.values
    return problem, solution


def _uncertainty(problem: _Problem, solution: Solution) -> Uncertainty:
    """From a cautious solve, and from how far that moves the lens.

    It doubts the vanishing points. It also has the full lens model, since the simple one would carry the
    lines' certainty out to where there are none.
    """
    lens = problem.lens(solution.values)
    terms = lens_parameters.to_vector(lens_parameters.full_model(lens))
    full = replace(problem, lens_terms=len(terms))
    cautious = full.solved(np.r_[terms, solution.values[problem.lens_terms :]], is_cautious=True)
    return lens_parameters.uncertainty(cautious, np.arange(len(terms)), full.lens, of=lens)
